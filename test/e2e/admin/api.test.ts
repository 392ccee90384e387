import { describe, expect, it } from "vitest";
import { prune } from "../../../src/admin/prune.ts";
import { metricRoutes } from "../../../src/http/metrics.ts";
import { createMetrics } from "../../../src/telemetry/metrics.ts";
import { gate, until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

let daysAhead = 0;
const world = await startWorld(
  ({ tenant, feishu }) => ({
    tenants: {
      acme: tenant("acme", { channels: { lark: feishu.app() } }),
      other: tenant("other"),
      brief: tenant("brief", { retention_days: 3 }),
    },
  }),
  { now: () => new Date(Date.now() + daysAhead * 86_400_000) },
);
const { api, model, feishu } = world;

const conversationOf = async (sessionKey: string) =>
  (await api("GET", `/conversations?session_key=${sessionKey}`)).body.items[0];
const call = (name: string, input: object) => `call ${name} ${JSON.stringify(input)}`;

/** The tables in which the word still stands, files and the search index included. */
async function tracesOf(word: string) {
  const tables = await world.sql("select tablename from pg_tables where schemaname = 'talaria'");
  const found = [];
  for (const { tablename } of tables) {
    const pattern = `${word}|${Buffer.from(word).toString("hex")}`;
    if (
      (await world.sql(`select from talaria.${tablename} t where to_json(t.*)::text ~* '${pattern}'`)).length
    )
      found.push(tablename);
  }
  return found;
}

it("opens every described route only to the right key, and never shows another tenant's object", async () => {
  feishu.faults.push("refuse");
  await world.feishuSay({ chat: "oc_walk", text: "acme-only" });
  await world.idle();
  const conversation = await conversationOf("agent:main:feishu:lark:dm:oc_walk");
  const memory = (await api("POST", "/memories", { target: "memory", content: "acme-only" })).body;
  await api("POST", "/skills", { name: "acme-skill", prompt_template: "acme-only" });
  const [delivery] = (await api("GET", "/outbox?status=failed")).body.items;
  const ids = {
    conversations: conversation.id,
    turns: delivery.turn_id,
    outbox: delivery.id,
    memories: memory.id,
    skills: "acme-skill",
    people: "lark:ou_alice",
  };
  const body = { version: 1, content: "changed", success: true, params: {}, shared: true };

  const { paths } = (await world.request("/openapi.json")).body;
  const routes = Object.entries<object>(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => [method.toUpperCase(), path]),
  );
  expect(routes.length).toBeGreaterThan(25);
  for (const [method, template] of routes as [string, string][]) {
    const path = template.replace(/\/(\w+)\/\{\w+\}/, (_, kind) => `/${kind}/${ids[kind]}`);
    const send = (key?: string) =>
      world.request(
        `${path}?audience=${template.endsWith("search") ? `${conversation.audience}&q=acme` : ""}`.replace(
          /\?audience=$/,
          "",
        ),
        {
          method,
          headers: { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) },
          body: ["GET", "DELETE"].includes(method) ? undefined : JSON.stringify(body),
        },
      );
    const [nobody, chat, other] = [await send(), await send("acme-chat-key"), await send("other-admin-key")];
    expect([template, nobody.status, chat.status === 403]).toEqual([
      template,
      401,
      template.startsWith("/api/"),
    ]);
    expect(JSON.stringify(other.body), template).not.toContain("acme-only");
    // A 400 is a body that this route does not take, refused before any object is looked at.
    if (path !== template && !path.includes("people"))
      expect([404, 400], `${method} ${template}`).toContain(other.status);
    if (path !== template && method === "GET") expect(other.status, template).toBe(404);
  }
  expect((await api("GET", `/conversations/${conversation.id}/messages`)).body.items[0].text).toBe(
    "acme-only",
  );
  expect((await api("GET", "/memories")).body.items).toMatchObject([{ content: "acme-only", version: 1 }]);
  expect((await api("GET", "/skills/acme-skill")).body).toMatchObject({ trials: 0 });
});

it("pages a transcript, shows a turn's steps, retries a delivery and audits it all by key name", async () => {
  feishu.faults.push("refuse");
  await world.feishuSay({ chat: "oc_audit", text: call("list_directory", {}) });
  await world.idle();
  const { id } = await conversationOf("agent:main:feishu:lark:dm:oc_audit");
  const first = (await api("GET", `/conversations/${id}/messages?limit=1`)).body;
  const second = (await api("GET", `/conversations/${id}/messages?limit=1&cursor=${first.next}`)).body;
  expect([first.items[0].role, second.items[0].role, second.next]).toEqual(["user", "assistant", null]);
  const { steps } = (await api("GET", `/turns/${first.items[0].turn_id}`)).body;
  expect(steps.slice(-3)).toMatchObject([
    { calls: [{ name: "list_directory" }], usage: { input_tokens: 100 } },
    { tool: "list_directory" },
    { kind: "reply" },
  ]);

  const [failed] = (await api("GET", "/outbox?status=failed")).body.items;
  expect(failed.error).toContain("230002");
  expect((await api("POST", `/outbox/${failed.id}/retry`)).status).toBe(200);
  await world.idle();
  expect(feishu.in("oc_audit")).toHaveLength(1);
  expect((await api("POST", `/outbox/${failed.id}/retry`)).status).toBe(409);
  const audit = (await api("GET", "/audit?limit=4")).body.items.map(
    ({ actor, action }) => `${actor} ${action}`,
  );
  expect(audit).toEqual([
    "admin delivery.retry",
    "admin outbox.read",
    "admin turn.read",
    "admin transcript.read",
  ]);
});

describe("erasure", () => {
  it("leaves no trace of a conversation, yet refuses its redelivery and keeps the totals", async () => {
    const thread = { chat: "oc_erase", group: true, thread: "omt_1" };
    const sibling = { ...thread, thread: "omt_2" };
    const id = await world.feishuSay({ ...thread, mention: true, text: "the zebrafish password" });
    await world.idle();
    await world.feishuAsk({ ...thread, text: call("write_file", { file_path: "a", content: "zebrafish" }) });
    await world.feishuAsk({
      ...thread,
      text: call("memory", { action: "add", target: "audience", content: "zebrafish rules" }),
    });
    model.script = ({ results }) => (results.length ? "found it" : undefined);
    await world.feishuAsk({ ...sibling, text: call("session_search", { query: "password" }) });
    expect(model.requests.at(-1)!.results[0]!.text).toContain("zebrafish");
    const { total } = (await api("GET", "/usage")).body;

    const conversation = await conversationOf("agent:main:feishu:lark:group:oc_erase:thread:omt_1");
    expect((await api("DELETE", `/conversations/${conversation.id}`)).status).toBe(200);
    expect(await tracesOf("zebrafish")).toEqual([]);
    expect((await api("GET", "/usage")).body.total).toEqual(total);
    await world.feishuSay({ ...thread, id, mention: true, text: "the zebrafish password" });
    expect(await world.feishuAsk({ ...sibling, text: "still here" })).toBe("echo: still here");
    expect(await tracesOf("zebrafish")).toEqual([]);
  });

  it("leaves no trace of a person, even in a running turn, and keeps what others said", async () => {
    const group = { chat: "oc_people", group: true };
    const user = "ou_leaver";
    await world.feishuAsk({
      user,
      text: call("memory", { action: "add", target: "user", content: "likes quokka" }),
    });
    await world.feishuAsk({
      ...group,
      user,
      text: call("write_file", { file_path: "b", content: "quokka" }),
    });
    await world.feishuAsk({ ...group, user, text: "quokka, asked" });
    await world.feishuSay({ ...group, user, text: "quokka, overheard" });
    await world.feishuAsk({ ...group, text: "what stays" });
    await api("GET", "/search?audience=agent:main:feishu:lark:group:oc_people&q=x");
    model.script = () => gate().opened;
    const running = await world.feishuSay({ ...group, mention: true, text: "in flight" });
    await until(() => model.about("in flight").length);
    model.script = () => undefined;

    expect((await api("DELETE", `/people/lark:${user}`)).body).toEqual({ conversations: 1, messages: 4 });
    await until(() => feishu.sent.find(({ replyTo }) => replyTo === running));
    expect(await tracesOf("quokka")).toEqual([]);
    expect(model.requests.at(-1)!.raw).toContain("what stays");
    expect(model.requests.at(-1)!.raw).not.toContain("quokka");
  });

  it("applies a retention period to its own tenant, and later prunes keys and finished rows", async () => {
    const keyed = () =>
      world.hook(
        { text: call("write_file", { file_path: "c", content: "axolotl" }), session: "s" },
        { "idempotency-key": "old", prefer: "wait=40" },
        "brief/ci",
      );
    await keyed();
    await world.ask("narwhal");
    await world.feishuAsk({ chat: "oc_prune", text: "an old session" });
    await world.feishuAsk({ chat: "oc_prune", text: "/new" });
    await world.idle();
    const pruneAfter = (days: number) => {
      daysAhead = days;
      return prune(world.core).finally(() => (daysAhead = 0));
    };
    await pruneAfter(2);
    expect(await tracesOf("axolotl")).toContain("files");
    await pruneAfter(4);
    expect(await tracesOf("axolotl")).toEqual([]);
    expect((await keyed()).body.duplicate).toBe(true);

    await pruneAfter(31);
    expect(await tracesOf("an old session")).toEqual(expect.not.arrayContaining(["steps"]));
    expect(await world.sql("select from talaria.outbox")).toEqual([]);
    expect(await tracesOf("narwhal")).toEqual(expect.arrayContaining(["messages", "steps"]));
    expect((await keyed()).body.duplicate).toBe(false);
  });
});

it("serves metrics, asking for the admin token unless bound to loopback", async () => {
  const { body } = await world.request("/metrics");
  for (const name of [
    "messages_total",
    "turn_seconds_count",
    "model_seconds_count",
    "tokens_total",
    "delivery_failures_total",
    "backlog_age_seconds",
    "channel_up",
  ]) {
    expect(body).toMatch(new RegExp(`^talaria_${name}\\{.*\\} \\d`, "m"));
  }
  const config = { ...world.core.config, server: { host: "0.0.0.0", port: 0, admin_token: "made-up-token" } };
  const exposed = metricRoutes({ ...world.core, config, metrics: createMetrics() }).onError((error: any, c) =>
    c.body(null, error.status),
  );
  const status = async (key: string) =>
    (await exposed.request("/metrics", { headers: { authorization: `Bearer ${key}` } })).status;
  expect([await status(""), await status("acme-admin-key"), await status("made-up-token")]).toEqual([
    401, 401, 200,
  ]);
});
