// npm run bench -- [throughput] [gateway] [defaults] [calls] [flight] [live] [scale] [start] [embedded] [space]. It reads memory from /proc, so it needs Linux.
// With --against MAIN_JS, the throughput, gateway, defaults, calls, start and embedded parts also run that build of Talaria, side by side.

import { cpus } from "node:os";
import { join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import postgres from "postgres";
import { until } from "../../test/support/wait.ts";
import { type Load, percentile } from "./drive.ts";
import { startRig } from "./rig.ts";

const ROUNDS = 3;
const BUSY = { conversations: 50, turns: 2000 };
const SINGLE = { conversations: 1, turns: 200 };
const IN_FLIGHT = 5000;
const RAMP_MS = 30_000;
const STARTS = 5;
/** V8 takes up to half a minute to give back what starting used. */
const IDLE_MS = 45_000;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { against: { type: "string" } },
});
const builds = [
  { label: "", program: undefined },
  ...(values.against ? [{ label: " (other build)", program: values.against }] : []),
];
const rig = await startRig();
const show = (measure: string, result: string) => console.log(`${measure.padEnd(60)}${result}`);
const percent = (share: number) => `${Math.round(share * 100)}%`;

/** Warms each up, then lets them take turns, so that a noisy moment hurts them alike. Returns medians. */
async function compare(
  load: Load,
  field: "perSecond" | "p50",
  ...contenders: { run(load: Load): Promise<any> }[]
) {
  const results = contenders.map((): number[] => []);
  for (let round = 0; round <= ROUNDS; round++) {
    for (const [index, contender] of contenders.entries()) {
      const value = (await contender.run(load))[field];
      if (round > 0) results[index]!.push(value);
      // Lets indexing finish, which would otherwise be charged to the next.
      await sleep(1500);
    }
  }
  return results.map((values) => percentile(values, 0.5)) as [number, number, number];
}

const indexed = (sql: postgres.Sql) =>
  until(
    async () =>
      (await sql`select from talaria.messages where not indexed limit 1`).length === 0 || sleep(1000, false),
    900_000,
  );

/** Copies every conversation `copies` times, with all of its rows, and waits for the new messages to be indexed. */
async function multiply(url: string, copies: number) {
  const sql = postgres(url, { max: 1 });
  const anew = (column: string) => `'${column}', md5(t.${column}::text || k)::uuid`;
  const suffixed = (column: string) => `'${column}', t.${column} || k`;
  // Without `k`, PostgreSQL would work it out once for all copies.
  const renumbered = (table: string, column: string) =>
    `'${column}', nextval(pg_get_serial_sequence('talaria.${table}', '${column}')) + 0 * k`;
  const changes = {
    conversations: [anew("id"), suffixed("session_key"), suffixed("audience")],
    messages: [anew("id"), anew("conversation_id"), suffixed("source_id"), "'indexed', false"],
    turns: [anew("id"), anew("conversation_id")],
    steps: [renumbered("steps", "id"), anew("conversation_id"), anew("turn_id")],
    outbox: [
      anew("id"),
      anew("conversation_id"),
      anew("turn_id"),
      renumbered("outbox", "position"),
      suffixed("receipt"),
    ],
    usage: [renumbered("usage", "id")],
  };
  for (const [table, fields] of Object.entries(changes)) {
    await sql.unsafe(`insert into talaria.${table} select copy.* from talaria.${table} t, generate_series(1, ${copies}) k,
      json_populate_record(t, json_build_object(${fields.join()})) copy`);
  }
  await indexed(sql);
  await sql`vacuum analyze`;
  await sql`checkpoint`;
  await sql.end();
}

async function countMessages(url: string): Promise<number> {
  const sql = postgres(url, { max: 1 });
  const [row] = await sql`select count(*)::int from talaria.messages`;
  await sql.end();
  return row!.count;
}

/** A worker starts too few turns in 2 s to have them all open, so the model holds its first answers until it has. */
async function inFlight(label: string, live: boolean) {
  const talaria = await rig.talaria({ concurrency: IN_FLIGHT, live, separateGateway: true });
  await talaria.run({ conversations: 50, turns: 500 });
  talaria.acks.length = 0;
  Object.assign(rig.model, { delayMs: 2000, mostOpen: 0, holdUntil: IN_FLIGHT });
  const turns = 3 * IN_FLIGHT;
  // This process also plays the model and Feishu, and its own stalls count in the acks.
  const stalls = monitorEventLoopDelay();
  stalls.enable();
  const { answered, perSecond } = await talaria.run({ conversations: IN_FLIGHT, turns, rampMs: RAMP_MS });
  const [p99, slowest] = [0.99, 1].map((share) => percentile(talaria.acks, share).toFixed(0));
  stalls.disable();
  const peak = talaria.megabytes("VmHWM").toFixed(0);
  show(
    `${rig.model.mostOpen} turns in flight, ${label}`,
    `${answered} of ${turns} answered, ${perSecond.toFixed(0)} a second; worker's peak ${peak} MB; ack p99 ${p99} ms, slowest ${slowest} ms; the client's longest stall ${(stalls.max / 1e6).toFixed(0)} ms`,
  );
  Object.assign(rig.model, { delayMs: 0, holdUntil: 0 });
  await talaria.stop();
}

async function throughput(separateGateway: boolean) {
  const form = separateGateway ? ", gateway" : "";
  const bare = await rig.bare();
  const servers = [];
  for (const { label, program } of builds) {
    const talaria = await rig.talaria({ program, separateGateway });
    await talaria.exchange("oc_hi", "hi");
    show(`Model request for "hi"${label}`, `${rig.model.lastBytes} bytes`);
    servers.push(talaria);
  }
  const [floor, ...rates] = await compare(BUSY, "perSecond", bare, ...servers);
  const [fastest, ...latencies] = await compare(SINGLE, "p50", bare, ...servers);
  for (const [index, { label }] of builds.entries()) {
    const [ours, latency] = [rates[index]!, latencies[index]!];
    show(
      `Turns per second, 50 conversations${form}${label}`,
      `${ours.toFixed(0)}; bare ${floor.toFixed(0)}; ${percent(ours / floor)}`,
    );
    show(
      `Message to reply, one at a time, p50${form}${label}`,
      `${latency.toFixed(1)} ms; bare ${fastest.toFixed(1)} ms; ${(latency / fastest).toFixed(2)} times`,
    );
  }
  await Promise.all([bare, ...servers].map((server) => server.stop()));
}

/** Counts the calls that answers cost with the default settings, once the people and the bot have been looked up. */
async function countCalls({ label, program }: (typeof builds)[number]) {
  const talaria = await rig.talaria({ program, live: true, paced: true, concurrency: 300 });
  const cases = [
    ["an instant answer", 1, 0],
    ["an answer that streams for 20 s", 1, 20_000],
    ["300 answers of 3 s at once", 300, 3000],
  ] as const;
  await talaria.exchange("oc_first", "hi");
  for (const [name, people, delayMs] of cases) {
    await sleep(2000);
    rig.calls.length = 0;
    rig.model.delayMs = delayMs;
    const began = performance.now();
    await talaria.run({ conversations: people, turns: people });
    const seconds = (at: number) => `${((at - began) / 1000).toFixed(1)} s`;
    const ended = performance.now();
    await sleep(1000);
    const calls = rig.calls.filter(({ route }) => !route.includes("/contact/"));
    const first = calls.find(({ route }) => route.endsWith("/reply"))!.at;
    show(
      `Feishu calls, ${name}${label}`,
      `${calls.length}; first message after ${seconds(first)}, last after ${seconds(ended)}`,
    );
  }
  rig.model.delayMs = 0;
  await talaria.stop();
}

const parts: Record<string, () => Promise<unknown>> = {
  throughput: () => throughput(false),
  gateway: () => throughput(true),
  async defaults() {
    const servers = [];
    for (const { program } of builds) servers.push(await rig.talaria({ program, live: true }));
    const rates = await compare(BUSY, "perSecond", ...servers);
    for (const [index, { label }] of builds.entries())
      show(`Turns per second, default Feishu settings${label}`, rates[index]!.toFixed(0));
    await Promise.all(servers.map((server) => server.stop()));
  },
  async calls() {
    for (const build of builds) await countCalls(build);
  },
  flight: () => inFlight("plain replies", false),
  live: () => inFlight("live cards and reactions", true),

  async scale() {
    const [base, large, many] = [
      await rig.talaria(),
      await rig.talaria(),
      await rig.talaria({ tenants: 500 }),
    ];
    for (const talaria of [base, large, many]) await talaria.run({ ...BUSY, turns: 10_000 });
    await multiply(base.storage.database_url, 0);
    // The rounds add messages too. With this many copies, it has ten times as many to the last.
    await multiply(large.storage.database_url, 20);
    const [usual, full, crowded] = await compare(BUSY, "perSecond", base, large, many);
    const stored = await Promise.all([base, large].map(({ storage }) => countMessages(storage.database_url)));
    show(
      `${stored[1]} stored messages against ${stored[0]}`,
      `${full.toFixed(0)} against ${usual.toFixed(0)} turns/s; ${percent(full / usual)}`,
    );
    show(
      "500 tenants against one",
      `${crowded.toFixed(0)} against ${usual.toFixed(0)} turns/s; ${percent(crowded / usual)}`,
    );
    await Promise.all([base, large, many].map((talaria) => talaria.stop()));
  },

  async space() {
    const talaria = await rig.talaria();
    const sql = postgres(talaria.storage.database_url, { max: 1 });
    const sizesAfter = async (turns: number) => {
      await talaria.run({ ...BUSY, turns });
      await indexed(sql);
      const [sizes] = await sql`select pg_database_size(current_database())::float8 as stored,
        (pg_current_wal_lsn() - '0/0')::float8 as logged`;
      return sizes!;
    };
    const turns = 10_000;
    const [before, after] = [await sizesAfter(1000), await sizesAfter(turns)];
    const each = (field: string) => `${((after[field] - before[field]) / turns / 1000).toFixed(1)} KB`;
    show("Written for each turn", `${each("stored")} of tables and indexes; ${each("logged")} of WAL`);
    await Promise.all([sql.end(), talaria.stop()]);
  },

  async start() {
    for (const form of ["cluster", "embedded"]) {
      const runs = [];
      for (const { label, program } of builds) {
        const storage = form === "embedded" ? { data_dir: join(rig.dir, `data${label}`) } : undefined;
        runs.push({ label, program, server: await rig.talaria({ storage, program }), times: [] as number[] });
      }
      for (let round = 0; round < STARTS; round++) {
        for (const run of runs) {
          await run.server.stop("SIGTERM");
          run.server = await rig.talaria({ storage: run.server.storage, program: run.program });
          run.times.push(run.server.startMs);
          // Compiling goes on for a moment after the server is ready.
          await sleep(1000);
        }
      }
      for (const { server } of runs) await server.exchange("oc_start1", "hi");
      await sleep(IDLE_MS);
      for (const { label, server, times } of runs) {
        const seconds = (percentile(times, 0.5) / 1000).toFixed(2);
        show(
          `Start and idle memory, ${form}${label}`,
          `${seconds} s; ${server.megabytes("VmRSS").toFixed(0)} MB`,
        );
      }
      await Promise.all(runs.map(({ server }) => server.stop()));
    }
  },

  async embedded() {
    for (const { label, program } of builds) {
      const talaria = await rig.talaria({ storage: { data_dir: join(rig.dir, `busy${label}`) }, program });
      await talaria.run({ ...BUSY, turns: 200 });
      const times: number[] = [];
      const probe = setInterval(() => {
        const began = performance.now();
        fetch(`${talaria.url}/health`).then(
          () => times.push(performance.now() - began),
          () => {},
        );
      }, 100);
      const { perSecond } = await talaria.run({ ...BUSY, turns: 1000 });
      clearInterval(probe);
      const [p50, p95] = [0.5, 0.95].map((share) => percentile(times, share)?.toFixed(0));
      show(
        `Turns per second, embedded${label}`,
        `${perSecond.toFixed(0)}; /health p50 ${p50} ms, p95 ${p95} ms`,
      );
      await talaria.stop();
    }
  },
};

console.log(
  `${cpus().length} cores of ${cpus()[0]!.model}, shared by everything; Node ${process.versions.node}\n`,
);
try {
  for (const name of positionals.length ? positionals : Object.keys(parts)) await parts[name]!();
} finally {
  await rig.close();
}
process.exit();
