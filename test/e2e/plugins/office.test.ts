import { afterEach, describe, expect, it } from "vitest";
import { call, linkIn, personIn, SECRET_KEY } from "../../support/personal.ts";
import { until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const world = await startWorld(({ tenant, feishu, agent }) => {
  const team = (name: string, more = {}) =>
    tenant(name, { agents: { main: agent({ office: { channel: "one", tools: ["list_tasks"] } }) }, ...more });
  const routes = ["hr", "finance"].map((name) => ({ tenant: name, chats: [`oc_${name}`], people: ["*"] }));
  const { allow: _, ...one } = feishu.app({ pace: false });
  return {
    server: { secret_key: SECRET_KEY, admin_token: "made-up-admin-token" },
    shared_channels: { one: { ...one, routes, default: "hr" } },
    tenants: {
      acme: tenant("acme", {
        timezone: "Asia/Shanghai",
        agents: { main: agent({ office: { channel: "lark" } }) },
        channels: { lark: feishu.app({ pace: false }) },
      }),
      hr: team("hr"),
      finance: team("finance"),
    },
  };
});
const { feishu, model } = world;
const { office, signIn } = feishu;
office.departments.set("od-1", "Finance");
office.rooms.set("omm_1", "Everest");
office.people
  .set("ou_ann", { name: "Ann Lee" })
  .set("ou_bob", { name: "Bob Wu", job_title: "Analyst", department_ids: ["od-1"], leader_user_id: "ou_ann" })
  .set("ou_li1", { name: "Li Na", department_ids: ["od-1"] })
  .set("ou_li2", { name: "Li Na" });
afterEach(() => {
  office.intercept = undefined;
});

const [ann, bob] = [personIn(world, "ann"), personIn(world, "bob")];
const change = async (tool: string, input: object, who = ann) =>
  who.write(call(tool, input)).then(who.confirm);
const seconds = (time: string) => String(Date.parse(`${time}+08:00`) / 1000);

describe("Feishu's office tools", () => {
  it("say who someone's manager is, once the asker and nobody else has signed in", async () => {
    const first = await ann.ask(call("find_people", { query: "bob" }), /http/);
    signIn.answer(linkIn(first), bob.id);
    await ann.next(/Someone else signed in/);
    await until(() => signIn.live(bob.id).length === 0);
    const second = await ann.ask("/connect lark", /http/);
    await world.idle();
    await world.restart(() => signIn.answer(linkIn(second), ann.id));
    expect((await ann.next(/^result/)).text).toBe(
      "result: Bob Wu (ou_bob); Analyst; department: Finance; manager: Ann Lee (ou_ann)",
    );
  });

  it("drop the work if the person declines, and ask again for a scope that they left out", async () => {
    signIn.answer(linkIn(await bob.ask(call("list_tasks"), /http/)), false);
    expect((await bob.next(/^error/)).text).toContain("has not connected");
    signIn.answer(linkIn(await bob.ask(call("list_tasks"), /http/)), bob.id, ["task:task:read"]);
    signIn.answer(linkIn((await bob.next(/more of your permissions/)).text), bob.id);
    await bob.next(/^result: There are none/);
  });

  it("book a meeting that was asked for in a group, once, in the tenant's zone", async () => {
    let lost = 0;
    office.intercept = (route) => (route.endsWith("/events") && lost++ === 0 ? "lose" : undefined);
    const meeting = {
      action: "create",
      summary: "Budget",
      start: "2030-03-05 14:00",
      minutes: 60,
      attendees: ["Bob Wu"],
      rooms: ["Ever"],
    };
    await ann.ask(call("calendar", meeting), /own account/, "oc_team");
    const { shown, result } = await ann.confirm();
    expect(shown).toMatch(/Budget.*2030-03-05 14:00 – 15:00 Asia\/Shanghai.*Bob Wu.*Everest/s);
    expect(result).toMatch(/Booked.*Invited: Bob Wu.*yet to confirm/);
    expect(office.events).toMatchObject([
      {
        start_time: { timestamp: seconds("2030-03-05T14:00"), timezone: "Asia/Shanghai" },
        attendees: [{ user_id: ann.id }, { user_id: bob.id }, { room_id: "omm_1" }],
      },
    ]);
    expect(feishu.in("oc_team")).toHaveLength(1);
  });

  it("find a free time, and move and cancel only the asker's own event", async () => {
    const event_id = office.events[0].event_id;
    expect(
      await ann.ask(
        call("calendar", { action: "free", start: "2030-03-05", attendees: ["bob"], rooms: ["Ever"] }),
      ),
    ).toMatch(/Ann Lee, Bob Wu\): 2030-03-05 09:00 – 14:00, 2030-03-05 15:00 – 18:00.*room Everest/s);
    expect(await bob.ask(call("calendar", { action: "list", start: "2030-03-05" }))).toContain(
      `Budget; event_id ${event_id}`,
    );
    expect(await bob.ask(call("calendar", { action: "cancel", event_id }))).toContain(
      "Someone else organised",
    );
    const { shown } = await change("calendar", { action: "move", event_id, start: "2030-03-06 09:30" });
    expect(shown).toMatch(/03-05 14:00.*New time: `2030-03-06 09:30 – 10:30/s);
    expect(office.events[0].end_time.timestamp).toBe(seconds("2030-03-06T10:30"));
    expect(
      await ann.ask(
        call("calendar", { action: "create", summary: "x", start: "2030-03-06 10:00", rooms: ["Everest"] }),
      ),
    ).toContain("is taken");
    let lost = 0;
    office.intercept = (route) => (route.startsWith("DELETE") && lost++ === 0 ? "lose" : undefined);
    expect((await change("calendar", { action: "cancel", event_id })).result).toContain("Cancelled");
    expect(
      await bob.ask(call("calendar", { action: "list", start: "2030-03-01", end: "2030-03-31" })),
    ).toContain("no events");
  });

  it.each([
    [{ start: "2030-02-30 10:00" }, "must be a time"],
    [{ start: "2030-03-05" }, "time of day"],
    [{ end: "2030-03-05 09:00" }, "after start"],
    [{ attendees: ["Li Na"] }, "Several people fit Li Na"],
    [{ attendees: ["Zed"] }, "Nobody is named Zed"],
  ])("show no card for a meeting with %j", async (wrong, words) => {
    expect(
      await ann.ask(
        call("calendar", { action: "create", summary: "x", start: "2030-03-05 10:00", ...wrong }),
      ),
    ).toContain(words);
  });

  it("say that the event exists when only its invitations fail", async () => {
    office.intercept = (route) => (route.endsWith("/attendees") ? 99991679 : undefined);
    const { result } = await change("calendar", {
      action: "create",
      summary: "Half",
      start: "2030-04-01 10:00",
      attendees: ["bob"],
    });
    expect(result).toMatch(/^error: Booked "Half".*do not repeat/);
  });

  it("create a task and list it, through a refresh", async () => {
    signIn.expire(ann.id);
    const { shown } = await change("create_task", {
      summary: "Send the deck",
      due: "2030-03-07",
      assignees: [bob.id],
    });
    expect(shown).toMatch(/Send the deck.*Due: `2030-03-07`.*Bob Wu/s);
    expect(office.tasks).toMatchObject([
      { creator: ann.id, due: { timestamp: String(Date.UTC(2030, 2, 7)), is_all_day: true } },
    ]);
    expect(await bob.ask(call("list_tasks"))).toContain("Send the deck; due 2030-03-07");
    expect(signIn.refreshes).toBe(1);
  });

  it("write a group's discussion up as a document, add to it, and find it for its owner alone", async () => {
    await bob.ask("we ship on Friday", /echo/, "oc_talk");
    model.script = ({ text, results, raw }) => {
      if (text !== "write this up") return;
      const markdown = `# Notes\n\n${/we ship on \w+/.exec(raw)}\n\n| a |\n\n![chart](https://acme.example/c.png)`;
      return results.length
        ? `result: ${results[0]!.text}`
        : { calls: [{ name: "write_document", input: { title: "Launch", markdown } }] };
    };
    await ann.write("write this up", "oc_talk");
    const document = linkIn((await ann.confirm()).result);
    expect(office.textOf("doxcn0")).toBe("Notes\nwe ship on Friday\n| a |\nhttps://acme.example/c.png");
    office.wiki.set("wikcn1", { obj_token: "doxcn0", obj_type: "docx" });
    const markdown = Array.from({ length: 1200 }, (_, index) => `line ${index}`).join("\n\n");
    expect(
      (await change("write_document", { document: "https://acme.feishu.cn/wiki/wikcn1", markdown })).shown,
    ).toMatch(/add to the end.*Launch.*more characters/s);
    expect(office.documents.get("doxcn0")!.blocks).toHaveLength(1206);

    office.messages.push({ text: "Launch moved", from: bob.id, readers: [ann.id] });
    expect(await ann.ask(call("search_office", { query: "Launch" }))).toMatch(
      /Launch; https.*from ou_bob; Launch moved/s,
    );
    expect(await bob.ask(call("search_office", { query: "Launch" }))).not.toContain("Launch");
    expect(await bob.ask(call("search_office", { read: document }))).toMatch(/^error.*forbidden/);
  });

  it("add a row to a Base, read it and change it", async () => {
    const fields = { Deal: 1, Total: 2, Closes: 5, Won: 7, Owner: 11, Margin: 20 };
    office.bases.set("bascn1", { name: "Deals", editors: [ann.id], fields, records: [] });
    const base = "https://acme.feishu.cn/base/bascn1?table=tbl1&view=vew1";
    const adding = (cells: object) => ({ action: "add", base, records: [{ fields: cells }] });
    await change(
      "base_records",
      adding({ Deal: "Acme", Total: "1200.5", Closes: "2030-03-05", Won: false, Owner: "Bob Wu" }),
    );
    expect(office.bases.get("bascn1")!.records).toMatchObject([
      {
        fields: {
          Total: 1200.5,
          Closes: Number(seconds("2030-03-05T00:00")) * 1000,
          Won: false,
          Owner: [{ id: bob.id }],
        },
      },
    ]);
    expect(await ann.ask(call("base_records", { action: "read", base, where: { Deal: "Acme" } }))).toMatch(
      /rec0 \| Acme \| 1200.5 \| 2030-03-05/,
    );
    const { shown } = await change("base_records", {
      action: "update",
      base,
      records: [{ record_id: "rec0", fields: { Total: 9 } }],
    });
    expect(shown).toMatch(/Record: `Acme`\s+Total: `1200.5 → 9`/);
    const records = Array(20).fill({ fields: { Owner: "Bob Wu" } });
    office.calls.length = 0;
    await change("base_records", { action: "add", base, records });
    expect(office.calls.filter(({ route }) => route.includes("/search/v1/user"))).toHaveLength(2);
    expect(await ann.ask(call("base_records", adding({ deal: "x" })))).toContain("There is no field deal");
    expect(await ann.ask(call("base_records", adding({ Total: "1,200" })))).toContain("plain number");
    expect(await ann.ask(call("base_records", adding({ Margin: 1 })))).toContain("cannot be written");
    expect(await bob.ask(call("base_records", adding({ Deal: "x" })))).toContain("Permission denied");
  });

  it("send a new link for a revoked token, and end with /disconnect", async () => {
    signIn.revoke(bob.id);
    signIn.answer(linkIn(await bob.ask(call("list_tasks"), /has lapsed/)), bob.id);
    await bob.next(/^result/);
    await bob.ask("/disconnect lark", /Disconnected/);
    await until(() => signIn.live(bob.id).length === 0);
  });
});

it("connects a shared app once, and each team uses it only with the person's consent", async () => {
  const cy = personIn(world, "cy", "_shared/one", world.settings.shared_channels.one);
  signIn.answer(linkIn(await cy.ask(call("list_tasks"), /http/)), cy.id);
  await cy.next(/^result/m);
  const used = office.calls.length;
  await cy.write(call("list_tasks"), "oc_finance");
  const consent = await cy.next(/May the team `finance`/);
  expect(office.calls).toHaveLength(used);
  await cy.click(consent, "Allow");
  await cy.next(/^result/m);
  expect(signIn.grants.filter(({ user }) => user === cy.id)).toHaveLength(1);

  await cy.ask("/disconnect one", /Disconnected/);
  await world.runJob("connections: following up");
  signIn.expire(cy.id);
  await cy.write(call("list_tasks"), "oc_finance");
  await cy.next(/^result/m);
  expect(await cy.ask(call("list_tasks"), /team/)).toContain("May the team `hr`");
  expect((await world.api("DELETE", "/people/one:ou_cy", undefined, "finance-admin-key")).status).toBe(200);
  await world.api("POST", "/people/one:ou_cy/deactivate", undefined, "hr-admin-key");
  await until(() => signIn.live(cy.id).length === 0);
});

it("revokes the tokens of a tenant that has left the file, once it is deleted", async () => {
  expect(signIn.live(ann.id)).toHaveLength(1);
  delete world.settings.tenants.acme;
  await world.reload();
  const headers = { authorization: "Bearer made-up-admin-token" };
  await world.request("/admin/v1/tenants/acme", { method: "DELETE", headers });
  await world.runJob("connections: sweeping");
  await until(() => signIn.live(ann.id).length === 0);
});
