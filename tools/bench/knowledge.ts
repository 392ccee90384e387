// Search among 100,000 sections with readers applied, and another tenant's replies while documents are indexed.
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import postgres from "postgres";
import { serve } from "../../test/stand-ins/http.ts";

import { serveProcess } from "../../test/support/processes.ts";
import { seeded } from "../../test/support/random.ts";
import { startServices } from "../../test/support/services.ts";
import { HOOK_SECRET, startStage } from "../../test/support/stage.ts";
import { clusterStorage } from "../../test/support/storage.ts";
import { cpuMs, percentile } from "./drive.ts";

// With `search --data DIR`, the store is filled once and kept there.
const { positionals, values } = parseArgs({ allowPositionals: true, options: { data: { type: "string" } } });
const isFilled = !!values.data && existsSync(join(values.data, "pg"));
if (values.data) mkdirSync(values.data, { recursive: true });
const wanted = (part: string) => positionals.length === 0 || positionals.includes(part);

const DOCUMENTS = 1000;
const DIMENSIONS = 1024;
const random = seeded(1);
/** 50,000 words, the nth with a frequency of about 1/n, as in real prose. */
const words = (count: number, next = random) =>
  Array.from({ length: count }, () => `w${Math.floor(50_000 ** next())}x`).join(" ");
const documentOf = (sections: number) =>
  Array.from({ length: sections }, () => `## ${words(3)}\n\n${words(60)}`).join("\n\n");
const summary = (times: number[]) =>
  `p50 ${percentile(times, 0.5).toFixed(1)} ms, p95 ${percentile(times, 0.95).toFixed(1)} ms, slowest ${Math.max(...times).toFixed(0)} ms (${times.length})`;
async function timed(work: () => Promise<unknown>) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

const [services, stage] = await Promise.all([
  startServices({ durable: true, keep: values.data }),
  startStage(),
]);
const embeddings = await serve(({ body, json }) => {
  const vector = () => Array.from({ length: DIMENSIONS }, () => Math.round(random() * 198) - 99);
  json({ data: JSON.parse(body.toString()).input.map(() => ({ embedding: vector() })) });
});
const running: (() => unknown)[] = [];

async function start(storage: object, main: object) {
  const limits = { requests_per_minute: 1_000_000 };
  const tenants = {
    acme: stage.tenant("acme", { limits, agents: { main: stage.agent(main) } }),
    other: stage.tenant("other", { limits }),
  };
  const server = await serveProcess(["-c", stage.writeConfig({ storage, tenants })], { cwd: stage.dir });
  running.push(server.stop);
  const call = async (path: string, init: RequestInit = {}, key = "acme-admin-key") => {
    const response = await fetch(server.url + path, {
      ...init,
      headers: { authorization: `Bearer ${key}`, prefer: "wait=60" },
    });
    if (!response.ok) throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
    return (await response.json()) as any;
  };
  const indexed = async (): Promise<number> =>
    (await call("/api/v1/documents?limit=1")).sources[0]?.indexed ?? 0;
  return { ...server, call, indexed };
}

async function search() {
  const { postgres: url, redis } = services.urls;
  const storage = { database_url: `${url}/postgres`, redis_url: `${redis}/0` };
  // Random vectors are near nothing, so every one counts as a match, which is the slower case.
  const service = { base_url: embeddings.url, model: "random", batch_size: 100, min_similarity: 0 };
  const server = await start(storage, { embeddings: service });
  if (!isFilled) await fill(server, storage.database_url);
  await timeSearches("words and meaning", server);
  await timeSearches("words", await start(storage, {}));
}

async function fill(server: Awaited<ReturnType<typeof start>>, url: string) {
  const indexing = await timed(async () => {
    for (let n = 0; n < DOCUMENTS; n++)
      await server.call(`/api/v1/documents/d${n}.md?readers=${n % 2 ? "*" : `api:u${(n / 2) % 10}`}`, {
        method: "PUT",
        body: documentOf(100),
      });
    while ((await server.indexed()) < DOCUMENTS) await sleep(500);
    while ((await server.call("/api/v1/documents/search?q=w9x")).notice) await sleep(2000);
  });
  console.log(`100,000 sections were uploaded, indexed and embedded in ${(indexing / 1000).toFixed(0)} s`);
  // Autovacuum would do this within minutes.
  const db = postgres(url);
  await db`vacuum analyze`.finally(() => db.end());
}

async function timeSearches(kind: string, server: Awaited<ReturnType<typeof start>>) {
  const [times, questions, cpu] = [[] as number[], seeded(2), cpuMs()];
  for (let n = 0; n < 320; n++) {
    const query = new URLSearchParams({
      q: words(2 + (n % 5), questions),
      audience: `agent:main:api:u${n % 10}`,
    });
    times.push(await timed(() => server.call(`/api/v1/documents/search?${query}`)));
  }
  const spent = ((cpuMs() - cpu) / times.length).toFixed(0);
  console.log(`search by ${kind}: ${summary(times.slice(20))}; ${spent} ms of CPU on average`);
  await server.stop();
}

async function neighbour(form: string, storage: object) {
  const folder = join(stage.dir, form);
  mkdirSync(folder);
  const server = await start(storage, { knowledge: [folder] });
  let turns = 0;
  const replies = async (goOn: (count: number) => boolean) => {
    const times = [];
    // Messages come at uneven times, so that they do not fall into step with the slices.
    for (; goOn(times.length); await sleep(20 + 100 * random())) {
      const body = JSON.stringify({ text: "hello", session: `s${Math.floor(turns++ / 5)}` });
      times.push(await timed(() => server.call("/hooks/other/ci", { method: "POST", body }, HOOK_SECRET)));
    }
    return times;
  };
  await replies((count) => count < 50);
  const before = await replies((count) => count < 150);
  for (let n = 0; n < DOCUMENTS; n++) writeFileSync(join(folder, `d${n}.md`), documentOf(5));
  while (!(await server.call("/api/v1/documents?limit=1")).items.length) await sleep(100);
  let done = false;
  const [busy, indexing] = await Promise.all([
    replies(() => !done),
    timed(async () => {
      while ((await server.indexed()) < DOCUMENTS) await sleep(2000);
      done = true;
    }),
  ]);
  const idle = [...before, ...(await replies((count) => count < 150))];
  console.log(
    `${form}: 1,000 documents took ${(indexing / 1000).toFixed(0)} s\n  idle: ${summary(idle)}\n  busy: ${summary(busy)}`,
  );
  console.log(`  p95 ratio: ${(percentile(busy, 0.95) / percentile(idle, 0.95)).toFixed(2)}`);

  const slowestHealth = async (work: () => Promise<unknown>) => {
    let [slowest, working] = [0, true];
    const worked = work().finally(() => (working = false));
    for (; working; await sleep(20)) slowest = Math.max(slowest, await timed(() => server.call("/health")));
    await worked;
    return `/health took at most ${slowest.toFixed(0)} ms`;
  };
  const reload = async () => {
    server.child.kill("SIGHUP");
    await sleep(5000);
  };
  console.log(`  reloading them unchanged: ${await slowestHealth(reload)}`);
  const upload = async () => {
    await server.call("/api/v1/documents/large.md", {
      method: "PUT",
      body: documentOf(2500).padEnd(5_000_000),
    });
    while ((await server.call("/api/v1/documents?status=pending")).items.length) await sleep(500);
  };
  console.log(`  a 5 MB upload of 2,500 sections: ${await slowestHealth(upload)}`);
  await server.stop();
}

try {
  if (wanted("search")) await search();
  if (wanted("cluster")) await neighbour("cluster", await clusterStorage(services.urls));
  if (wanted("embedded")) await neighbour("embedded", { data_dir: join(stage.dir, "data") });
} finally {
  await Promise.all(running.map((stop) => stop()));
  await Promise.all([services.close(), stage.close(), embeddings.close()]);
  rmSync(stage.dir, { recursive: true });
}
