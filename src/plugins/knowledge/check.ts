// What `doctor` says of knowledge: each file that is skipped or fails, and each source that cannot be listed.

import { sql } from "drizzle-orm";
import {
  type Finding,
  readDocument,
  readText,
  type Tenant,
  type TenantSettings,
  unlessAborted,
} from "../../sdk/index.ts";
import { rows } from "../../sdk/tables.ts";
import { messageOf } from "../../sdk/text.ts";
import { NO_TEXT, omittedFrom } from "./content.ts";
import { unknownReader } from "./reader-ids.ts";
import { type DocumentSource, everySource, type Origin } from "./sources.ts";
import { DOCUMENTS } from "./store.ts";

/** All sources are looked at together for this long, which is within the deadline of a check. */
const PATIENCE_MS = 25_000;
const count = (number: number): string => `${number} document${number === 1 ? "" : "s"}`;

export async function checkKnowledge(tenant: TenantSettings, live?: Tenant): Promise<Finding[]> {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const sources = everySource(tenant);
  const check = async (source: DocumentSource): Promise<Finding[]> => {
    const findings: Finding[] = [];
    try {
      for await (const finding of checkSource(source, live, signal)) findings.push(finding);
    } catch (error) {
      findings.push(
        signal.aborted
          ? {
              level: "skip",
              text: `${source.key} was not all tried, for lack of time. The console shows each document.`,
            }
          : { level: "fail", text: `${source.key}: ${messageOf(error)}` },
      );
    }
    return findings.map((finding) => ({
      subject: `knowledge of ${tenant.name}/${source.agent.path}`,
      ...finding,
    }));
  };
  return [
    ...(await Promise.all(sources.map(check))).flat(),
    ...(live ? await checkStored(live, sources) : []),
  ];
}

async function* checkSource(
  { agent, key, origin, readers = [] }: DocumentSource,
  live: Tenant | undefined,
  signal: AbortSignal,
): AsyncGenerator<Finding> {
  for (const reader of readers) {
    const text = live && (await unknownReader(live, reader));
    if (text) yield { level: "fail", text };
  }
  if (origin?.kind.local) return yield* checkFiles(origin, agent.visionModel !== undefined, signal);
  if (origin) yield* checkRemote(origin, signal);
  if (!live) return;
  const stored = await rows<{ name: string; reason: string }>(
    live.db,
    sql`select name, reason from ${DOCUMENTS} where s.tenant = ${live.name} and s.agent = ${agent.path}
      and s.key = ${key} and reason is not null and not missing order by name`,
  );
  for (const { name, reason } of stored) yield { level: "warn", text: `${name}: ${reason}` };
}

/** What only the server has seen: the files that it withholds, and the documents that it no longer finds. */
async function checkStored(tenant: Tenant, sources: DocumentSource[]): Promise<Finding[]> {
  const stored = await rows<{
    agent: string;
    key: string;
    withheld: string | null;
    kept: number;
    missing: number;
  }>(
    tenant.db,
    sql`select agent, s.key, case when listing is null and listed_for is not null then problem end as withheld,
          count(d.id)::int as kept, (count(*) filter (where missing))::int as missing
        from talaria.knowledge_sources s left join talaria.knowledge_documents d on d.source_id = s.id
        where tenant = ${tenant.name} group by s.id order by 1, 2`,
  );
  return stored.flatMap(({ agent, key, withheld, kept, missing }) => {
    const subject = `knowledge of ${tenant.name}/${agent}`;
    const isListed = sources.some((source) => source.agent.path === agent && source.key === key);
    const hidden = isListed ? missing : kept;
    const findings: Finding[] = [];
    if (isListed && withheld)
      findings.push({ subject, level: "fail", text: `${key}, at its last listing: ${withheld}` });
    if (hidden) {
      const text = `${key} ${isListed ? "no longer has" : "is not in the settings, and had"} ${count(hidden)}. What is missing is hidden, and kept until you delete it in the console.`;
      findings.push({ subject, level: "warn", text });
    }
    return findings;
  });
}

async function* checkFiles(
  { kind, call, label }: Origin,
  hasVision: boolean,
  signal: AbortSignal,
): AsyncGenerator<Finding> {
  const { documents, problems = [], withheld = [] } = await kind.list(call(signal));
  for (const text of withheld) yield { level: "fail", text: `${label}: ${text}` };
  for (const text of problems) yield { level: "warn", text };
  if (withheld.length) return;
  let readable = 0;
  for (const listed of documents) {
    const { name } = listed;
    signal.throwIfAborted();
    try {
      const content = await kind.read(listed, call(signal));
      if ("bytes" in content) {
        const document = await (hasVision ? readText : readDocument)(content.bytes, { name, signal });
        const forVision = hasVision && (document.format === "image" || document.scannedPages.length > 0);
        if (document.parts.length === 0 && !forVision) throw new Error(NO_TEXT);
        const omitted = !hasVision && omittedFrom(document);
        if (omitted) yield { level: "warn", text: `${name}: ${omitted}` };
      }
      readable++;
    } catch (error) {
      signal.throwIfAborted();
      yield { level: "warn", text: `${name} is left out: ${messageOf(error)}` };
    }
  }
  yield {
    level: readable ? "ok" : "warn",
    text: `${label}: ${readable} of ${count(documents.length)} can be read`,
  };
}

/** Lists the source, and tries one document for the scopes that reading needs. */
async function* checkRemote({ kind, call, label }: Origin, signal: AbortSignal): AsyncGenerator<Finding> {
  const { documents, problems = [] } = await unlessAborted(() => kind.list(call(signal)), signal);
  for (const problem of problems) yield { level: "warn", text: `${label}: ${problem}` };
  const [first] = documents;
  if (!first) return yield { level: "warn", text: `${label} has no document that the app can see` };
  const lists = `${label} lists ${count(documents.length)}`;
  try {
    await unlessAborted(async () => {
      await kind.readers?.(first.key, call(signal));
      await kind.read(first, call(signal));
    }, signal);
    yield { level: "ok", text: `${lists}, and the first can be read` };
  } catch (error) {
    signal.throwIfAborted();
    yield { level: "warn", text: `${lists}, but ${first.name} is left out: ${messageOf(error)}` };
  }
}
