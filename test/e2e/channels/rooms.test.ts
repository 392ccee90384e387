import { createHmac } from "node:crypto";
import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { loadConfig } from "../../../src/config/load.ts";
import { answerPairing, listPairings } from "../../../src/gateway/pairing.ts";
import { answerApproval, listApprovals } from "../../../src/rooms/approvals.ts";
import { cancelSchedule, listSchedules } from "../../../src/rooms/schedules.ts";
import { seal } from "../../stand-ins/feishu-events.ts";
import { alertGroup, pullRequest } from "../../stand-ins/samples.ts";
import { HOOK_SECRET } from "../../support/stage.ts";
import { until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const example = (name: string, channel: string) =>
  parse(readFileSync(`examples/webhooks/${name}.yaml`, "utf8")).tenants.acme.channels[channel];

let skew = 0;
const setClock = (to: string) => {
  skew = Date.parse(to) - Date.now();
};
const world = await startWorld(
  ({ tenant, feishu, zulip, agent, webhook }) => {
    const approval = { tools: ["write_file"] };
    const admins = ["ou_admin"];
    const alerts = {
      ...example("alertmanager", "alerts"),
      ...webhook(),
      deliver_to: { channel: "lark", chat: "oc_ops" },
    };
    const channels = {
      lark: feishu.app({ admins, chats: { oc_hasty: { agent: "hasty" }, oc_alias: { agent: "renamed" } } }),
      second: feishu.app({ admins }),
      leaderless: feishu.app(),
      closed: feishu.app({ allow: [], admins }),
      chat: zulip.bot({ admins: ["user9@zulip.test"] }),
      alerts,
      github: { ...example("github", "github"), auth: { scheme: "github", secret: HOOK_SECRET } },
      shaped: webhook({
        template: "{{ body.ticket.title }}{% if body.tag %} {{ body.tag | upper }}{% endif %}",
        session_template: "{{ body.ticket.id }}",
      }),
    };
    const agents = {
      main: agent({ approval }),
      hasty: agent({ approval: { ...approval, timeout_seconds: 1 } }),
      renamed: agent({ approval: { tools: ["built_in"] } }),
    };
    const broke = {
      locale: "zh",
      limits: { daily_tokens: 0 },
      channels: { lark: feishu.app({ allow: ["oc_ops"] }), alerts },
    };
    return {
      tenants: {
        acme: tenant("acme", { channels, agents, timezone: "Asia/Shanghai" }),
        broke: tenant("broke", broke),
      },
    };
  },
  {
    now: () => new Date(Date.now() + skew),
    features: [
      {
        name: "renamed tool",
        tools: ({ agent }) => {
          const spec = {
            name: "other_name",
            description: "A renamed tool.",
            inputSchema: { type: "object" },
          };
          return agent.id === "renamed"
            ? [{ standard: true, tool: { spec, aliases: ["built_in"], run: async () => "ran" } }]
            : [];
        },
      },
    ],
  },
);
const { feishu, zulip, model } = world;
const { lark, chat: bot } = world.settings.tenants.acme.channels;
await until(() => zulip.listening(bot));
const operator = { tenant: "acme", actor: "operator" };
const texts = (chat: string) => feishu.in(chat).map(({ text }) => text);
const codeIn = (text: string) => /\/approve (\w+)/.exec(text)![1]!;
const result = (chat: string) => until(() => texts(chat).find((text) => /^(result|error):/.test(text)));

describe("approvals", () => {
  const write = (file_path: string, content = "x") =>
    `call write_file ${JSON.stringify({ file_path, content })}`;
  const written = async (path: string) =>
    (await world.sql(`select from talaria.files where path = '${path}'`)).length;
  const asAdmin = (text: string, chat = "oc_dm_admin", to = "acme/lark") =>
    world.feishuAsk({ chat, group: chat !== "oc_dm_admin", user: "ou_admin", text }, to);

  it("shows the exact arguments, holds no worker, survives a restart and takes only an admin's click", async () => {
    const content = '<at id=all> ```\n@**all** \u202eevil "好"';
    const asked = await world.feishuAsk({ chat: "oc_click", group: true, text: write("clicked", content) });
    expect(JSON.parse(/```json\n(.*)\n```/s.exec(asked)![1]!)).toEqual({ file_path: "clicked", content });
    expect(asked).not.toContain("\u202e");
    expect(
      await world.sql("select lease_until, slot, attempts from talaria.conversations where paused"),
    ).toEqual([{ lease_until: null, slot: null, attempts: 0 }]);
    await world.idle();
    await world.restart();
    const click = async (user: string) =>
      (
        await world.request("/hooks/acme/lark", {
          method: "POST",
          ...seal(lark, feishu.click(lark, feishu.in("oc_click")[0]!, "Approve", user)),
        })
      ).body;
    expect(await click("ou_alice")).toEqual({
      toast: { type: "info", content: "Only an admin can answer that." },
    });
    expect(await asAdmin(`/approve ${codeIn(asked)}`, "oc_dm_admin", "acme/second")).toContain(
      "Nothing is waiting",
    );
    expect(await written("clicked")).toBe(0);
    expect(JSON.stringify((await click("ou_admin")).card)).toMatch(/^(?!.*"button").*Approved/);
    expect(await result("oc_click")).toMatch(/^result/);
    expect((await click("ou_admin")).toast.content).toContain("Nothing is waiting");
    expect(await written("clicked")).toBe(1);
    expect(await world.sql("select actor from talaria.audit where action = 'approval.approve'")).toEqual([
      { actor: "lark:ou_admin" },
    ]);
  });

  it("lets one answer cover one call, even if the model reuses the call's id", async () => {
    model.script = ({ results }) =>
      results.length < 2
        ? {
            calls: [
              {
                id: "toolu_same",
                name: "write_file",
                input: { file_path: `f${results.length}`, content: "x" },
              },
            ],
          }
        : `result: ${results.map(({ isError }) => isError)}`;
    const first = codeIn(await world.feishuAsk({ chat: "oc_two", group: true, text: "two writes" }));
    await asAdmin(`/approve \`${first.toLowerCase()}\``);
    await until(() => texts("oc_two")[1]);
    expect(await asAdmin(`/approve ${first}`)).toContain("Nothing is waiting");
    expect(await asAdmin("/deny")).toBe("No tool call is waiting here.");
    expect(await asAdmin("/deny", "oc_two")).toMatch(/^Denied `write_file`/);
    expect(await result("oc_two")).toBe("result: false,true");
    expect([await written("f0"), await written("f1")]).toEqual([1, 0]);
  });

  it("denies after the deadline, and at once where nobody can be asked", async () => {
    const asked = await world.feishuAsk({ chat: "oc_hasty", text: write("never") });
    expect(await result("oc_hasty")).toContain("No admin answered before the deadline");
    expect(await asAdmin(`/approve ${codeIn(asked)}`)).toContain("Nothing is waiting");
    expect(await world.ask(write("never"))).toContain("nobody to ask");
    expect(await world.feishuAsk({ text: write("never") }, "acme/leaderless")).toContain("nobody to ask");
    expect(await written("never")).toBe(0);
  });

  it("covers a tool's aliases, and lists the call for its own tenant's operator", async () => {
    await world.feishuAsk({ chat: "oc_alias", text: "call other_name" });
    const [pending] = await listApprovals(world.core, "acme");
    expect(await answerApproval(world.core, { ...operator, tenant: "broke" }, pending!.code, true)).toBe(
      false,
    );
    expect(await answerApproval(world.core, operator, pending!.code, true)).toBe(true);
    expect(await result("oc_alias")).toBe("result: ran");
  });

  it("forgets a request after /stop", async () => {
    const asked = await world.feishuAsk({ chat: "oc_stopped", text: write("stopped") });
    await world.feishuAsk({ chat: "oc_stopped", text: "/stop" });
    await world.idle();
    expect(await asAdmin(`/approve ${codeIn(asked)}`)).toContain("Nothing is waiting");
  });

  it("asks with a zform in Zulip", async () => {
    const say = (text: string, user: number) => zulip.say(bot, { stream: 3, mention: true, text, user });
    say(write("zform"), 1);
    const { widget } = await until(() => zulip.sentBy(bot).find((message) => message.widget));
    for (const user of [1, 9]) say(widget.extra_data.choices[0].reply, user);
    await until(() => written("zform"));
    await world.idle();
    expect(
      zulip
        .sentBy(bot)
        .slice(2)
        .map(({ content }) => content.slice(0, 8)),
    ).toEqual(["Only an ", "Approved", "result: "]);
  });
});

describe("pairing", () => {
  const say = (user: string, text: string) => world.feishuSay({ user, text }, "acme/closed");
  const ask = (user: string, text: string) => world.feishuAsk({ user, text }, "acme/closed");

  it("gives a stranger one code at a limited rate, calls no model, and admits them once an admin accepts", async () => {
    await Promise.all(["knock 1", "knock 2", "knock 3"].map((text) => say("ou_new", text)));
    await world.idle();
    const [offer, ...more] = texts("oc_dm_ou_new");
    expect([offer, more]).toEqual([expect.stringContaining("`ou_new`"), []]);
    skew += 11 * 60_000;
    expect(await ask("ou_new", `/approve ${codeIn(offer!)}`)).toBe(offer);
    expect(await ask("ou_admin", `/approve ${codeIn(offer!)}`)).toBe("Approved `closed:ou_new`.");
    expect(await ask("ou_new", "let in")).toBe("echo: let in");
    expect(model.about("knock")).toEqual([]);
    expect(await world.sql("select from talaria.messages where text like 'knock%'")).toEqual([]);

    expect(await listPairings(world.core, "acme")).toMatchObject([
      { person: "closed:ou_new", status: "approved" },
    ]);
    expect(await answerPairing(world.core, operator, codeIn(offer!), false)).toBe(true);
    await say("ou_new", "revoked");
    await world.idle();
    expect(texts("oc_dm_ou_new").at(-1)).toBe("echo: let in");
  });

  it("lets a code expire, and speaks the tenant's language", async () => {
    const offer = await ask("ou_slow", "hi");
    skew += 25 * 3600_000;
    expect(await ask("ou_admin", `/approve ${codeIn(offer)}`)).toContain("Nothing is waiting");
    expect(await world.feishuAsk({ user: "ou_wang", text: "你好" }, "broke/lark")).toContain(
      "你的 ID 是 `ou_wang`",
    );
  });
});

describe("schedules", () => {
  const schedule = (chat: string, input: object) =>
    world.feishuAsk({
      chat,
      text: `call schedule ${JSON.stringify({ action: "create", prompt: `ping ${chat}`, ...input })}`,
    });
  const fired = (chat: string) =>
    texts(chat).filter((text) => text.startsWith("echo:") && text.endsWith(`ping ${chat}`)).length;

  it("fires a daily job at the tenant's hour, and once for all the days that were missed", async () => {
    setClock("2031-03-01T00:00:00Z");
    expect(await schedule("oc_daily", { cron: "0 9 * * *" })).toContain(
      "next at 2031-03-01 09:00 Asia/Shanghai",
    );
    const [{ id, nextAt }] = (await listSchedules(world.core, "acme")) as any;
    expect(nextAt.toISOString()).toBe("2031-03-01T01:00:00.000Z");
    await world.restart(() => setClock("2031-03-05T02:00:00Z"));
    await until(() => fired("oc_daily"));
    expect(await schedule("oc_daily", { action: "list" })).toContain("next at 2031-03-06 09:00");
    expect(fired("oc_daily")).toBe(1);
    expect(await cancelSchedule(world.core, { ...operator, tenant: "broke" }, id)).toBe(false);
    expect(await schedule("oc_elsewhere", { action: "cancel", id })).toMatch(/^error/);
    expect(await schedule("oc_daily", { action: "cancel", id })).toBe(`result: Cancelled ${id}.`);
  });

  it("delivers one-offs to the chat and the app that set them, whoever spoke last", async () => {
    setClock("2031-04-01T00:00:00Z");
    await Promise.all([
      schedule("oc_at", { at: "2031-04-01 8:30" }),
      world.feishuAsk(
        { chat: "oc_in", text: 'call schedule {"action":"create","prompt":"ping oc_in","in_seconds":600}' },
        "acme/second",
      ),
    ]);
    await world.feishuAsk({ chat: "oc_last", text: "the last chat" });
    setClock("2031-04-01T00:31:00Z");
    await until(() => fired("oc_at") && fired("oc_in"));
    expect(feishu.in("oc_in").at(-1)!.app).toBe(world.settings.tenants.acme.channels.second.app_id);
    expect([texts("oc_last").length, await listSchedules(world.core, "acme")]).toEqual([1, []]);
  });

  it.each([
    [{ cron: "* * * * *" }, "5 minutes apart"],
    [{ cron: "0,58 0,23 * * *" }, "5 minutes apart"],
    [{ cron: "9" }, "five fields"],
    [{ cron: "0 25 * * *" }, "not valid"],
    [{ at: "2040-02-30T09:00" }, "real date"],
    [{ at: "2001-01-01T09:00" }, "has passed"],
    [{ in_seconds: 1e18 }, "ten years"],
    [{ in_seconds: 5, cron: "0 9 * * *" }, "exactly one"],
    [{ in_seconds: 5, prompt: " " }, "prompt is required"],
  ])("refuses %j", async (input, cause) => {
    expect(await schedule("oc_bad", input)).toMatch(new RegExp(`^error: .*${cause}`));
  });

  it("caps a conversation's schedules, and erases a person's", async () => {
    const call = (n: number) => ({
      name: "schedule",
      input: { action: "create", prompt: `p${n}`, in_seconds: 1e6 },
    });
    model.script = ({ results }) =>
      results.length
        ? results
            .filter(({ isError }) => isError)
            .map(({ text }) => text)
            .join()
        : { calls: Array.from({ length: 21 }, (_, n) => call(n)) };
    expect(await world.feishuAsk({ user: "ou_keen", text: "many" })).toBe(
      "A conversation may have 20 schedules. Cancel one first.",
    );
    const rooms = world.core.features.find(({ name }) => name === "rooms")!;
    await world.core.db.transaction((tx) =>
      rooms.erase!(tx, { tenant: "acme", kind: "person", person: "lark:ou_keen" }),
    );
    expect(await listSchedules(world.core, "acme")).toEqual([]);
  });

  it("offers send_file only in chats, and keeps both tools small", async () => {
    await Promise.all([world.ask("tools of a hook"), world.feishuAsk({ text: "tools of a chat" })]);
    const ours = (text: string) =>
      model.about(text)[0]!.body.tools.filter(({ name }) => ["schedule", "send_file"].includes(name));
    expect([ours("tools of a hook").length, ours("tools of a chat").length]).toEqual([1, 2]);
    expect(JSON.stringify(ours("tools of a chat")).length).toBeLessThan(1300);
  });
});

describe("webhook templates", () => {
  const rendered = (name: string) =>
    `**FIRING: ${name}** on db-1, since 2030-01-01T08:00:00Z\nThe disk is 97% full.`;
  const ops = (app = lark) =>
    feishu
      .in("oc_ops")
      .filter((message) => message.app === app.app_id)
      .map(({ text }) => text);

  it("loads the examples as they are shipped", () => {
    const names =
      "ANTHROPIC_API_KEY ZULIP_EMAIL ZULIP_API_KEY GITHUB_WEBHOOK_SECRET FEISHU_APP_SECRET ALERTS_SECRET ALERTS_CHAT";
    const env = {
      ...Object.fromEntries(names.split(" ").map((name) => [name, "made-up"])),
      ZULIP_SITE: zulip.url,
      FEISHU_APP_ID: lark.app_id,
    };
    const channels = ["github", "alertmanager"].map((name) => [
      ...loadConfig(`examples/webhooks/${name}.yaml`, env).tenants.get("acme")!.channels.keys(),
    ]);
    expect(channels).toEqual([
      ["chat", "github"],
      ["lark", "alerts"],
    ]);
  });

  it("runs an alert once in the chat's own conversation, where people can ask about it", async () => {
    const send = () => world.hook(alertGroup("DiskFull"), { prefer: "wait=30" }, "acme/alerts");
    const [first, again] = [(await send()).body, (await send()).body];
    expect(first).toMatchObject({
      session_key: "agent:main:feishu:lark:group:oc_ops",
      reply: `echo: ${rendered("DiskFull")}`,
    });
    expect(again).toMatchObject({ id: first.id, duplicate: true });
    await world.feishuAsk({ chat: "oc_ops", group: true, text: "which disk?" });
    expect(model.about("which disk?")[0]!.raw).toContain("97% full");
    expect(ops()).toEqual([first.reply, "echo: which disk?"]);
    expect((await world.hook(alertGroup("DiskFull", "resolved"), {}, "acme/alerts")).body.duplicate).toBe(
      false,
    );
    await world.idle();
  });

  it("posts the rendered message when the turn fails or the budget is spent", async () => {
    model.script = () => ({ status: 403 });
    await world.hook(alertGroup("Unexplained"), {}, "acme/alerts");
    for (const name of ["One", "Two"]) await world.hook(alertGroup(name), {}, "broke/alerts");
    await world.idle();
    expect(ops().at(-1)).toBe(
      `${rendered("Unexplained")}\n\nSorry, the model failed to answer. Please try again.`,
    );
    expect(ops(world.settings.tenants.broke.channels.lark)).toEqual([
      expect.stringMatching(/One.*预算/s),
      rendered("Two"),
    ]);
  });

  it("starts a Zulip topic for a pull request, and no turn for an empty result", async () => {
    const send = async (payload: object) => {
      const signature = createHmac("sha256", HOOK_SECRET).update(JSON.stringify(payload)).digest("hex");
      return (await world.hook(payload, { "x-hub-signature-256": `sha256=${signature}` }, "acme/github")).body
        .status;
    };
    const payloads = [
      { zen: "ping" },
      pullRequest("labeled"),
      pullRequest("opened", true),
      pullRequest("opened"),
    ];
    expect(await Promise.all(payloads.map(send))).toEqual(["ignored", "ignored", "ignored", "queued"]);
    const { subject, content } = await until(() =>
      zulip.sentBy(bot).find(({ stream_id }) => stream_id === 7),
    );
    expect([subject, content]).toEqual([
      "pull requests",
      expect.stringMatching(/shop#42 by dana\nCache \{\{ prices \}\} & tax.*No description/s),
    ]);
    zulip.say(bot, { stream: 7, topic: "Pull Requests", mention: true, text: "who wrote it?" });
    expect((await until(() => model.about("who wrote it?")[0])).raw).toContain("dana");
  });

  it("names the session from the payload, and the template that does not fit it", async () => {
    const send = (payload: unknown) => world.hook(payload, {}, "acme/shaped");
    expect((await send({ ticket: { id: 7, title: "Printer" }, session: {} })).body.session_key).toBe(
      "agent:main:webhook:shaped:session:7",
    );
    expect((await send({ ticket: { title: null } })).body).toEqual({ status: "ignored" });
    expect(await send({ tag: 1 })).toMatchObject({
      status: 400,
      body: { error: { message: expect.stringContaining("template does not fit") } },
    });
  });
});
