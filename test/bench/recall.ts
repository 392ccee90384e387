// Measures recall and search time through the public API.
// Usage: npm run bench:recall -- FOLDER [--quality-only]. FOLDER has one folder for each set.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { cpus } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { startServer } from "../../src/app/server.ts";
import { loadConfig } from "../../src/app/settings.ts";
import { missingPrograms, startServices } from "../support/services.ts";
import { startStage } from "../support/stage.ts";
import { clusterStorage, embeddedStorage } from "../support/storage.ts";
import { audienceOf, type Client, connect, type DataSet } from "./recall-client.ts";
import { measureScale } from "./recall-scale.ts";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { "quality-only": { type: "boolean" } },
});
const [folder = ""] = positionals;
const lines = (name: string, file: string) =>
  readFileSync(join(folder, name, file), "utf8")
    .split("\n")
    .filter((line) => line.trim())
    .map((line) => JSON.parse(line.trim()));
const sets: DataSet[] = (existsSync(folder) ? readdirSync(folder) : [])
  .filter((name) => existsSync(join(folder, name, "corpus.jsonl")))
  .map((name) => ({ name, corpus: lines(name, "corpus.jsonl"), queries: lines(name, "queries.jsonl") }));
if (sets.length === 0) {
  console.error("Name a folder of sets, each a folder with corpus.jsonl and queries.jsonl.");
  process.exit(1);
}

async function measureRecall(client: Client, { name, corpus, queries }: DataSet) {
  await client.add(
    corpus.map(({ id, group, session, speaker, at, text }) => ({
      ...{ speaker, at, text },
      session_key: `${audienceOf(`${name}-${group}`)}:thread:${encodeURIComponent(session).replaceAll("%", "_")}`,
      source_id: `${name}/${id}`,
    })),
  );
  let total = 0;
  for (const { group, query, relevant } of queries) {
    const found = await client.search(audienceOf(`${name}-${group}`), query);
    total += relevant.filter((id) => found.includes(`${name}/${id}`)).length / relevant.length;
  }
  console.log(
    `${name}: recall@10 ${((100 * total) / queries.length).toFixed(1)} (${queries.length} questions, ${corpus.length} messages)`,
  );
}

const services = missingPrograms().length ? undefined : await startServices();
const stage = await startStage();
try {
  const storage = services ? await clusterStorage(services.urls) : embeddedStorage();
  const config = loadConfig(stage.writeConfig({ storage, tenants: { acme: stage.tenant("acme") } }), {});
  const server = await startServer(config, "all", {});
  try {
    console.log(`${services ? "PostgreSQL" : "PGlite"}, ${cpus().length} × ${cpus()[0]?.model}`);
    const client = connect(server.url, "acme-admin-key");
    for (const set of sets) await measureRecall(client, set);
    if (!services)
      console.log(`Search time was not measured. Not installed: ${missingPrograms().join(", ")}.`);
    else if (!values["quality-only"]) await measureScale(client, server.talaria.kernel.services.db, sets);
  } finally {
    await server.close();
  }
} finally {
  await stage.close();
  await services?.close();
}
