// Brings a source's rows into line with what it holds now. One worker of the cluster does so at a time.
import { sql } from "drizzle-orm";
import type { ListedDocument, Listing } from "../../channels/library.ts";
import { json, rows, secondsFromNow } from "../../db/database.ts";
import { whileRenewing } from "../../kernel/index.ts";
import type { Tenant } from "../../sdk/plugin.ts";
import { cleanDeep, cut, messageOf } from "../../text/clean.ts";
import { sha256 } from "../../text/secrets.ts";
import { listFolder } from "./folders.ts";
import { refreshReaders } from "./readers.ts";
import { discard } from "./revisions.ts";
import { slice } from "./slices.ts";
import { type DocumentSource, libraryOf } from "./sources.ts";
import { READ_AGAIN, removeDocuments } from "./store.ts";

export const LEASE_SECONDS = 30;
const FOLDER_POLL_SECONDS = 15;
const RETRY_SECONDS = 60;
const BATCH = 100;

type Listed = Exclude<DocumentSource, { kind: "upload" }>;

interface ClaimedSource {
  id: string;
  listing: string | null;
  problem: string | null;
  listedFor: string | null;
}

export async function syncSource(tenant: Tenant, source: Listed, signal: AbortSignal): Promise<void> {
  const { db, log } = tenant;
  const lease = secondsFromNow(LEASE_SECONDS);
  const [row] = await rows<ClaimedSource>(
    db,
    sql`insert into talaria.knowledge_sources as s (tenant, agent, key, tried_for, lease_until)
      values (${tenant.name}, ${source.owner.name}, ${source.key}, '', ${lease})
      on conflict (tenant, agent, key) do update set lease_until = ${lease}, tried_for = coalesce(s.tried_for, '')
      where coalesce(s.lease_until <= now(), true) and (s.next_at <= now() or s.tried_for is distinct from ${source.rules})
      returning id, listing, problem, listed_for as "listedFor"`,
  );
  if (!row) return;
  const renew = (): Promise<unknown> =>
    rows(
      db,
      sql`update talaria.knowledge_sources set lease_until = ${lease} where id = ${row.id} and lease_until is not null`,
    );
  let seconds = source.kind === "folder" ? FOLDER_POLL_SECONDS : source.remote.poll_seconds;
  const problem = await whileRenewing(LEASE_SECONDS, renew, async () => {
    const listing = await (source.kind === "folder"
      ? listFolder(source.folder, signal)
      : libraryOf(tenant, source.remote).list(source.remote, signal));
    await applyListing(tenant, source, row, listing, signal);
    if (source.kind === "remote") await refreshReaders(tenant, source.remote, row.id, signal);
    return listing.gaps.map((gap) => gap.problem).join("\n");
  }).catch((error: unknown) => {
    seconds = Math.min(seconds, RETRY_SECONDS);
    return messageOf(error);
  });
  if (signal.aborted)
    return void (await rows(
      db,
      sql`update talaria.knowledge_sources set lease_until = null where id = ${row.id}`,
    ));
  const told = cleanDeep(cut(problem, 2000)) || null;
  if (told && told !== row.problem)
    log.warn({ agent: source.owner.name, source: source.key }, `Left out of knowledge: ${told}`);
  // A reload that came meanwhile has emptied `tried_for`, and gets a listing of its own.
  await rows(
    db,
    sql`update talaria.knowledge_sources set lease_until = null, next_at = ${secondsFromNow(seconds)}, problem = ${told},
        tried_for = case when tried_for is not null then ${source.rules} end
      where id = ${row.id}`,
  );
}

async function applyListing(
  tenant: Tenant,
  source: Listed,
  row: ClaimedSource,
  listing: Listing,
  signal: AbortSignal,
): Promise<void> {
  const { db } = tenant;
  const digest = sha256(JSON.stringify([source.rules, listing]));
  if (digest === row.listing) return;
  const stored = await slice(() =>
    rows<ListedDocument & { id: string }>(
      db,
      sql`with outdated as (update talaria.knowledge_sources set listing = null where id = ${row.id})
        select id, key, name, url, version from talaria.knowledge_documents where source_id = ${row.id}`,
    ),
  );
  const listed = new Map(cleanDeep(listing.documents).map((document) => [document.key, document]));
  // Documents that could not be listed are kept, unless the settings have changed and may give them other readers.
  const gaps = row.listedFor === source.rules ? listing.gaps : [];
  const inGap = (key: string): boolean =>
    gaps.some(({ under }) => under === "" || (under !== undefined && `${key}/`.startsWith(`${under}/`)));
  const gone = stored.filter(({ key }) => !listed.has(key) && !inGap(key));
  for (const { key, name, url, version } of stored) {
    const now = listed.get(key);
    if (now?.version === version && now.name === name && (now.url ?? null) === url) listed.delete(key);
  }
  for (const ids = gone.map(({ id }) => id); ids.length; signal.throwIfAborted())
    await slice(() => tenant.transaction((tx) => removeDocuments(tx, ids.splice(0, BATCH))));
  for (const changed = [...listed.values()]; changed.length; signal.throwIfAborted())
    await slice(() =>
      rows(
        db,
        sql`with given as (
            select * from json_to_recordset(${json(changed.splice(0, BATCH))}) as g(key text, name text, url text, version text)),
          dropped as (${discard(sql`select building from talaria.knowledge_documents join given using (key) where source_id = ${row.id}`)})
          insert into talaria.knowledge_documents (source_id, key, name, url, version, due_at)
          select ${row.id}::uuid, key, name, url, version, now() from given
          on conflict (source_id, key) do update set name = excluded.name, url = excluded.url, version = excluded.version, ${READ_AGAIN}`,
      ),
    );
  await rows(
    db,
    sql`update talaria.knowledge_sources set listing = ${digest}, listed_for = ${source.rules} where id = ${row.id}`,
  );
}
