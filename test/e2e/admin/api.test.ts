import { describe, expect, it } from "vitest";
import { adminRoutes } from "../../../src/http/api/admin.ts";
import { sha256 } from "../../../src/text/secrets.ts";
import { linkIn, SECRET_KEY } from "../../support/personal.ts";
import { gate, until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

let daysAhead = 0;
const world = await startWorld(
  ({ tenant, feishu, agent }) => ({
    server: { admin_token: "made-up-token", secret_key: SECRET_KEY },
    tenants: {
      acme: tenant("acme", {
        self_service: true,
        agents: { main: agent({ office: { channel: "lark", tools: ["list_tasks"] } }) },
        channels: { lark: feishu.app() },
      }),
      other: tenant("other"),
      brief: tenant("brief", { retention_days: 3 }),
    },
  }),
  { now: () => new Date(Date.now() + daysAhead * 86_400_000) },
);
const { api, model, feishu } = world;

const metrics = (key = "made-up-token") =>
  world.request("/metrics", { headers: { authorization: `Bearer ${key}` } });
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

/** One of each kind of object, and every described route with a request that it takes. */
async function describedRoutes(word: string) {
  feishu.faults.push("refuse");
  await world.feishuSay({ chat: `oc_${word}`, user: `ou_${word}`, text: `${word}-only` });
  await world.idle();
  const { id, audience, session_key } = await conversationOf(`agent:main:feishu:lark:dm:oc_${word}`);
  const memory = (await api("POST", "/memories", { target: "memory", content: `${word}-only` })).body;
  await api("POST", "/skills", { name: word, prompt_template: `${word}-only` });
  const [delivery] = (await api("GET", "/outbox?status=failed")).body.items;
  await world.ask(call("schedule", { action: "create", prompt: `${word}-only`, in_seconds: 9000 }));
  const owner = { chat: `oc_own_${word}`, user: `ou_own_${word}` };
  feishu.signIn.answer(linkIn(await world.feishuAsk({ ...owner, text: "/connect lark" })), owner.user);
  const connection = await until(async () => (await api("GET", "/connections")).body.items[0]);
  await world.feishuAsk({ ...owner, text: call("start_task", { title: `${word}-only`, prompt: "Count." }) });
  await world.idle();
  // The case has a turn of its own, which outlasts the erasure of the conversation.
  await world.ask(`${word}-only`);
  const [{ turn_id }] = await world.sql("select id as turn_id from talaria.turns order by created_at desc");
  const ids = {
    cases: (await api("POST", `/turns/${turn_id}/case`)).body.id,
    evaluations: await until(async () => (await api("POST", "/evaluations", { settings: {} })).body.id),
    conversations: id,
    turns: delivery.turn_id,
    outbox: delivery.id,
    schedules: (await api("GET", "/schedules")).body.items[0].id,
    memories: memory.id,
    skills: word,
    models: "main",
    connections: connection.id,
    tasks: (await api("GET", "/tasks")).body.items[0].id,
    answers: (await api("POST", "/answers", { question: `${word}?`, answer: `${word}-only` })).body.id,
    documents: (await api("PUT", `/documents/${word}.txt`, `${word}-only`)).body.id,
    people: `lark:ou_${word}`,
  };
  await until(async () => (await api("GET", `/evaluations/${ids.evaluations}`)).body.status !== "running");
  const question = { input: "hello", user_id: "u" };
  const bodies = {
    "POST /turns/{id}/feedback": { rating: "down", comment: `${word}-only` },
    "POST /evaluations": { settings: {} },
    "PUT /settings": { version: 0, settings: {} },
    "POST /settings/restore": { version: 0 },
    "POST /answers": { question: "When?", answer: "Now." },
    "PATCH /answers/{id}": { answer: "Later." },
    "POST /memories": { content: "a note" },
    "PATCH /memories/{id}": { version: 1, content: "changed" },
    "POST /history": { messages: [{ session_key: "agent:main:api:u:thread:t", source_id: "1", text: "a" }] },
    "POST /skills": { name: "another", prompt_template: "Do it." },
    "PATCH /skills/{name}": { description: "changed" },
    "POST /skills/{name}/trial": { success: true },
    "POST /query": question,
    "POST /stream": question,
    "POST /v1/chat/completions": { model: "main", messages: [{ role: "user", content: "hello" }] },
  };
  const queries = {
    "GET /search": { audience, q: word },
    "GET /documents/search": { q: word },
    "GET /conversations": { session_key },
  };
  const { paths } = (await world.request("/openapi.json")).body;
  const ofTenants = Object.entries<object>(paths).filter(([template]) => !template.startsWith("/admin/"));
  const routes = ofTenants.flatMap(([template, methods]) =>
    Object.entries<any>(methods).map(([verb, described]) => {
      const method = verb.toUpperCase();
      const name = `${method} ${template.replace("/api/v1", "")}`;
      const usual = {
        path: template.replace(/\/(\w+)\/\{\w+\}/, (_, kind) => `/${kind}/${ids[kind]}`),
        query: queries[name] ?? {},
        body: described.requestBody && (bodies[name] ?? {}),
      };
      const send = (key?: string, change = {}) => {
        const { path, query, body } = { ...usual, ...change };
        return world.request(`${path}?${new URLSearchParams(query)}`, {
          method,
          headers: { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) },
          body: JSON.stringify(body),
        });
      };
      return { name, template, described, usual, send };
    }),
  );
  expect(routes.length).toBeGreaterThan(25);
  // Erasures come last, so that the other routes still find their objects.
  const rank = ({ name }) => Number(name.startsWith("DELETE")) + Number(name.includes("people"));
  return routes.sort((a, b) => rank(a) - rank(b));
}

it("describes its routes and metrics in the forms that their tools ask for", async () => {
  const { servers, paths } = (await world.request("/openapi.json")).body;
  const operations = Object.values<object>(paths).flatMap(Object.values);
  expect(servers).toEqual([{ url: "." }]);
  expect(new Set(operations.map(({ operationId }) => operationId)).size).toBe(operations.length);
  expect(operations.filter(({ responses }) => !responses[401])).toEqual([]);
  const served = adminRoutes(world.kernel, world.reload).routes.filter(({ method }) => method !== "ALL");
  expect(served.length).toBeGreaterThan(4);
  for (const { method, path } of served)
    expect(paths[path.replace(":name", "{name}")]?.[method.toLowerCase()]?.security, path).toEqual([
      { adminToken: [] },
    ]);
  const { body } = await metrics();
  expect(body.match(/^# TYPE \w+_total (?!counter).*/gm)).toBeNull();
  expect(body).toContain("talaria_queue_up 1");
});

it("opens every described route only to the right key, and never shows another tenant's object", async () => {
  for (const { name, template, send } of await describedRoutes("walk")) {
    const [nobody, chat, other] = [await send(), await send("acme-chat-key"), await send("other-admin-key")];
    expect([name, nobody.status, chat.status]).toEqual([name, 401, template.startsWith("/api/") ? 403 : 200]);
    expect(JSON.stringify(other.body), name).not.toContain("walk-only");
    expect([name, other.status === 404]).toEqual([
      name,
      template.includes("{") && !/^(PUT \/documents|GET \/v1\/models)/.test(name),
    ]);
    // The same request works for the owner, so only the key can have caused that 404.
    if (name === "DELETE /people/{person}")
      await api("POST", "/memories", { user: "lark:ou_walk", content: "walk-only" });
    // The walk's turn did not fail, so its owner gets a conflict.
    expect(name.endsWith("/turns/{id}/retry") ? [409] : [200, 201], name).toContain(
      (await send("acme-admin-key")).status,
    );
  }
});

it("answers bad values in any path, query or body field without a 5xx", async () => {
  // Text that does not compress, so that it is too long for an index.
  const long = Array.from({ length: 60 }, (_, n) => sha256(String(n))).join("");
  const texts = ["", "\0", "%", "-1", "1e99", "9007199254740991", "0000-01-01", "2026-02-30", `a:${long}`];
  const values = [null, [], {}, -1, 1e99, "\0", "\ud800", long, [null], [{}]];
  const failures: string[] = [];
  for (const { name, template, described, usual, send } of await describedRoutes("odd")) {
    const parameters = (described.parameters ?? []).filter((parameter) => parameter.in === "query");
    const fields = described.requestBody?.content["application/json"]?.schema.properties ?? {};
    const changes = [
      ...(template.includes("{") ? [...texts.map(encodeURIComponent), "%ff"] : []).map((text) => ({
        path: template.replace(/\{\w+\}/, text),
      })),
      ...parameters.flatMap(({ name }) => texts.map((text) => ({ query: { ...usual.query, [name]: text } }))),
      ...(usual.body ? values.map((body) => ({ body })) : []),
      // Each value that these take would cost a turn.
      ...Object.keys(/query|stream|execute|completions/.test(name) ? {} : fields).flatMap((field) =>
        values.map((value) => ({ body: { ...usual.body, [field]: value } })),
      ),
    ];
    for (const change of changes) {
      const { status, body } = await send("acme-admin-key", change);
      if (status >= 500 || (status >= 400 && !body.error?.message))
        failures.push(`${status} ${name} ${JSON.stringify(change).slice(0, 100)}`);
    }
  }
  expect(failures).toEqual([]);
  expect((await api("GET", "/usage?from=2026-02-02&to=2026-02-01")).status).toBe(400);
  expect((await api("GET", "/audit?cursor=")).status).toBe(200);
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
  expect(feishu.in("oc_audit").filter(({ text }) => !text.includes("could not deliver"))).toHaveLength(1);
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
    expect((await api("DELETE", `/people/lark:${user}`)).status).toBe(404);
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
    await world.ask(call("schedule", { action: "create", prompt: "stays", cron: "0 0 1 1 *" }), {
      to: "brief/ci",
      session: "ruled",
    });
    await world.ask("narwhal");
    await world.feishuAsk({ chat: "oc_prune", text: "an old session" });
    await world.feishuAsk({ chat: "oc_prune", text: "/new" });
    await world.idle();
    const pruneAfter = (days: number) => {
      daysAhead = days;
      return world.runJob("pruning").finally(() => (daysAhead = 0));
    };
    await pruneAfter(2);
    expect(await tracesOf("axolotl")).toContain("files");
    await pruneAfter(4);
    expect(await tracesOf("axolotl")).toEqual([]);
    expect((await keyed()).body.duplicate).toBe(true);
    const left = (await api("GET", "/conversations", undefined, "brief-admin-key")).body.items;
    expect(left).toMatchObject([{ session_key: expect.stringMatching(/:ruled$/) }]);

    // More than a page of keys.
    await world.sql(`insert into talaria.messages (tenant, channel, source_id, seq, kind, text, indexed)
      select 'acme', 'ci', 'pangolin' || n, 0, 'dropped', '', true from generate_series(1, 4500) n`);
    await pruneAfter(31);
    expect(await tracesOf("an old session")).toEqual(expect.not.arrayContaining(["steps"]));
    expect(await tracesOf("pangolin")).toEqual([]);
    expect(await world.sql("select from talaria.outbox")).toEqual([]);
    expect(await tracesOf("narwhal")).toEqual(expect.arrayContaining(["messages", "steps"]));
    expect((await keyed()).body.duplicate).toBe(false);
  });
});

it("serves metrics, only for the admin token even on loopback", async () => {
  const { body } = await metrics();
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
  const status = async (key: string) => (await metrics(key)).status;
  expect([await status(""), await status("acme-admin-key"), await status("made-up-token")]).toEqual([
    401, 401, 200,
  ]);
});
