import { createHmac } from "node:crypto";
import { Webhook } from "standardwebhooks";
import { expect, it } from "vitest";
import { HOOK_SECRET } from "../../support/stage.ts";
import { gate, until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const WHSEC = `whsec_${btoa("a made-up secret of some length")}`;
const world = await startWorld((stage) => {
  const scheme = (name: string, secret = HOOK_SECRET) => stage.webhook({ auth: { scheme: name, secret } });
  const channels = {
    github: scheme("github"),
    gitlab: scheme("gitlab"),
    standard: scheme("standard", WHSEC),
  };
  return { tenants: { acme: stage.tenant("acme", { channels }), other: stage.tenant("other") } };
});

const bearer = { authorization: `Bearer ${HOOK_SECRET}` };
const post = (channel: string, body: RequestInit["body"], headers: Record<string, string> = bearer) =>
  world.request(`/hooks/acme/${channel}`, { method: "POST", body, headers, duplex: "half" });
const standard = (body: string, at: Date, secret = WHSEC) => ({
  "webhook-id": "msg_1",
  "webhook-timestamp": String(Math.floor(at.getTime() / 1000)),
  "webhook-signature": `v1,b2xk ${new Webhook(secret).sign("msg_1", at, body)}`,
});

it("checks each scheme against the raw bytes", async () => {
  const body = '{ "text":  "签名" }';
  const github = (text: string) => ({
    "x-hub-signature-256": `sha256=${createHmac("sha256", HOOK_SECRET).update(text).digest("hex")}`,
  });
  const cases: [string, Record<string, string>, Record<string, string>][] = [
    ["ci", bearer, { authorization: "Bearer wrong" }],
    ["gitlab", { "x-gitlab-token": HOOK_SECRET }, bearer],
    ["github", github(body), github('{"text":"签名"}')],
    ["standard", standard(body, new Date()), standard(body, new Date(Date.now() - 600_000))],
  ];
  for (const [channel, good, bad] of cases) {
    const statuses = await Promise.all(
      [good, bad, {}].map(async (headers) => (await post(channel, body, headers)).status),
    );
    expect([channel, ...statuses]).toEqual([channel, 202, 401, 401]);
  }
});

it("gives a repeat the first id, also when both arrive at once, and keeps tenants' keys apart", async () => {
  const send = (to?: string) => world.hook({ text: "twice" }, { "idempotency-key": "k1" }, to);
  const answers = (await Promise.all(Array.from({ length: 8 }, () => send()))).map(({ body }) => body);
  expect(new Set(answers.map(({ id, session_key }) => id + session_key)).size).toBe(1);
  expect(answers.filter(({ duplicate }) => !duplicate)).toHaveLength(1);
  expect((await send("other/ci")).body.duplicate).toBe(false);
  await world.idle();
  expect(world.model.about("twice")).toHaveLength(2);
});

it("answers 202 when the wait runs out, and polling follows the turn", async () => {
  const held = gate();
  world.model.script = () => held.opened;
  const first = await world.hook({ text: "slow", session: "a:b%" }, { prefer: "wait=1" });
  const second = await world.hook({ text: "/new", session: "a:b%" });
  expect([first.status, first.body.session_key]).toEqual([202, "agent:main:webhook:ci:session:a%3Ab%25"]);
  const poll = (id: string, at = "acme/ci", headers = bearer) =>
    world.request(`/hooks/${at}/${id}`, { headers });
  await until(async () => (await poll(first.body.id)).body.status === "running");
  expect((await poll(second.body.id)).body.status).toBe("queued");
  held.open();
  await world.idle();
  expect((await poll(second.body.id)).body).toEqual({
    id: second.body.id,
    session_key: first.body.session_key,
    status: "completed",
    reply: "echo: /new",
  });
  const refused = [
    poll(first.body.id, "other/ci"),
    poll(first.body.id, "acme/gitlab"),
    poll("nonsense"),
    poll(first.body.id, "acme/ci", { authorization: "" }),
  ];
  expect((await Promise.all(refused)).map(({ status }) => status)).toEqual([404, 404, 404, 401]);
});

it("refuses bad input, names the cause and stores nothing", async () => {
  await world.idle();
  const count = async () => (await world.sql("select from talaria.messages")).length;
  const before = await count();
  const large = JSON.stringify({ text: "x".repeat(1024 * 1024) });
  const cases: [RequestInit["body"], number, RegExp][] = [
    ["{oops", 400, /not valid JSON/],
    ["{}", 400, /text: is required/],
    ['{"text":" "}', 400, /text: must not be blank/],
    ['{"text":"a","session":{}}', 400, /session/],
    ["[".repeat(100_000) + "]".repeat(100_000), 400, /nested/],
    [large, 413, /1 MiB/],
    [new Blob([large]).stream(), 413, /1 MiB/],
  ];
  for (const [body, status, cause] of cases) {
    const answer = await post("ci", body);
    expect([answer.status, answer.body.error.message]).toEqual([status, expect.stringMatching(cause)]);
  }
  for (const path of ["nobody/ci", "acme/nothing", "acme/constructor"])
    expect((await world.hook({ text: "a" }, {}, path)).status).toBe(404);
  expect(await count()).toBe(before);
  expect(await world.ask("nul\0 and \ud800")).toBe("echo: nul and \ufffd");
});
