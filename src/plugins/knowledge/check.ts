// What `doctor` says of knowledge: each file that is skipped or fails, and each source that cannot be listed.
import { sql } from "drizzle-orm";
import type { Library } from "../../channels/library.ts";
import { definitionOf } from "../../config/channels.ts";
import type { TenantConfig } from "../../config/schema.ts";
import { rows } from "../../db/database.ts";
import { MAX_DOCUMENT_BYTES, readDocument, readText } from "../../documents/index.ts";
import { splitPerson } from "../../kernel/index.ts";
import type { Finding } from "../../sdk/channel.ts";
import type { TenantSettings } from "../../sdk/plugin.ts";
import { messageOf } from "../../text/clean.ts";
import { NO_TEXT, omittedFrom } from "./content.ts";
import { folderContent, listFolder } from "./folders.ts";
import { type DocumentSource, type Folder, sourcesOf } from "./sources.ts";
import { DOCUMENTS } from "./store.ts";

/** How long one source is looked at. */
const PATIENCE_MS = 60_000;
const count = (number: number): string => `${number} document${number === 1 ? "" : "s"}`;

export async function checkKnowledge(tenant: TenantSettings): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const source of sourcesOf(tenant)) {
    const subject = `knowledge of ${tenant.name}/${source.owner.name}`;
    try {
      for await (const finding of checkSource(tenant, source)) findings.push({ subject, ...finding });
    } catch (error) {
      findings.push({ subject, level: "fail", text: `${source.key}: ${messageOf(error)}` });
    }
  }
  return findings;
}

async function* checkSource(tenant: TenantSettings, source: DocumentSource): AsyncGenerator<Finding> {
  if (source.kind === "folder") {
    yield* checkReaders(tenant, source.folder);
    return yield* checkFolder(source.folder, source.owner.agent.vision !== undefined);
  }
  if (source.kind === "remote") {
    const library = (await tenant.doctor?.openChannel(source.remote.channel))?.library;
    if (!library) throw new Error("Channels of this type have no documents.");
    yield* checkRemote(library, source);
  }
  // The database may be closed to `doctor`, or not yet migrated. Other lines say so.
  const db = tenant.doctor?.db;
  const stored = await (db &&
    rows<{ name: string; reason: string }>(
      db,
      sql`select name, reason from ${DOCUMENTS} where s.tenant = ${tenant.name} and s.agent = ${source.owner.name}
        and s.key = ${source.key} and reason is not null order by name`,
    ).catch(() => []));
  for (const { name, reason } of stored ?? []) yield { level: "warn", text: `${name}: ${reason}` };
}

function* checkReaders({ channels }: TenantConfig, { readers, label }: Folder): Generator<Finding> {
  for (const reader of readers) {
    const config = channels.get(splitPerson(reader).channel);
    if (config && definitionOf(config).forPrograms)
      yield {
        level: "warn",
        text: `${label}: the reader ${reader} matches nobody, as a webhook's conversations get only what everyone may read`,
      };
  }
}

async function* checkFolder(folder: Folder, hasVision: boolean): AsyncGenerator<Finding> {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const { documents, gaps } = await listFolder(folder, signal);
  for (const { problem } of gaps) yield { level: "warn", text: problem };
  let readable = 0;
  for (const [index, { key, name }] of documents.entries()) {
    try {
      const { bytes } = await folderContent(folder, key);
      const document = await (hasVision ? readText : readDocument)(bytes, { name, signal });
      const forVision = hasVision && (document.format === "image" || document.scannedPages.length > 0);
      if (document.parts.length === 0 && !forVision) throw new Error(NO_TEXT);
      const omitted = !hasVision && omittedFrom(document);
      if (omitted) yield { level: "warn", text: `${name}: ${omitted}` };
      readable++;
    } catch (error) {
      if (signal.aborted)
        return yield {
          level: "skip",
          text: `${folder.label}: ${count(documents.length - index)} not tried for lack of time. The console shows each.`,
        };
      yield { level: "warn", text: `${name} is left out: ${messageOf(error)}` };
    }
  }
  yield {
    level: readable ? "ok" : "warn",
    text: `${folder.label}: ${readable} of ${count(documents.length)} can be read`,
  };
}

/** Lists the source, and tries one document for the scopes that reading needs. */
async function* checkRemote(
  library: Library,
  { key, remote }: DocumentSource & { kind: "remote" },
): AsyncGenerator<Finding> {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const listing = await library
    .list(remote, signal)
    .catch((error: unknown) => (signal.aborted ? undefined : Promise.reject(error)));
  if (!listing)
    return yield {
      level: "skip",
      text: `${key} takes over a minute to list. The console shows its documents.`,
    };
  const { documents, gaps } = listing;
  for (const { problem } of gaps) yield { level: "warn", text: `${key}: ${problem}` };
  const [first] = documents;
  if (!first) return yield { level: "warn", text: `${key} has no document that the app can see` };
  const problem = await library
    .readers(first.key)
    .then(() => library.content(first, MAX_DOCUMENT_BYTES, AbortSignal.timeout(PATIENCE_MS)))
    .then(() => undefined, messageOf);
  yield problem
    ? {
        level: "warn",
        text: `${key} lists ${count(documents.length)}, but ${first.name} is left out: ${problem}`,
      }
    : { level: "ok", text: `${key} lists ${count(documents.length)}, and the first can be read` };
}
