// npm run bench:size -- --released MAIN_JS [--data DIR] [--messages N] [migrate] [throughput] [pages] [jobs] [erase] [retention]
// DIR keeps the filled database for the next run. `migrate` makes a new copy of it, which the other parts use.
// With --only TEXT, `pages` opens only the addresses that hold it.

import { mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import postgres from "postgres";
import { visitor } from "../../test/support/visitor.ts";
import { until } from "../../test/support/wait.ts";
import { cpuMs, percentile } from "./drive.ts";
import { startRig } from "./rig.ts";
import { DAYS, fill, fillMigrated, GROUPS, groupKey, nameOf, sentences, TALKER, word } from "./size-fill.ts";

const BUSY = { conversations: 50, turns: 1500 };
const KEY = "made-up-admin-key";
const SAID = sentences();
const PATIENCE_MS = 1_800_000;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    released: { type: "string" },
    only: { type: "string" },
    data: { type: "string" },
    messages: { type: "string", default: "5000000" },
  },
});
if (!values.released) throw new Error("Give --released, the path of the last release's dist/cli/main.js.");
const released = resolve(values.released);
const data = resolve(values.data ?? mkdtempSync(join(tmpdir(), "talaria-size-")));
mkdirSync(data, { recursive: true });

const rig = await startRig(data);
const connect = (name: string) => postgres(`${rig.urls.postgres}/${name}`, { onnotice() {} });
const storageOf = (name: string) => ({
  database_url: `${rig.urls.postgres}/${name}`,
  redis_url: `${rig.urls.redis}/2000`,
});
const [admin, sql] = [connect("postgres"), connect("copy")];
const show = (measure: string, result: string) => console.log(`${measure.padEnd(76)} ${result}`);
const ms = (time: number) => (time < 10_000 ? `${time.toFixed(0)} ms` : `${(time / 1000).toFixed(0)} s`);

async function timed(work: () => Promise<unknown>) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

const postmaster = Number.parseInt(readFileSync(join(data, "pg/postmaster.pid"), "utf8"), 10);
const cpuOf = ({ child }: Server) => cpuMs(postmaster) + cpuMs(child.pid!);

const serve = (settings = {}, program?: string) =>
  rig.talaria({
    storage: storageOf("copy"),
    program,
    tenant: { api_keys: [{ name: "admin", key: KEY, role: "admin" }], ...settings },
  });
type Server = Awaited<ReturnType<typeof serve>>;

async function api({ url }: Server, path: string, method = "GET"): Promise<any> {
  const response = await fetch(`${url}/api/v1${path}`, {
    method,
    headers: { authorization: `Bearer ${KEY}` },
  });
  if (!response.ok) throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
  return path.includes("csv") ? response.text() : response.json();
}

/** A template is a database that was filled to the end. */
async function fillOnce() {
  for (const {
    datname,
  } of await admin`select datname from pg_database where datname ~ '^(test_|filled)' and not datistemplate`)
    await admin`drop database ${admin(datname)}`;
  if ((await admin`select from pg_database where datname = 'filled'`).length) return;
  await admin`create database filled`;
  await (await rig.talaria({ storage: storageOf("filled"), program: released })).stop("SIGTERM");
  const time = await timed(() =>
    fill(storageOf("filled").database_url, Number(values.messages), console.log),
  );
  await admin`alter database filled is_template true`;
  show("Filling", ms(time));
}

/**
 * Runs `work` while the groups get messages that need no answer. Any conversation's longest wait is at most
 * the longest transaction that has locked or written one.
 */
async function whileTalking(server: Server, work: () => Promise<unknown>) {
  const acks: number[] = [];
  let [done, held] = [false, 0];
  const talk = async (lane: number) => {
    for (let n = lane; !done; n += 5) {
      const say = {
        chat: `oc_group${n % GROUPS}`,
        user: "ou_bystander",
        text: SAID[n % SAID.length]!,
        group: true,
      };
      const event = { method: "POST", ...rig.feishu.event(server.apps[0]!, say) };
      const post = async () => {
        const response = await fetch(`${server.url}/hooks/t0/lark`, event);
        if (!response.ok) throw new Error(`The hook answered ${response.status}.`);
        await response.text();
      };
      acks.push(await timed(post));
      await sleep(100);
    }
  };
  const watch = async () => {
    for (const since = new Map<string, number>(); !done; await sleep(25)) {
      for (const { id } of await sql`select distinct virtualtransaction as id from pg_locks
        where relation = 'talaria.conversations'::regclass and mode in ('RowShareLock', 'RowExclusiveLock')
          and granted and virtualtransaction not like '%/0'`) {
        if (!since.has(id)) since.set(id, performance.now());
        held = Math.max(held, performance.now() - since.get(id)!);
      }
    }
  };
  const [time] = await Promise.all([
    timed(work).finally(() => (done = true)),
    watch(),
    ...[0, 1, 2, 3, 4].map(talk),
  ]);
  return `${ms(time)}; slowest of ${acks.length} acks ${ms(Math.max(...acks))}; conversations held ${ms(held)} at most`;
}

/** The daily jobs count as done, except where a part asks for them. */
const skipDailyJobs = () =>
  sql`insert into talaria.jobs select unnest(${["pruning", "memory: forgetting", "skills: crystallising"]}::text[]), now() on conflict (name) do update set started_at = now()`;

/** Starts a server whose daily pruning is due, and times that. The job's last step removes the row that is put here. */
async function pruning(settings = {}) {
  await sql`insert into talaria.erased_turns (tenant, failed, created_at) values ('t0', false, '2000-01-01')`;
  await sql`delete from talaria.jobs where name = 'pruning'`;
  const server = await serve(settings);
  const ended = async () =>
    !(await sql`select from talaria.erased_turns where created_at = '2000-01-01'`).length ||
    sleep(200, false);
  return whileTalking(server, () => until(ended, PATIENCE_MS)).finally(() => server.stop("SIGTERM"));
}

const parts: Record<string, () => Promise<unknown>> = {
  async migrate() {
    await admin`drop database if exists copy with (force)`;
    await admin`create database copy template filled strategy file_copy`;
    await skipDailyJobs();
    const [{ size }] = (await sql`select pg_size_pretty(pg_database_size('copy')) as size`) as any;
    const migrated = await timed(async () => (await serve()).stop("SIGTERM"));
    show(`Migrating ${size}, until the server is ready`, ms(migrated));

    await fillMigrated(sql);
    // The servers that were stopped at once have used up these jobs' turns.
    await sql`delete from talaria.jobs`;
    await skipDailyJobs();
    const server = await serve();
    const caughtUp = () =>
      until(async () => {
        const recent = await sql`select from talaria.job_marks where until > now() - interval '2 days'
          union all (select from talaria.quality_days where start > now() - interval '2 days' limit 1)`;
        return recent.length === 3 || sleep(500, false);
      }, PATIENCE_MS);
    show("The first roll-ups, in the background", await whileTalking(server, caughtUp));
    await server.stop("SIGTERM");
    await sql`vacuum analyze`;
    await sql`checkpoint`;
  },

  async throughput() {
    const servers = [await rig.talaria(), await serve()];
    const rates = servers.map((): number[] => []);
    const costs = [0, 0];
    // They take turns, so that a noisy moment hurts them alike. The first round warms them up.
    for (let round = 0; round < 4; round++)
      for (const [index, server] of servers.entries()) {
        const cpu = cpuOf(server);
        rates[index]!.push((await server.run(BUSY)).perSecond);
        // Lets indexing finish, which would otherwise be charged to the next.
        await sleep(2500);
        if (round > 0) costs[index]! += (cpuOf(server) - cpu) / BUSY.turns / 3;
      }
    const [empty, full] = rates.map((all) => percentile(all.slice(1), 0.5)) as [number, number];
    show(
      "Turns per second, against an empty store's",
      `${full.toFixed(0)} against ${empty.toFixed(0)}; ${Math.round((100 * full) / empty)}%`,
    );
    show(
      "CPU time for each turn, against an empty store's",
      `${costs[1]!.toFixed(1)} against ${costs[0]!.toFixed(1)} ms`,
    );
    await Promise.all(servers.map((server) => server.stop("SIGTERM")));
  },

  async pages() {
    const server = await serve();
    const go = visitor({ authorization: "Bearer made-up-admin-token" });
    await go(`${server.url}/console/login`, { key: KEY });
    const { id, last_seq, turn } = (
      await sql`select id, last_seq, (select id from talaria.turns where conversation_id = c.id order by to_seq desc limit 1) as turn
        from talaria.conversations c where session_key = ${groupKey(1)}`
    )[0]!;
    const [note] = await sql`select id from talaria.memories limit 1`;
    const [month, earlier] = [0, 45].map((days) =>
      new Date(Date.now() - days * 86_400_000).toISOString().slice(0, 7),
    );
    // From a word in every third message down to one in none, then several together, names and ids.
    const searches = [0, 30, 1000, 15_000]
      .map(word)
      .concat(
        "unicorn",
        `${word(1)} ${word(15_000)}`,
        [2, 40, 300, 5000].map(word).join(" "),
        nameOf(77),
        "lark:ou_77",
        "group7",
        "🎉",
      );
    const pages = [
      ...["", "/pending", "/pending?page=5", "/conversations", "/conversations?page=500"],
      ...searches.map((q) => `/conversations?q=${encodeURIComponent(q)}`),
      `/conversations?q=${word(1000)}&page=3`,
      ...[
        `/conversations/${id}`,
        `/conversations/${id}?at=${last_seq >> 1}`,
        `/turns/${turn}`,
        "/playground",
      ],
      ...[
        "/memory",
        "/memory?page=50",
        `/memory?q=${word(30)}`,
        `/memory?q=${nameOf(77)}`,
        "/memory/new",
        `/memory/${note!.id}`,
      ],
      ...["/skills", `/skills?q=${nameOf(77)}`, "/knowledge", "/quality", "/quality?page=50"],
      ...["/usage", `/usage?month=${earlier}`, `/usage/export?month=${month}&by=person`],
      ...["/audit", "/audit?q=unicorn", "/settings"],
    ];
    const lists = [
      ...[
        "/conversations",
        `/conversations?audience=${groupKey(1)}`,
        `/conversations?session_key=${groupKey(1)}`,
      ],
      ...[
        `/conversations/${id}/messages`,
        `/conversations/${id}/messages?cursor=${last_seq >> 1}`,
        `/turns/${turn}`,
      ],
      ...[
        "/outbox",
        "/outbox?status=failed",
        "/outbox?status=pending",
        "/outbox?status=delivered",
        "/audit",
        "/audit?q=unicorn",
      ],
      ...["/feedback", "/feedback?rating=down", `/feedback?turn_id=${turn}`],
      ...[
        "/usage",
        "/usage?by=day",
        "/usage?by=person",
        `/usage?person=${TALKER}`,
        "/usage?from=2000-01-01&format=csv",
      ],
      ...[0, 1000].map((rank) => `/search?audience=${groupKey(1)}&q=${word(rank)}`),
      `/search?audience=${groupKey(1)}&q=${word(30)}&speaker=${nameOf(0)}`,
      ...[
        `/memories?audience=${groupKey(1)}&target=audience`,
        "/skills",
        "/skills/candidates",
        "/schedules",
        "/documents",
        "/cases",
      ],
      ...["/settings/versions", "/health"],
    ];
    const slow: string[] = [];
    const measure = async (name: string, load: () => Promise<unknown>) => {
      if (values.only && !name.includes(values.only)) return;
      const [first, times, cpu] = [await timed(load), [] as number[], cpuOf(server)];
      for (let n = 0; n < 3; n++) times.push(await timed(load));
      const median = percentile(times, 0.5);
      show(
        name.replace(/[\da-f-]{36}/, "ID").replace(groupKey(1), "GROUP"),
        `${ms(median)}; first ${ms(first)}; CPU ${ms((cpuOf(server) - cpu) / 3)}`,
      );
      if (median > 300) slow.push(name);
    };
    const open = async (path: string) => {
      const { status, url } = await go(server.url + path);
      if (status !== 200 || url.includes("/login")) throw new Error(`${path} answered ${status} at ${url}.`);
    };
    for (const path of [...pages.map((page) => `/console/t/t0${page}`), "/metrics"])
      await measure(path, () => open(path));
    for (const path of lists) {
      await measure(`/api/v1${path}`, () => api(server, path));
      const { next } = await api(server, path);
      const second = `${path}${path.includes("?") ? "&" : "?"}cursor=${next}`;
      if (next && !path.includes("cursor")) await measure("  its next page", () => api(server, second));
    }
    show("Over 300 ms", slow.join(" ") || "none");
    await server.stop("SIGTERM");
  },

  async jobs() {
    // A connection reports what it has read when it ends.
    const rowsRead = async () => {
      await sleep(1500);
      const [read] =
        await sql`select (tup_returned + tup_fetched)::float8 as rows from pg_stat_database where datname = 'copy'`;
      return read!.rows;
    };
    const before = await rowsRead();
    const server = await serve();
    await sleep(20_000);
    await server.stop("SIGTERM");
    show("Rows that a server reads in its first 20 idle seconds", String((await rowsRead()) - before));
    show("The first daily pruning, which sums three months of usage", await pruning());
    show("The next daily pruning", await pruning());
  },

  async erase() {
    const server = await serve();
    const [group] = await sql`select id from talaria.conversations where session_key = ${groupKey(2)}`;
    for (const [name, path] of [
      ["a usual person", "/people/lark:ou_20"],
      ["the talker", `/people/${TALKER}`],
      ["a group's conversation", `/conversations/${group!.id}`],
    ]) {
      let messages = "";
      const result = await whileTalking(
        server,
        async () => ({ messages } = await api(server, path!, "DELETE")),
      );
      show(`Erasing ${name}${messages ? `, ${messages} messages` : ""}`, result);
    }
    await server.stop("SIGTERM");
  },

  async retention() {
    const old = async () =>
      (
        await sql`select count(*)::int from talaria.messages where tenant = 't0' and created_at < now() - ${DAYS - 1}::int * interval '1 day'`
      )[0]!.count;
    const due = await old();
    const result = await pruning({ retention_days: DAYS - 1 });
    show(`Retention, of ${due} messages; ${await old()} are left or have aged since`, result);
  },
};

try {
  const unknown = positionals.find((name) => !parts[name]);
  if (unknown)
    throw new Error(`There is no part "${unknown}". The parts are ${Object.keys(parts).join(", ")}.`);
  await fillOnce();
  for (const name of positionals.length ? positionals : Object.keys(parts)) await parts[name]!();
} finally {
  await Promise.all([admin.end(), sql.end()]);
  await rig.close();
  if (!values.data) rmSync(data, { recursive: true });
}
process.exit();
