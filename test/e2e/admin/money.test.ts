import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, it } from "vitest";
import { loadConfig } from "../../../src/app/settings.ts";
import { startModelServices } from "../../stand-ins/services.ts";
import { visitor } from "../../support/visitor.ts";
import { until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const services = await startModelServices();
afterAll(services.close);
// A thousand input tokens cost 1 CNY.
const price = { input: 1000, output: 0, currency: "CNY" };
const alerts = (chat: string) => ({ channel: "lark", chat });
let daysLater = 0;
const world = await startWorld(
  ({ tenant, agent, feishu, zulip, webhook }) => ({
    worker: { lease_seconds: 2 },
    prices: { "claude-sonnet-5-6": price, embedder: price },
    tenants: {
      acme: tenant("acme", {
        timezone: "Asia/Shanghai",
        limits: { person_daily_tokens: 1000 },
        channels: { lark: feishu.app({ admins: ["ou_boss"] }) },
      }),
      capped: tenant("capped", {
        self_service: true,
        limits: { monthly_cost: 10 },
        alerts: alerts("oc_money"),
        agents: { main: agent({ embeddings: services.settings("embedder") }) },
        channels: {
          lark: feishu.app({ chats: { oc_auto: { respond: "auto" } } }),
          pager: webhook({ deliver_to: alerts("oc_pager") }),
        },
      }),
      watched: tenant("watched", {
        alerts: alerts("oc_ops"),
        channels: { lark: feishu.app(), zulip: zulip.bot() },
      }),
    },
  }),
  { now: () => new Date(Date.now() + daysLater * 86_400_000) },
);
const { model, feishu, zulip } = world;
const spend = (input: number) => {
  model.script = () => ({ text: "done", usage: { input, output: 1 } });
};
const posted = (chat: string) => feishu.in(chat).map(({ text }) => text);
/** Two checks at once stand for two workers. */
const settle = async () => {
  await Promise.all([world.runJob("alerts: watching"), world.runJob("alerts: watching")]);
  await world.idle();
};
const csv = async (query: string, key = "acme-admin-key") => {
  const response = await fetch(`${world.url}/api/v1/usage?format=csv&${query}`, {
    headers: { authorization: `Bearer ${key}` },
  });
  return Buffer.from(await response.arrayBuffer()).toString();
};

describe("a person's daily cap", () => {
  const say = (user: string, text = "hello") => world.feishuAsk({ text, user, group: true, chat: "oc_team" });

  it("refuses that person in every chat, each time, and nobody else", async () => {
    spend(1000);
    expect(await say("ou_ann")).toBe("done");
    const notice = /each person is 1000 tokens.* \d{4}-\d\d-\d\d 00:00 \(Asia\/Shanghai\)/;
    expect(await say("ou_ann")).toMatch(notice);
    expect(await world.feishuAsk({ text: "hello", user: "ou_ann" })).toMatch(notice);
    spend(700);
    expect(await say("ou_bob")).toBe("done");
  });

  it("shows a member their own use, and an admin the tenant's", async () => {
    const [own, all] = [await say("ou_bob", "/usage"), await say("ou_boss", "/usage")];
    expect(own).toContain("You, today: input 700, output 1, cached 0, 0.7000 CNY");
    expect(own).toContain("701 / 1000");
    expect(own).not.toContain("1700");
    expect(all).toContain("This month, in all: input 1700");
  });

  it("outlasts the person's erasure, as the totals do", async () => {
    const before = (await world.api("GET", "/usage")).body.total;
    expect((await world.api("DELETE", "/people/lark:ou_ann")).status).toBe(200);
    await world.restart();
    expect(await say("ou_ann")).toContain("used up");
    expect((await world.api("GET", "/usage")).body.total).toEqual(before);
    expect(await csv("by=person")).not.toContain("ou_ann");
  });

  it("starts afresh on the next day", async () => {
    spend(1);
    daysLater = 1;
    expect(await say("ou_ann").finally(() => (daysLater = 0))).toContain("done");
  });
});

describe("the monthly cap", () => {
  const say = (user: string) =>
    world.feishuAsk({ text: "hi", user, group: true, chat: "oc_all" }, "capped/lark");

  it("warns once at 80% and once at the cap, over restarts too", async () => {
    spend(7000);
    await say("ou_ann");
    await settle();
    expect(posted("oc_money")).toEqual([]);
    spend(1000);
    await say("ou_ann");
    await settle();
    expect(posted("oc_money")).toEqual([expect.stringMatching(/80%.* 8\.\d\d CNY of 10.00 CNY/)]);
    spend(2000);
    await say("ou_ann");
    await settle();
    await world.restart();
    await settle();
    expect(posted("oc_money").slice(1)).toEqual([expect.stringContaining("reached the cap")]);
  });

  it("tells everyone who asks, stays silent on chatter, and calls no model of any kind", async () => {
    const [calls, embedded] = [model.about("").length, services.embedded.length];
    for (const user of ["ou_ann", "ou_bob"])
      expect(await say(user)).toMatch(/monthly cost limit is 10.00 CNY.* \d{4}-\d\d-01 00:00/);
    await world.feishuSay({ text: "lunch?", group: true, chat: "oc_auto" }, "capped/lark");
    await world.idle();
    expect(posted("oc_auto")).toEqual([]);
    expect([model.about("").length, services.embedded.length]).toEqual([calls, embedded]);
  });

  it("lets every relayed alert through, with the notice only once", async () => {
    for (const text of ["disk full", "disk still full"]) {
      await world.hook({ text }, {}, "capped/pager");
      await world.idle();
    }
    expect(posted("oc_pager")).toEqual([expect.stringMatching(/^disk full.*used up/s), "disk still full"]);
  });

  it("counts each call once as it ages, and warns anew of a raised limit", async () => {
    await world.sql(`update talaria.usage set created_at = greatest(now() - interval '5 minutes', date_trunc('month', now(), 'UTC'))
      where tenant = 'capped'`);
    world.settings.tenants.capped.limits.monthly_cost = 20;
    await world.reload();
    spend(3000);
    for (let turn = 0; turn < 4; turn++) expect(await say("ou_ann")).toContain("done");
    expect(await say("ou_ann")).toContain("used up");
    await settle();
    expect(posted("oc_money").slice(2)).toEqual([
      expect.stringMatching(/80%.* of 20.00 CNY/),
      expect.stringMatching(/the cap.* 22\.\d\d CNY of 20.00 CNY/),
    ]);
  });

  it("stays spent when the tenant's admin moves to a zone where the next month has begun", async () => {
    const saved = await world.request("/api/v1/settings", {
      method: "PUT",
      headers: { authorization: "Bearer capped-admin-key" },
      body: JSON.stringify({ version: 0, settings: { timezone: "Pacific/Kiritimati" } }),
    });
    expect(saved.status).toBe(200);
    const today = new Date();
    const lastHour = Date.UTC(today.getUTCFullYear(), today.getUTCMonth() + 1, 1, -1);
    daysLater = (lastHour - today.getTime()) / 86_400_000;
    expect(await say("ou_ann").finally(() => (daysLater = 0))).toMatch(/used up.*-01 00:00 \(UTC\)/s);
  });

  it("starts afresh in the next month", async () => {
    spend(1);
    daysLater = 31;
    expect(await say("ou_ann").finally(() => (daysLater = 0))).toContain("done");
  });
});

describe("alerts", () => {
  it("tell of a refused key once, and again after it has worked", async () => {
    const ask = async (reply: object) => {
      model.script = () => reply;
      await world.ask("hello", { to: "watched/ci" });
    };
    const refused = { status: 401, error: { message: "invalid x-api-key" } };
    await ask(refused);
    await until(() => posted("oc_ops").length === 1);
    await world.restart();
    await ask(refused);
    await settle();
    expect(posted("oc_ops")).toEqual([expect.stringMatching(/claude-sonnet-5-6.* refused the API key/)]);
    await ask({ text: "fine" });
    await ask(refused);
    await until(() => posted("oc_ops").length === 2);
    await ask({ status: 400, error: { message: "Your credit balance is too low to access the API." } });
    await until(() => posted("oc_ops")[2]?.includes("out of credit"));
  });

  it("tell of a channel that is down once for each outage", async () => {
    const down = () => posted("oc_ops").filter((text) => /zulip.* is down/.test(text)).length;
    const health = async () =>
      (await world.api("GET", "/health", undefined, "watched-admin-key")).body.channels.at(-1).problem;
    for (const outage of [1, 2]) {
      zulip.intercept = () => 502;
      zulip.expireQueues();
      await until(() => down() === outage);
      await settle();
      zulip.intercept = undefined;
      await until(async () => !(await health()));
      await settle();
      expect(down()).toBe(outage);
    }
  });
});

describe("chargeback", () => {
  it("is a CSV that Excel reads, with names kept as text", async () => {
    spend(250);
    const names = { ou_wang: "王小明", ou_eve: '=HYPERLINK("x"),1' };
    feishu.contacts.set(world.settings.tenants.acme.channels.lark.app_id, names);
    for (const user of Object.keys(names)) await world.feishuAsk({ text: "hi", user });
    const text = await csv("by=person");
    expect(text).toMatch(/^\ufeffperson,name,calls,input_tokens,.*,total_tokens,cost,currency\r\n/);
    expect(text).toContain("\r\nlark:ou_wang,王小明,1,250,1,0,0,251,0.25,CNY\r\n");
    expect(text).toContain(`\r\nlark:ou_eve,"'=HYPERLINK(""x""),1",1,250,`);
  });

  it.each(["by=person", "by=agent", "by=channel", "by=model", "by=day", ""])(
    "adds up to the total with %j",
    async (by) => {
      const costs = (await csv(by))
        .trim()
        .split("\r\n")
        .slice(1)
        .map((row) => Number(row.split(",").at(-2)));
      const { total } = (await world.api("GET", "/usage")).body;
      expect(costs.reduce((a, b) => a + b)).toBeCloseTo(total.cost.CNY, 5);
    },
  );

  it("refuses what it does not know, and leaves the JSON form as it was", async () => {
    for (const query of ["format=csv&by=colour", "format=xls"])
      expect((await world.api("GET", `/usage?${query}`)).status).toBe(400);
    const { body } = await world.api("GET", "/usage");
    expect(Object.keys(body)).toEqual(["from", "to", "total", "today", "items", "next"]);
  });

  it("has a page in both languages, which names a wrong month", async () => {
    const go = visitor({ "accept-language": "zh-CN" });
    await go(`${world.url}/console/login`, { key: "acme-admin-key" });
    const page = await go(`${world.url}/console/t/acme/usage`);
    for (const text of ["按用户", "王小明", "0.2500 CNY", "=HYPERLINK(&quot;x"])
      expect(page.body).toContain(text);
    expect((await go(`${world.url}/console/t/acme/usage?month=2026-13`)).status).toBe(400);
  });
});

describe("start-up", () => {
  const other = { model: "mystery" };
  const service = services.settings("mystery");
  writeFileSync(join(world.dir, "reader.yaml"), JSON.stringify(world.agent({ llm_config: other })));
  const load = (more: object, prices = {}) => {
    const acme = world.tenant("acme", { limits: { monthly_cost: 5 }, ...more });
    return () =>
      loadConfig(
        world.writeConfig({ prices: { "claude-sonnet-5-6": price, ...prices }, tenants: { acme } }),
        {},
      );
  };
  const withAgent = (settings: object) => ({ agents: { main: world.agent(settings) } });
  const compaction = {
    import: "ContextCompactionMiddleware",
    params: { compaction_strategy: "llm_summary", summary_model: "mystery" },
  };
  const failover = {
    import: "LLMFailoverMiddleware",
    params: { fallback_providers: [{ llm_config: other }] },
  };

  it.each([
    ["the main model", withAgent({ llm_config: other })],
    ["a sub-agent", withAgent({ sub_agents: [{ name: "reader", config_path: "reader.yaml" }] })],
    ["a failover", withAgent({ middlewares: [failover] })],
    ["summaries", withAgent({ middlewares: [compaction] })],
    ["vision", withAgent({ vision: other })],
    ["embeddings", withAgent({ embeddings: service })],
    ["a reranker", withAgent({ reranker: service })],
    ["transcription", withAgent({ transcription: service })],
    [
      "an offered model",
      { self_service: true, models: { cheap: world.agent({ llm_config: other }).llm_config } },
    ],
  ])("stops at a cost cap with no price for %s", (_, settings) => {
    expect(load(settings)).toThrow(/limits\.monthly_cost.*mystery.*has no price/);
    expect(load(settings, { mystery: price })).not.toThrow();
  });

  it("stops at mixed currencies, and at alerts to no chat", () => {
    expect(load(withAgent({ vision: other }), { mystery: { input: 1, output: 1 } })).toThrow(/one currency/);
    expect(load({ alerts: { channel: "ci", chat: "x" } })).toThrow(/alerts\.channel.*ci is not a/);
  });
});
