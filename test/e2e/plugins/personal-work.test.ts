// Work with a person's own account can be finished in their DM, stays there, and ends with its tenant.
import { describe, expect, it } from "vitest";
import { call, linkIn, personIn, SECRET_KEY } from "../../support/personal.ts";
import { lenient, propose } from "../../support/skills.ts";
import { until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const TOKEN = "made-up-admin-token";
const world = await startWorld(({ tenant, feishu, agent }) => {
  const office = { channel: "lark" };
  const routes = [{ tenant: "hr", chats: ["oc_hr"], people: ["*"] }];
  const main = agent({
    office,
    memory: { thread_scoped: false, profile: "everywhere", review_every: 0 },
    approval: { tools: ["search_office"], notify: { channel: "lark", chat: "oc_approvers" } },
    handoff: { channel: "lark", chat: "oc_humans" },
  });
  const reviewed = agent({ office, memory: { thread_scoped: false, review_every: 1 } });
  return {
    server: { secret_key: SECRET_KEY, admin_token: TOKEN },
    shared_channels: { one: { ...feishu.app({ pace: false, allow: ["oc_hr"] }), routes } },
    templates: {
      team: { agents: { main: agent({ office }) }, channels: { lark: feishu.app({ pace: false }) } },
    },
    tenants: {
      acme: tenant("acme", {
        agents: { main },
        channels: { lark: feishu.app({ pace: false, admins: ["ou_boss"] }) },
      }),
      club: tenant("club", {
        agents: { main: agent({ office }) },
        channels: { lark: feishu.app({ pace: false, allow: ["oc_club"] }) },
      }),
      lab: tenant("lab", { agents: { main: reviewed }, channels: { lark: feishu.app({ pace: false }) } }),
      hr: tenant("hr", { agents: { main: agent({ office: { channel: "one" } }) } }),
    },
  };
});
const { feishu, model, settings } = world;
const memberOf = (team: string, name: string) =>
  personIn(world, name, `${team}/lark`, settings.tenants[team].channels.lark);
async function signedIn(person: ReturnType<typeof personIn>) {
  feishu.signIn.answer(linkIn(await person.ask(call("list_tasks"), /http/)), person.id);
  await person.next(/^result/);
  return person;
}
async function shownTo(person: ReturnType<typeof personIn>, group?: string) {
  await person.ask("what is known of the code word?", /echo/, group);
  return model.requests.findLast(({ raw }) => raw.includes("what is known"))!.raw;
}

describe("someone who is admitted only through a group", () => {
  it.each([
    ["oc_club", memberOf("club", "gil")],
    ["oc_hr", personIn(world, "hal", "_shared/one", settings.shared_channels.one)],
  ])("confirms and shares what moved from %s to their DM", async (group, person) => {
    feishu.office.people.set(person.id, { name: person.name });
    await person.ask(call("create_task", { summary: `For ${group}` }), /own account/, group);
    feishu.signIn.answer(linkIn((await person.next(/http/)).text), person.id);
    await person.click(await person.next(/Please confirm/), "Confirm");
    await person.next(/^result/m);
    await person.write(/\/share \w+/.exec((await person.next(/\/share/)).text)![0]);
    expect((await person.next(/Shared by/, group)).text).toContain(`For ${group}`);
  });

  it("manages their account there, but cannot chat, and a stranger can do neither", async () => {
    const gil = memberOf("club", "gil");
    expect(await gil.ask("/connect", /./)).toContain("`lark`: connected");
    expect(await gil.ask("/disconnect lark", /./)).toContain("Disconnected");
    expect(await gil.ask("hello", /./)).toContain("/approve");
    expect(await memberOf("club", "sam").ask("/connect", /./)).toContain("/approve");
  });
});

describe("a DM in which a token has been used", () => {
  const [ann, bob] = [memberOf("acme", "ann"), memberOf("acme", "bob")];
  const note = (target: string, content: string) => call("memory", { action: "add", target, content });

  it("keeps its notes, even once the account is disconnected", async () => {
    await ann.ask(note("memory", "The code word was open-one"));
    await signedIn(ann);
    await ann.ask("/disconnect lark", /Disconnected/);
    await ann.ask(note("memory", "The code word is secret-one"));
    await ann.ask(note("user", "Her code word is secret-two"));
    const replacing = { action: "replace", old_text: "open-one", content: "The code word is secret-three" };
    expect(await ann.ask(call("memory", replacing))).toContain("Other chats read that entry");
    for (const shown of [await shownTo(ann, "oc_team"), await shownTo(bob)]) {
      expect(shown).toContain("open-one");
      expect(shown).not.toContain("secret-");
    }
    expect(await ann.ask("/memory", /code word/)).toMatch(/secret-one.*secret-two|secret-two.*secret-one/s);
  });

  it("keeps its skills, until its person shares one", async () => {
    model.script = lenient();
    await ann.ask(propose("deals"));
    const path = `/skills/deals?audience=agent:main:feishu:lark:dm:${ann.chat}`;
    const { status, body } = await world.api("PATCH", path, { shared: true });
    expect([status, body.error?.message]).toEqual([409, expect.stringContaining("only they can share")]);
    await ann.ask("/skills share deals", /can now read and use/, "oc_team");
  });

  it("keeps notes of work that moved there before its person had ever written in it", async () => {
    const fay = memberOf("acme", "fay");
    await fay.ask(call("list_tasks"), /own account/, "oc_fay");
    feishu.signIn.answer(linkIn((await fay.next(/http/)).text), fay.id);
    await fay.next(/\/share/);
    await fay.ask(note("memory", "The code word is secret-six"));
    expect(await shownTo(bob, "oc_later")).not.toContain("secret-six");
  });

  it("keeps what the background review learns", async () => {
    const lee = await signedIn(memberOf("lab", "lee"));
    const input = { action: "add", content: "The code word is secret-four" };
    model.script = ({ tools, raw, results }) => {
      if (!tools.includes("search_notes") || !raw.includes("review this")) return;
      return results.length ? "done" : { calls: [{ name: "memory", input }] };
    };
    await lee.ask("review this", /echo/);
    await until(async () => {
      await world.runJob("memory: reviewing");
      return (await lee.ask("/memory", /./)).includes("secret-four");
    });
    expect(await shownTo(lee, "oc_lab")).not.toContain("secret-four");
  });

  it.each([
    ["oc_approvers", "search_office", "query"],
    ["oc_humans", "ask_human", "question"],
  ])("shows %s a call only once its person has agreed", async (chat, tool, key) => {
    const eve = await signedIn(memberOf("acme", key));
    await eve.write(call(tool, { [key]: "secret-five" }));
    await eve.click(await eve.next(/Please confirm.*secret-five/s), "Cancel");
    await eve.next(/withdrew this call/);
    expect(feishu.in(chat)).toEqual([]);
    await eve.write(call(tool, { [key]: "open-two" }));
    await eve.click(await eve.next(/Please confirm.*open-two/s), "Confirm");
    expect((await eve.next(/open-two/, chat)).text).not.toContain("secret-five");
  });
});

it("revokes a tenant's tokens when it is deleted", async () => {
  const headers = { authorization: `Bearer ${TOKEN}` };
  const body = JSON.stringify({ name: "gone", template: "team" });
  expect((await world.request("/admin/v1/tenants", { method: "POST", headers, body })).status).toBe(201);
  const dee = await signedIn(personIn(world, "dee", "gone/lark", settings.templates.team.channels.lark));
  expect(feishu.signIn.live(dee.id)).toHaveLength(1);
  expect((await world.request("/admin/v1/tenants/gone", { method: "DELETE", headers })).status).toBeLessThan(
    300,
  );
  expect(feishu.signIn.live(dee.id)).toEqual([]);
});
