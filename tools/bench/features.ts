// Times each feature through the interface that its users call, at a usual size and at ten times that.
// `first` is the first call at the usual size. `CPU` counts the server, its parsers and the databases, and `stall` is
// the longest that the server's event loop stood still at ten times the size. Rows of the console show what the others stored.
// Usage: npm run bench:features -- [WORD...], where a word picks the rows that hold it.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import pLimit from "p-limit";
import { docxOf } from "../../src/documents/write-docx.ts";
import { rowsOfCsv, xlsxOf } from "../../src/documents/write-xlsx.ts";
import { typed } from "../../test/stand-ins/feishu-events.ts";
import { linkIn } from "../../test/support/personal.ts";
import { hiddenField } from "../../test/support/visitor.ts";
import { cpuMs } from "./drive.ts";
import { csv, html, markdown, pdf, prose, times, words } from "./features-inputs.ts";
import { type Call, startFeatures, type Team, until } from "./features-rig.ts";

/** Prepares an input of size `n`, and returns the work to time. */
type Case = (team: Team, n: number) => Work | Promise<Work>;
type Work = () => Promise<unknown>;
type Maker = (n: number) => string | Uint8Array | Promise<Uint8Array>;

const each = <T>(n: number, work: (index: number) => Promise<T>) => pLimit(8).map(times(n, Number), work);
const xlsx: Maker = (n) => xlsxOf(rowsOfCsv(csv(n)));
const docx: Maker = (n) => docxOf(markdown(n));

/** Does `fill` once for each team, however often its case runs. */
function withStore(fill: (team: Team, n: number) => Promise<unknown>, then: Case): Case {
  const filled = new Set<Team>();
  return async (team, n) => {
    if (!filled.has(team)) await fill(team, n);
    filled.add(team);
    return then(team, n);
  };
}

const calls =
  (make: (n: number, team: Team) => Call[], chat?: string): Case =>
  (team, n) => {
    const message = { user: team.person(), text: team.plan(...make(n, team)) };
    const group = chat ? { chat: chat + team.scale, group: true, mention: true } : {};
    return () => team.say({ ...message, ...group });
  };

const attach =
  (file_name: string, make: Maker, ...then: Call[]): Case =>
  async (team, n) => {
    const content = { text: team.plan(...then), files: [{ file_key: "key", file_name }] };
    const message = {
      user: team.person(),
      files: { key: Buffer.from(await make(n)) },
      ...typed("text", content),
    };
    return () => team.say(message);
  };

const TOTALS = "select Region, sum(Amount) from t group by 1";
const query = (file: string, more = {}): Call => [
  "query_table",
  { file_path: `uploads/${file}`, sql: TOTALS, ...more },
];

/** Times a call in the conversation that has just had `first`. */
const again =
  (first: Case, call: Call): Case =>
  async (team, n) => {
    const user = team.person();
    await (await first({ ...team, person: () => user }, n))();
    return () => team.say({ user, text: team.plan(call) });
  };
const onTable = (call: Call) => again(attach("a.csv", csv, query("a.csv")), call);

async function connect(team: Team, user: string) {
  team.feishu.office.people.set(user, { name: user });
  const link = /http\S+/.exec(await team.say({ user, text: "/connect lark" }, /http/))![0];
  team.feishu.signIn.answer(link, user);
  await until(() => team.feishu.in(`oc_dm_${user}`).length > 1);
}
const owner = (team: Team) => `ou_owner${team.scale}`;
const connected = new Set<Team>();

async function confirmed(team: Team, user: string, text: string) {
  const [approval] = /\/approve \w+/.exec(await team.say({ user, text }, /\/approve/))!;
  await team.say({ user, text: approval });
}

/** A call with the asker's own account, confirmed if it changes something. */
const office =
  (make: (n: number, team: Team) => Call, changes = false): Case =>
  async (team, n) => {
    const user = owner(team);
    if (!connected.has(team)) await connect(team, user);
    connected.add(team);
    await team.say({ user, text: "/new" }, /./);
    const text = team.plan(make(n, team));
    if (!changes) return () => team.say({ user, text });
    return () => confirmed(team, user, text);
  };

const askHuman = (team: Team) =>
  team.say(
    { user: team.person(), text: team.plan(["ask_human", { question: prose() }]) },
    /\/answer/,
    `oc_duty${team.scale}`,
  );

const dmKey = (user: string) => `agent:main:feishu:lark:dm:oc_dm_${user}`;
const addNotes = (team: Team, n: number, user: string) =>
  each(n, () => team.http("POST", "/api/v1/memories", { session_key: dmKey(user), content: words(12) }));

const upload =
  (name: string, make: Maker): Case =>
  async (team, n) => {
    const bytes = Buffer.from(await make(n));
    return async () => {
      await team.http("PUT", `/api/v1/documents/${team.person()}${name}`, bytes);
      await until(async () => !(await team.http("GET", "/api/v1/documents?status=pending")).items.length, 20);
    };
  };

async function indexed(team: Team, source: object, name: string, count: number) {
  await team.addSource(source);
  const sources = async () => (await team.http("GET", "/api/v1/documents?agent=site&limit=1")).sources;
  await until(
    async () => (await sources()).some((one) => one.source.endsWith(name) && one.indexed >= count),
    100,
  );
}

const completion = (team: Team, messages: object[], stream = false) =>
  team.http("POST", "/v1/chat/completions", { model: "main", user: team.person(), messages, stream });

const PAGES =
  "/ /conversations /conversations?q=ba+ce /pending /memory /memory?q=ba+ce /skills /knowledge /knowledge/answers /quality /usage /tools /audit /playground /settings /settings/channels /settings/history /directory?of=person,chat&q=ou_p1".split(
    " ",
  );
const page =
  (path: string): Case =>
  (team) =>
  () =>
    team.page(path);

const CASES: [label: string, usual: number, Case][] = [
  // It comes first, so that no other conversation is folded with it.
  [
    "Job: fold a conversation, turns",
    20,
    async (team, n) => {
      const user = `ou_long${n}`;
      for (let turn = 0; turn < n; turn++) await team.say({ user, text: times(8, prose).join(" ") });
      const folds = async () => JSON.stringify(await team.http("GET", `/api/v1/usage`));
      return async () => {
        const before = await folds();
        await team.job("folding", 2);
        await until(async () => (await folds()) !== before, 10);
      };
    },
  ],
  ["Chat: read a PDF, pages", 20, attach("a.pdf", pdf)],
  [
    "Chat: read on in that PDF, pages",
    20,
    again(attach("a.pdf", pdf), ["read_file", { file_path: "uploads/a.pdf", offset: 20 }]),
  ],
  ["Chat: read a DOCX, sections", 100, attach("a.docx", docx)],
  ["Chat: read HTML, sections", 100, attach("a.html", html)],
  ["Chat: attach and total a CSV, rows", 10_000, attach("a.csv", csv, query("a.csv"))],
  ["Chat: attach and total an XLSX, rows", 10_000, attach("a.xlsx", xlsx, query("a.xlsx"))],
  ["Chat: a second query, rows", 10_000, onTable(query("a.csv"))],
  [
    "Chat: save a query as XLSX, rows",
    5000,
    onTable(query("a.csv", { sql: "select * from t", save_as: "b.xlsx" })),
  ],
  [
    "Chat: draw a chart, rows",
    5000,
    onTable([
      "make_chart",
      {
        ...query("a.csv")[1],
        sql: "select Date, sum(Amount) from t group by 1",
        kind: "line",
        save_as: "a.png",
      },
    ]),
  ],
  [
    "Chat: write a DOCX, sections",
    20,
    calls((n) => [["write_file", { file_path: "a.docx", content: markdown(n) }]]),
  ],
  [
    "Chat: write an XLSX, rows",
    200,
    calls((n) => [["write_file", { file_path: "a.xlsx", content: csv(n) }]]),
  ],
  ["Chat: a plain turn with OpenAPI, operations", 100, calls(() => [], "oc_api")],
  [
    "Chat: find and call an OpenAPI tool, operations",
    100,
    calls(
      () => [
        ["find_tools", { query: words(3) }],
        ["api__crm__op2", {}],
      ],
      "oc_api",
    ),
  ],
  ["Chat: call an MCP tool, tools", 20, calls(() => [["mcp__jira__tool1", { field1: prose() }]], "oc_mcp")],
  [
    "Chat: find a free time, people",
    5,
    office((n, { feishu }) => {
      const attendees = times(n, (index) => `ou_guest${index}`);
      for (const id of attendees) feishu.office.people.set(id, { name: id });
      return ["calendar", { action: "free", start: "2030-03-04", end: "2030-03-09", attendees }];
    }),
  ],
  [
    "Chat: list a calendar, events",
    30,
    office((n, team) => {
      const at = (hours: number) => ({ timestamp: String(Date.UTC(2031, 2, 2, hours) / 1000) });
      const attendees = [{ user_id: owner(team) }];
      team.feishu.office.events = times(n, (h) => ({
        event_id: `e${h}`,
        summary: words(4),
        start_time: at(h),
        end_time: at(h + 1),
        attendees,
      }));
      return ["calendar", { action: "list", start: "2031-03-01", end: "2031-03-31" }];
    }),
  ],
  [
    "Chat: confirm and write a Feishu document, sections",
    20,
    office((n) => ["write_document", { title: "Notes", markdown: markdown(n) }], true),
  ],
  [
    "Chat: confirm and add to a Base, records",
    5,
    office((n, team) => {
      team.feishu.office.bases.set("bas1", {
        name: "Deals",
        editors: [owner(team)],
        fields: { Deal: 1, Total: 2, Closes: 5 },
        records: [],
      });
      const records = times(n, (Total) => ({ fields: { Deal: words(3), Total, Closes: "2030-03-05" } }));
      return ["base_records", { action: "add", base: "https://acme.feishu.cn/base/bas1", records }];
    }, true),
  ],
  [
    "Chat: ask a human and answer, open questions",
    20,
    withStore(
      (team, n) =>
        each(n, () =>
          team.say({ user: team.person(), text: team.plan(["ask_human", { question: prose() }]) }),
        ),
      (team) => async () => {
        const text = `${/\/answer \w+/.exec(await askHuman(team))![0]} ${prose()}`;
        await team.say(
          { user: "ou_dana", chat: `oc_duty${team.scale}`, group: true, mention: true, text },
          /\/keep/,
        );
      },
    ),
  ],
  [
    "Chat: a background task, steps",
    8,
    (team, n) => {
      const prompt = team.plan(...times(n, (): Call => ["session_search", { query: words(4) }]));
      const text = team.plan(["start_task", { title: "Job", prompt }]);
      return () => team.say({ user: team.person(), text }, new RegExp(`Job\\W+Done ${n}`));
    },
  ],
  [
    "Chat: save a note, notes",
    100,
    withStore(
      (team, n) => addNotes(team, n, `ou_notes${n}`),
      (team, n) => () =>
        team.say({
          user: `ou_notes${n}`,
          text: `${prose()} ${team.plan(["memory", { action: "add", content: words(12) }])}`,
        }),
    ),
  ],
  [
    "Chat: confirm and post elsewhere, words",
    60,
    (team, n) => {
      const user = team.person();
      team.feishu.members.set(`oc_${user}`, { [user]: user });
      return () =>
        confirmed(
          team,
          user,
          team.plan(["send_message", { to: `oc_${user}`, text: times(n / 30, prose).join(" ") }]),
        );
    },
  ],
  [
    "Job: tidy, notes",
    50,
    async (team, n) => {
      await team.job("memory: tidying");
      await addNotes(team, n, team.person());
      const calls = times(5, (index) => ({
        name: "supersede",
        input: { note: index + 1, by: 10, reason: "repeat" },
      }));
      team.model.script = ({ results }) => (results.length ? "Done." : { calls });
      return () => team.job("memory: tidying");
    },
  ],
  ["API: index a Markdown document, sections", 100, upload(".md", markdown)],
  [
    "API: add a web site, pages",
    20,
    (team, n) => {
      const site = team.newSite();
      return () => indexed(team, { site }, site, n + 1);
    },
  ],
  [
    "API: add a Feishu wiki, pages",
    20,
    (team, n) => {
      const { workspace } = team.feishu;
      const space = String(7000 + workspace.spaces.size);
      workspace.spaces.set(space, { visibility: "public", members: [] });
      times(n, (page) => workspace.put(`s${space}p${page}`, { space, markdown: markdown(10) }));
      return () => indexed(team, { feishu: "lark", wiki: space }, space, n);
    },
  ],
  [
    "Chat: connect an account by OAuth, people at once",
    5,
    (team, n) => () =>
      Promise.all(
        times(n, async () => {
          const from = { user: team.person(), channel: "desk" } as const;
          const link = linkIn(await team.say({ ...from, text: "/connect desk" }, /http/));
          const { line } = await team.oauth.signIn(link, from.user);
          await team.say({ ...from, text: line }, /connected/i);
        }),
      ),
  ],
  [
    "Zulip: answer a DM each, people at once",
    5,
    (team, n) => () =>
      team.zulip(
        times(n, (index) => ({ user: index + 1, text: prose() })),
        n,
      ),
  ],
  [
    "Zulip: answer in a busy topic, earlier messages",
    20,
    (team, n) => {
      const where = { stream: team.scale, topic: team.person() };
      const earlier = times(n, (index) => ({ ...where, user: (index % 20) + 1, text: prose() }));
      return () => team.zulip([...earlier, { ...where, text: prose(), mention: true }], 1);
    },
  ],
  ["API: index a CSV, rows", 2000, upload(".csv", csv)],
  [
    "Chat: search knowledge, approved answers",
    50,
    withStore(
      (team, n) =>
        each(n, () => team.http("POST", "/api/v1/answers", { question: words(10), answer: prose() })),
      calls(() => [["knowledge_search", { query: words(6) }]]),
    ),
  ],
  [
    "API: /v1, earlier messages",
    40,
    (team, n) => {
      const messages = times(n + 1, (index) => ({
        role: index % 2 ? "assistant" : "user",
        content: prose(),
      }));
      return () => completion(team, messages);
    },
  ],
  [
    "API: /v1 streamed, words",
    300,
    (team, n) => {
      team.model.script = () => ({ text: times(n / 30, prose).join(" "), pace: 0.01 });
      return () => completion(team, [{ role: "user", content: prose() }], true);
    },
  ],
  [
    "API: evaluate settings, cases",
    5,
    withStore(
      (team, n) =>
        each(n, async () =>
          team.http(
            "POST",
            `/api/v1/turns/${(await completion(team, [{ role: "user", content: prose() }])).turn_id}/case`,
            {},
          ),
        ),
      (team) => async () => {
        const { id } = await team.http("POST", "/api/v1/evaluations", { settings: {} });
        const { status, error } = await until(async () => {
          const evaluation = await team.http("GET", `/api/v1/evaluations/${id}`);
          return evaluation.status !== "running" && evaluation;
        }, 100);
        if (status !== "completed") throw new Error(error);
      },
    ),
  ],
  [
    "API: save a shared app's routes, chats",
    200,
    async (team, n) => {
      const { version } = await team.operator("GET", "/shared-channels/shared/routes");
      const routes = times(n / 5, (route) => ({
        tenant: team.name,
        chats: times(5, (chat) => `oc_${version}_${route}_${chat}`),
      }));
      return () => team.operator("PUT", "/shared-channels/shared/routes", { version, routes });
    },
  ],
  [
    "Console: save a prompt, words",
    300,
    async (team, n) => {
      const fields = {
        csrf: hiddenField(await team.page("/settings"), "csrf"),
        version: String((await team.http("GET", "/api/v1/settings")).version),
      };
      return () =>
        team.page("/settings/agents/main", {
          ...fields,
          "set.system_prompt": times(n / 30, prose).join("\n"),
        });
    },
  ],
  [
    "Console: a conversation, turns",
    20,
    async (team, n) => {
      const { items } = await team.http("GET", "/api/v1/conversations?limit=1000");
      const { id } = items.find(({ session_key }) => session_key.endsWith(`ou_long${n}`));
      return () => team.page(`/conversations/${id}`);
    },
  ],
  [
    "Console: a tenant's routes, chats",
    200,
    (team) => () => team.page(`/tenants/${team.name}/routes/shared`),
  ],
  ...PAGES.map((path): [string, number, Case] => [`Console: ${path}`, 1, page(path)]),
  [
    "Console: Quality after the knowledge changes",
    1,
    async (team) => {
      await team.http("POST", "/api/v1/answers", { question: words(10), answer: prose() });
      return () => team.page("/quality");
    },
  ],
  [
    "CLI: eval, cases",
    5,
    (team, n) => {
      const file = join(team.dir, "cases.yaml");
      const cases = times(n, (index) => ({
        name: `case ${index}`,
        turns: [{ say: prose(), expect: { reply: "Done" } }],
      }));
      writeFileSync(file, JSON.stringify({ cases }));
      return () => team.cli("eval", file, "--tenant", team.name, "--agent", "main");
    },
  ],
];

const picked = process.argv.slice(2);
const rig = await startFeatures();
try {
  const [usual, tenfold] = rig.teams as [Team, Team];
  console.log(`${"Milliseconds".padEnd(60)}   size  first  usual    CPU    ×10    CPU  stall`);
  for (const [label, size, prepare] of CASES) {
    if (picked.length && !picked.some((word) => label.includes(word))) continue;
    const time = async (team: Team) => {
      rig.resetModel();
      const work = await prepare(team, size * team.scale);
      await rig.stall();
      const [cpu, began] = [cpuMs(), performance.now()];
      await work();
      return { ms: performance.now() - began, cpu: cpuMs() - cpu, stall: await rig.stall() };
    };
    /** A case runs up to three times in a second, and its middle time counts. */
    const typical = async (team: Team) => {
      const runs = [];
      for (const end = Date.now() + 1000; runs.length < 3 && Date.now() < end; ) runs.push(await time(team));
      return runs.sort((a, b) => a.ms - b.ms)[(runs.length - 1) >> 1]!;
    };
    try {
      const [first, warm, large] = [await time(usual), await typical(usual), await typical(tenfold)];
      const figures = [size, first.ms, warm.ms, warm.cpu, large.ms, large.cpu, large.stall];
      console.log(label.padEnd(60) + figures.map((figure) => figure.toFixed(0).padStart(7)).join(""));
    } catch (error) {
      console.log(`${label} failed: ${error}`);
      process.exitCode = 1;
    }
  }
} finally {
  await rig.close();
}
