// Measures recall and search time through the public API.
// Usage: npm run bench:recall -- FOLDER [--quality-only] [--set NAME]… [--models URL --embeddings MODEL [--reranker MODEL]]
// FOLDER has one folder for each set.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { cpus } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { sql } from "drizzle-orm";
import { startServer } from "../../src/app/server.ts";
import { loadConfig } from "../../src/app/settings.ts";
import { type Db, rows } from "../../src/db/database.ts";
import { missingPrograms, startServices } from "../../test/support/services.ts";
import { startStage } from "../../test/support/stage.ts";
import { clusterStorage, embeddedStorage } from "../../test/support/storage.ts";
import { audienceOf, type Client, connect, type DataSet } from "./recall-client.ts";
import { measureScale } from "./recall-scale.ts";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    "quality-only": { type: "boolean" },
    set: { type: "string", multiple: true },
    /** Asks only every Nth question. */
    every: { type: "string", default: "1" },
    models: { type: "string" },
    embeddings: { type: "string" },
    reranker: { type: "string" },
  },
});
const [folder = ""] = positionals;
const lines = (name: string, file: string) =>
  readFileSync(join(folder, name, file), "utf8")
    .split("\n")
    .filter((line) => line.trim())
    .map((line) => JSON.parse(line.trim()));
const sets: DataSet[] = (existsSync(folder) ? readdirSync(folder) : [])
  .filter((name) => existsSync(join(folder, name, "corpus.jsonl")) && (values.set?.includes(name) ?? true))
  .map((name) => ({
    name,
    corpus: lines(name, "corpus.jsonl"),
    queries: lines(name, "queries.jsonl").filter((_, n) => n % Number(values.every) === 0),
  }));
if (sets.length === 0) {
  console.error("Name a folder of sets, each a folder with corpus.jsonl and queries.jsonl.");
  process.exit(1);
}

const service = (model: string | undefined) => model && { base_url: values.models, model, timeout: 600 };

/** No route says when the last vector is stored. */
async function embedded(db: Db) {
  const waiting = sql`select id from talaria.search_scopes where embedded is null`;
  while (values.embeddings && (await rows(db, waiting)).length) await sleep(500);
}

async function report(
  { name, queries }: DataSet,
  k: number,
  ask: (query: DataSet["queries"][0]) => Promise<string[]>,
) {
  const shares: number[] = [];
  for (const query of queries) {
    const found = await ask(query);
    shares.push(query.relevant.filter((id) => found.includes(id)).length / query.relevant.length);
  }
  const mean = (some: number[]) => ((100 * some.reduce((a, b) => a + b, 0)) / some.length).toFixed(1);
  // Weights are chosen on the first, third and so on, and kept only if they hold on the others.
  const [tuning, heldOut] = [0, 1].map((half) => mean(shares.filter((_, n) => n % 2 === half)));
  console.log(
    `${name}: recall@${k} ${mean(shares)} (${queries.length} questions; ${tuning} on the tuning half, ${heldOut} on the other)`,
  );
}

async function measureMessages(client: Client, db: Db, set: DataSet) {
  const { name, corpus } = set;
  await client.add(
    corpus.map(({ id, group, session, speaker, at, text }) => ({
      ...{ speaker, at, text },
      session_key: `${audienceOf(`${name}-${group}`)}:thread:${encodeURIComponent(session).replaceAll("%", "_")}`,
      source_id: `${name}/${id}`,
    })),
  );
  await embedded(db);
  await report(set, 10, async ({ group, query }) =>
    (await client.search(audienceOf(`${name}-${group}`), query)).map((id) => id.slice(name.length + 1)),
  );
}

/** Each article is a document, with a section for each paragraph under a heading that tells nothing. */
async function measureDocuments(client: Client, set: DataSet) {
  const { corpus } = set;
  for (const title of new Set(corpus.map(({ document }) => document))) {
    const sections = corpus
      .filter(({ document }) => document === title)
      .map(({ id, text }) => `## ${id}\n\n${text}`);
    await client.upload(`${title}.md`, sections.join("\n\n"));
  }
  while (await client.isIndexing()) await sleep(500);
  await report(set, 5, async ({ query }) =>
    (await client.searchDocuments(query)).flatMap((location) => location.split(/\W+/)),
  );
}

const services = missingPrograms().length ? undefined : await startServices();
const stage = await startStage();
try {
  const storage = services ? await clusterStorage(services.urls) : embeddedStorage();
  const main = stage.agent({ embeddings: service(values.embeddings), reranker: service(values.reranker) });
  const acme = stage.tenant("acme", { agents: { main }, limits: { requests_per_minute: 1_000_000 } });
  const server = await startServer(
    loadConfig(stage.writeConfig({ storage, tenants: { acme } }), {}),
    "all",
    {},
  );
  try {
    console.log(`${services ? "PostgreSQL" : "PGlite"}, ${cpus().length} × ${cpus()[0]?.model}`);
    const client = connect(server.url, "acme-admin-key");
    const { db } = server.talaria.kernel.services;
    const chats = sets.filter(({ corpus }) => !corpus[0]?.document);
    for (const set of sets)
      await (chats.includes(set) ? measureMessages(client, db, set) : measureDocuments(client, set));
    if (!services)
      console.log(`Search time was not measured. Not installed: ${missingPrograms().join(", ")}.`);
    else if (!values["quality-only"] && !values.models && chats.length) await measureScale(client, db, chats);
  } finally {
    await server.close();
  }
} finally {
  await stage.close();
  await services?.close();
}
