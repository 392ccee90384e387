import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, describe, expect, it } from "vitest";
import { definePlugin, defineTool, SignInNeeded, z } from "../../../src/sdk/index.ts";
import { startOAuth } from "../../stand-ins/oauth.ts";
import { call, linkIn, personIn, SECRET_KEY } from "../../support/personal.ts";
import { gate, until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const PUBLIC = "https://talaria.example";
const oauth = await startOAuth();
afterAll(oauth.close);
const preset = { client_id: "preset", client_secret: "made-up-client-secret" };

const outside = definePlugin({
  name: "outside",
  connectors: () => [
    { name: "desk", address: `${oauth.url}/api`, oauth: { ...preset, issuer: oauth.url, scopes: ["read"] } },
  ],
  tools: (turn) =>
    ["desk", undefined].map((connector) =>
      defineTool({
        ...{
          name: connector ?? "undeclared",
          description: "Reads the desk.",
          input: z.object({}),
          connector,
          parallel: true,
        },
        run: () =>
          turn.connection("desk").use(async (token) => {
            const response = await fetch(`${oauth.url}/api/desk`, {
              headers: { authorization: `Bearer ${token}` },
            });
            return SignInNeeded.check(response).text();
          }),
      }),
    ),
});

let skew = 0;
const world = await startWorld(
  ({ tenant, feishu, zulip, agent, dir }) => {
    writeFileSync(join(dir, "crm.json"), JSON.stringify(oauth.spec()));
    const tools = {
      mcp_servers: [{ name: "jira", url: `${oauth.url}/mcp`, auth: "person" }],
      openapi: [
        { name: "crm", spec: "crm.json", base_url: `${oauth.url}/api`, auth: "person", oauth: preset },
      ],
    };
    const lark = feishu.app({ pace: false, chats: { oc_desk: { agent: "desk" } } });
    const agents = { main: agent(tools), desk: agent({ ...tools, system_prompt: "You staff the desk." }) };
    return {
      server: { secret_key: SECRET_KEY, public_url: PUBLIC },
      tenants: {
        acme: tenant("acme", { agents, channels: { lark, chat: zulip.bot() } }),
        other: tenant("other", { agents: { main: agent(tools) }, channels: { lark: feishu.app() } }),
      },
    };
  },
  { now: () => new Date(Date.now() + skew), plugins: [outside] },
);
const { feishu, model, api } = world;
afterEach(() => {
  oauth.intercept = undefined;
  expect(oauth.reuses, "refresh tokens that were used twice").toBe(0);
});

const local = (url: string) => url.replace(PUBLIC, world.url);
const signIn = (text: string, user: string | undefined) => oauth.signIn(linkIn(text), user, local);
async function connected(name: string, service = "jira") {
  const person = personIn(world, name);
  await person.ask((await signIn(await person.ask(`/connect ${service}`, /http/), name)).line, /Connected/);
  return person;
}
const WHOAMI = call("mcp__jira__whoami");
const listed = async (person: string) =>
  (await api("GET", "/connections")).body.items.filter((item) => item.person === person);

describe("connecting an account", () => {
  it("has a call wait for the sign-in, and carries on after a restart", async () => {
    const ann = personIn(world, "ann");
    const link = await ann.ask(WHOAMI, /http/);
    expect(model.requests.at(-1)!.tools.filter((name) => name.includes("jira"))).toEqual(["connect__jira"]);
    await world.idle();
    await world.restart();
    const { line, callback } = await signIn(link, "ann");
    expect(line).toMatch(/^\/connect jira \w{8}$/);
    expect(await listed(ann.person)).toEqual([]);
    expect(await ann.ask(line)).toBe("result: private-to-ann");
    expect(await listed(ann.person)).toMatchObject([
      { name: "jira", scopes: ["read"], connected_at: expect.any(String) },
    ]);
    for (const spent of [callback!, linkIn(link)])
      expect((await fetch(local(spent), { redirect: "manual" })).status).toBe(410);
    expect(await ann.ask(line, /code/)).toContain("wrong, used, expired");
    expect(await ann.ask("/connect", /jira/)).toMatch(/`jira`: connected\n.*`crm`: not connected/);
    expect(await ann.ask("/connect jirra", /jira/)).toContain("nothing of that name");
  });

  it("gives each person their own account, in their own tenant, with one registration", async () => {
    const before = oauth.registrations;
    const [bea, bob] = [await connected("bea"), await connected("bob")];
    expect(await Promise.all([bea.ask(WHOAMI), bob.ask(WHOAMI)])).toEqual([
      "result: private-to-bea",
      "result: private-to-bob",
    ]);
    expect(oauth.registrations - before).toBeLessThanOrEqual(1);
    const elsewhere = personIn(world, "bea", "other/lark", world.settings.tenants.other.channels.lark);
    expect(await elsewhere.ask(WHOAMI, /./)).toContain("Connect your own");
    expect(await world.ask(WHOAMI, { user: "ou_bea" })).toContain("only when that person asks in a chat");
  });

  it("connects nobody through a link that was passed on", async () => {
    const [cat, dan] = [personIn(world, "cat"), personIn(world, "dan")];
    expect(await cat.ask("/connect JIRA", /link/, "oc_passing")).toBe(
      "I have sent you a link in a direct message.",
    );
    const { line } = await signIn((await cat.next(/http/)).text, "dan");
    expect(await dan.ask(line, /code/)).toContain("not yours");
    // Cat could read it in the group, so it must stop working.
    await dan.ask(line, /not yours/, "oc_passing");
    expect(await cat.ask(line, /code/)).toContain("wrong, used");
    await until(() => oauth.live("dan").length === 0);
  });

  it("ends a link after ten minutes or a refusal, and the work goes on with the next", async () => {
    const eve = personIn(world, "eve");
    const first = await eve.ask(WHOAMI, /http/);
    expect(await eve.ask(WHOAMI)).toContain("already waits");
    skew += 601_000;
    expect((await signIn(first, "eve")).status).toBe(410);
    await eve.next(/has expired/);
    expect((await signIn(await eve.ask("/connect jira", /http/), undefined)).text).toContain("You declined");
    expect(await eve.ask((await signIn(await eve.ask("/connect jira", /http/), "eve")).line)).toContain(
      "private-to-eve",
    );
  });

  it.each(["secret_key", "public_url"])(
    "sends no link without server.%s, and tells the operator",
    async (key) => {
      const { server } = world.settings;
      const value = server[key];
      delete server[key];
      await world.restart();
      expect(await personIn(world, `no_${key}`).ask(WHOAMI)).toContain(
        `until the operator sets server.${key}`,
      );
      expect(JSON.stringify(world.logs.filter(({ level }) => level === "error"))).toContain(`server.${key}`);
      server[key] = value;
      await world.restart();
    },
  );

  it("serves an OpenAPI file, with the sign-in and the scopes that it names", async () => {
    const fay = await connected("fay", "crm");
    expect(await fay.ask(call("api__crm__listDeals"))).toContain("private-to-fay");
    await fay.write(call("api__crm__addDeal", { body: { customer: { name: "Acme" }, total: 7 } }));
    expect((await fay.confirm()).shown).toMatch(
      /Add a deal · POST \/deals.*body.customer.name: `Acme`.*body.total: `7`/s,
    );
    expect(oauth.calls.filter(({ tool }) => tool === "POST /api/deals")).toMatchObject([
      { user: "fay", input: { total: 7 } },
    ]);
    await fay.ask("/disconnect crm", /Disconnected/);
    await until(() => oauth.live("fay").length === 0);
  });

  it("serves another plug-in's tool, with one link for calls side by side", async () => {
    const gus = personIn(world, "gus");
    model.script = ({ text, results }) =>
      text === "twice"
        ? results.length
          ? `result: ${results[0]!.text}`
          : { calls: [{ name: "desk" }, { name: "desk" }] }
        : undefined;
    const link = await gus.ask("twice", /http/);
    await world.idle();
    expect(feishu.in(gus.chat).filter(({ text }) => text.includes("http"))).toHaveLength(1);
    expect(await gus.ask((await signIn(link, "gus")).line)).toContain("private-to-gus");
    // A tool that does not name its connector gets no token in a group either.
    expect(await gus.ask(call("undeclared"), /^(result|error)/, "oc_undeclared")).toMatch(/^error/);
  });
});

describe("a token", () => {
  it("reaches no model, log, table or API in the clear", async () => {
    const hal = await connected("hal");
    expect(await hal.ask(call("mcp__jira__headers"))).toBe("result: Bearer [token]");
    const tables = ["grants", "connection_links", "plugin_data", "steps"].map((table) =>
      world.sql(`select * from talaria.${table}`),
    );
    const seen = JSON.stringify([
      await Promise.all(tables),
      world.logs,
      model.requests,
      await api("GET", "/connections"),
    ]);
    expect(oauth.tokens.filter((token) => seen.includes(token))).toEqual([]);
  });

  it("is refreshed once, however many turns need it", async () => {
    const ivy = await connected("ivy");
    const [held, before] = [gate(), oauth.refreshes];
    skew += 3_600_000;
    oauth.intercept = (path) => (path === "/token" ? held.opened : undefined);
    for (const group of ["oc_r1", "oc_r2", "oc_r3"]) await ivy.ask(WHOAMI, /own account/, group);
    held.open();
    for (let count = 0; count < 3; count++) await ivy.next(/^result: private-to-ivy/);
    expect(oauth.refreshes - before).toBe(1);
  });

  it("outlasts an outage of the provider, and a change of the operator's key", async () => {
    const jon = await connected("jon");
    skew += 3_600_000;
    oauth.intercept = (path) => (path === "/token" ? 503 : undefined);
    expect(await jon.ask(WHOAMI)).toContain("Try again later");
    oauth.intercept = undefined;
    Object.assign(world.settings.server, { secret_key: `${SECRET_KEY}-2`, old_secret_keys: [SECRET_KEY] });
    await world.restart();
    expect(await jon.ask(WHOAMI)).toContain("private-to-jon");
  });

  it("leads to a new link once revoked, and the confirmed change then runs once", async () => {
    const kim = await connected("kim");
    await kim.write(call("mcp__jira__note", { text: "once" }));
    const card = await kim.next(/Please confirm/);
    oauth.revoke("kim");
    await kim.click(card, "Confirm");
    const { text } = await kim.next(/has lapsed/);
    expect(await listed(kim.person)).toMatchObject([{ lapsed: true }]);
    expect(await kim.ask((await signIn(text, "kim")).line)).toContain("private-to-kim");
    expect(oauth.calls.filter(({ input }) => input.text === "once")).toHaveLength(1);
  });

  it("is asked for at most twice by one call", async () => {
    const tom = await connected("tom", "crm");
    oauth.intercept = (path) => (path === "/api/deals" ? 401 : undefined);
    const first = await tom.ask(call("api__crm__listDeals"), /http/);
    const second = await tom.ask((await signIn(first, "tom")).line, /http/);
    expect(await tom.ask((await signIn(second, "tom")).line)).toContain("still refuses");
  });

  it("gains a scope on demand, and both grants end together", async () => {
    const lea = await connected("lea");
    await lea.write(call("mcp__jira__purge"));
    await lea.click(await lea.next(/Please confirm/), "Confirm");
    expect(
      await lea.ask((await signIn((await lea.next(/more of your permissions/)).text, "lea")).line),
    ).toContain("private-to-lea");
    expect(await listed(lea.person)).toMatchObject([{ scopes: ["read", "admin"] }]);
    await lea.ask("/disconnect jira", /Disconnected/);
    await until(() => oauth.live("lea").length === 0);
    expect(await lea.ask("/disconnect jira", /jira/)).toContain("was not connected");
  });

  it.each([
    ["an admin", async (person) => api("DELETE", `/connections/${(await listed(person))[0].id}`)],
    ["deactivation", (person) => api("POST", `/people/${person}/deactivate`)],
    ["erasure", (person) => api("DELETE", `/people/${person}`)],
  ])("ends at the provider by %s, though the provider is down at first", async (how, end) => {
    const { name, person } = await connected(how.replace(" ", ""));
    let tries = 0;
    oauth.intercept = (path) => (path === "/revoke" && how === "erasure" && tries++ === 0 ? 503 : undefined);
    expect((await end(person)).status).toBe(200);
    expect(await listed(person)).toEqual([]);
    await until(() => oauth.live(name).length === 0);
  });

  it("serves its owner's schedule, which tells them when it has lapsed", async () => {
    const max = await connected("max");
    model.script = ({ text, results }) =>
      text.includes("my tickets") && !text.startsWith("call")
        ? results.length
          ? `result: ${results[0]!.text}`
          : { calls: [{ name: "mcp__jira__whoami" }] }
        : undefined;
    await max.ask(call("schedule", { action: "create", prompt: "my tickets", cron: "0 * * * *" }));
    skew += 3_600_000;
    await max.next(/^result: private-to-max/);
    oauth.revoke("max");
    skew += 3_600_000;
    await max.next(/has lapsed/);
    await api("POST", `/people/${max.person}/deactivate`);
  });

  it("is not sent to a server that takes its name later", async () => {
    const ned = await connected("ned");
    const [server] = world.settings.tenants.acme.agents.main.mcp_servers;
    server.url += "?v=2";
    await world.reload();
    expect(await ned.ask(WHOAMI, /./)).toContain("Connect your own");
    server.url = `${oauth.url}/mcp`;
    await world.reload();
  });
});

describe("personal work in a group", () => {
  it("moves to the DM with its context, and comes back only by Share", async () => {
    const [oli, pam] = [await connected("oli"), personIn(world, "pam")];
    const group = "oc_desk";
    await pam.ask("the launch is on Friday", /echo/, group);
    expect(await oli.ask(WHOAMI, /own account/, group)).toBe(
      "This needs your own account, so I will carry on in our direct messages.",
    );
    await oli.next(/^result: private-to-oli/);
    const offer = await oli.next(/\/share/);
    expect(model.requests.at(-1)!.raw).toContain("the launch is on Friday");
    expect(model.requests.at(-1)!.system).toContain("You staff the desk.");

    const groupKnows = async () => {
      await pam.ask("what now?", /echo/, group);
      const searched = await pam.ask(
        call("session_search", { query: "private-to-oli" }),
        /^(result|error)/,
        group,
      );
      return [
        model.requests
          .findLast(({ text }) => text === "what now?")!
          .raw.replace(/query.{0,6}private-to-oli/g, ""),
        searched,
      ].some((text) => text.includes("result: private-to-oli"));
    };
    expect(await groupKnows()).toBe(false);
    expect(model.requests.at(-1)!.raw).not.toContain("For the account of oli");
    expect(await pam.ask(/\/share \w+/.exec(offer.text)![0], /share/)).toContain("nothing to share");

    await oli.ask("make it shorter", /echo/);
    expect(model.requests.at(-1)!.raw).toContain("result: private-to-oli");
    await oli.click(offer, "Share");
    expect((await oli.next(/Shared by/, group)).text).toContain("result: private-to-oli");
    expect(JSON.stringify(await oli.click(offer, "Share"))).toContain("shared already");
    expect(await groupKnows()).toBe(true);
  });

  it.each([undefined, "oc_stopping"])("is ended by /stop in %s", async (where) => {
    const sam = await connected(`sam${where ? 1 : 2}`);
    await sam.write(call("mcp__jira__note", { text: "stopped" }), "oc_stopping");
    const card = await sam.next(/Please confirm/);
    await sam.ask("/stop", /^Stopped/, where);
    expect(JSON.stringify(await sam.click(card, "Confirm"))).toContain("Nothing is waiting");
  });

  it("works from a Zulip topic too", async () => {
    const { zulip } = world;
    const bot = world.settings.tenants.acme.channels.chat;
    const posted = (pattern: RegExp) =>
      until(() => zulip.sentBy(bot).find(({ content }) => pattern.test(content)));
    await until(() => zulip.listening(bot));
    zulip.say(bot, { stream: 7, mention: true, text: call("mcp__jira__note", { text: "zulip" }) });
    zulip.say(bot, { text: (await signIn((await posted(/Connect your own/)).content, "zoe")).line });
    await posted(/Please confirm/);
    zulip.say(bot, { text: "/approve" });
    const [share] = /\/share \w+/.exec((await posted(/\/share/)).content)!;
    const inStream = () => zulip.sentBy(bot).flatMap(({ stream_id, content }) => (stream_id ? content : []));
    expect(inStream()).toEqual([expect.stringContaining("direct messages")]);
    zulip.say(bot, { text: share });
    await posted(/Shared by/);
    expect(inStream()[1]).toContain("private-to-zoe");
  });

  it("loses what an erased colleague had said", async () => {
    const [quin, rob] = [personIn(world, "quin"), personIn(world, "rob")];
    await rob.ask("my salary is 12345", /echo/, "oc_erasing");
    await quin.write(WHOAMI, "oc_erasing");
    const { text } = await quin.next(/Connect your own/);
    expect(model.requests.at(-1)!.raw).toContain("12345");
    await world.idle();
    expect((await api("DELETE", `/people/${rob.person}`)).status).toBe(200);
    expect(await quin.ask((await signIn(text, "quin")).line)).toContain("private-to-quin");
    expect(model.requests.at(-1)!.raw).not.toContain("salary");
    expect(JSON.stringify(await world.sql("select * from talaria.plugin_data"))).not.toContain("salary");
  });
});
