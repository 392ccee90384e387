// Who may read a document. It is shown only where everyone present may, and what cannot be resolved is denied.

import { type SQL, sql } from "drizzle-orm";
import {
  type Agent,
  audiencePair,
  type ConversationKey,
  isPrivate,
  type Message,
  READERS_CACHE_MS,
  RIGHTS_MS,
  type Tenant,
  Unavailable,
  withoutEra,
} from "../../sdk/index.ts";
import { readable, rows, stringArray, timestamp, uuidArray } from "../../sdk/tables.ts";
import { messageOf } from "../../sdk/text.ts";
import { MAY_POLL, noteEdits, requestPolls } from "./polling.ts";
import { EVERYONE } from "./reader-ids.ts";
import { isRemote, type Origin, sourcesOf } from "./sources.ts";

/** A document's readers are read again after this many polls' time, for this many documents in one poll. */
const POLLS_BETWEEN_REFRESHES = 6;
const REFRESHED_IN_A_POLL = 25;

/** Where something would be shown. Without a conversation, that is any chat of the organisation's own people. */
export interface Asker {
  conversation?: ConversationKey;
  person?: string;
  /** The messages being answered. */
  messages?: Message[];
}

/** After a channel's name, this id stands for everyone in that platform's organisation. */
const ORGANISATION = "*";

const isOrganisation = (reader: string): boolean => /^[^:]+:\*$/.test(reader);

/**
 * Returns those of `candidates` that cover everyone present: in a DM the person and whatever they belong to, and in
 * a shared conversation only that chat.
 */
export async function readersPresent(tenant: Tenant, asker: Asker, candidates: string[]): Promise<string[]> {
  const { conversation } = asker;
  const prefix = `${conversation?.channel}:`;
  const ids = candidates.flatMap((reader) => (reader.startsWith(prefix) ? reader.slice(prefix.length) : []));
  const chatId = conversation && chatIdOf(tenant, conversation);
  const person =
    conversation && isPrivate(conversation) && ids.length
      ? await personOf(tenant, asker, conversation)
      : undefined;
  const userId = person?.startsWith(prefix) ? person.slice(prefix.length) : undefined;
  const others = ids.filter((id) => ![ORGANISATION, userId, chatId].includes(id));
  const [internal, memberships = []] = await Promise.all([
    candidates.some(isOrganisation) &&
      (!conversation || tenant.conversations.isInternal(conversation, asker.messages)),
    userId && others.length ? tenant.people.memberships(prefix + userId, others) : undefined,
  ]);
  const held = new Set([userId, chatId, ...memberships].flatMap((id) => (id ? prefix + id : [])));
  // A document for a platform's whole organisation may be shown on all of the tenant's channels, where no outsider is.
  const covers = (reader: string): boolean =>
    isOrganisation(reader) ? internal : reader === EVERYONE || held.has(reader);
  return candidates.filter(covers);
}

/** The id by which a list of readers names the chat. It is never one that could name a person. */
export function chatIdOf(
  { channels }: Tenant,
  { channel, audience, kind }: ConversationKey,
): string | undefined {
  const config = channels.get(channel);
  const [sort, id] = audiencePair(withoutEra(audience));
  // A program names its own sessions, so their ids prove nothing.
  if (!config || kind === "webhook") return undefined;
  const { ids } = config;
  return ids ? [id, `${sort}:${id}`].find((name) => ids.chat.test(name)) : `${sort}:${id}`;
}

/** A turn has its actor's rights, and so none if a program asked. An admin's search has those of the DM's person. */
async function personOf(
  tenant: Tenant,
  { person, messages }: Asker,
  { channel, audience, kind }: ConversationKey,
): Promise<string | undefined> {
  if (messages) return person;
  const [last] = await rows<{ person: string }>(
    tenant.db,
    sql`select person from ${readable.conversations} c, lateral (
        select person from ${readable.messages} m where m.conversation_id = c.id and person is not null order by seq desc limit 1) m
      where c.tenant = ${tenant.name} and c.audience = ${audience} limit 1`,
  );
  const [, id] = audiencePair(audience);
  const namesPerson = kind === "api" || tenant.channels.get(channel)?.ids?.person.test(id);
  return last?.person ?? (namesPerson ? `${channel}:${id}` : undefined);
}

export interface Access {
  /** The readers that cover everyone present. */
  present: string[];
  /** A condition on `knowledge_documents d`: the documents that may be shown. */
  allowed: SQL;
  /** The sources that may hold something for the asker, with how far each has got. */
  sources: {
    id: string;
    origin?: Origin;
    state: "listing" | "indexing" | "unreachable" | "current";
  }[];
}

export async function accessFor(tenant: Tenant, owner: Agent, asker: Asker): Promise<Access> {
  const stored = await rows<{
    id: string;
    key: string;
    listedFor: string | null;
    triedFor: string | null;
    ready: boolean;
    isPartial: boolean;
    mayPoll: boolean;
    isQuick: boolean;
    wanted: boolean;
    readers: string[];
  }>(
    tenant.db,
    sql`select id, key, listed_for as "listedFor", tried_for as "triedFor", ready, listing is null and problem is not null as "isPartial",
        ${MAY_POLL} as "mayPoll", list_at is null and problem is null as "isQuick", wanted,
        to_json(array(select distinct unnest(readers) from talaria.knowledge_documents where source_id = s.id and not missing)) as readers
      from talaria.knowledge_sources s where tenant = ${tenant.name} and agent = ${owner.path}`,
  );
  const known = sourcesOf(tenant, owner).flatMap((source) => {
    const row = stored.find(({ key }) => key === source.key);
    return row ? { ...row, source, readers: source.readers ?? row.readers } : [];
  });
  const present = await readersPresent(tenant, asker, [...new Set(known.flatMap(({ readers }) => readers))]);
  const open = known.filter(
    ({ source, readers }) => !source.readers || readers.some((one) => present.includes(one)),
  );
  const stale = open.flatMap(({ id, mayPoll }) => (mayPoll ? id : []));
  if (stale.length) await requestPolls(tenant, stale);
  const listed = open.filter(({ source, listedFor }) => listedFor === source.rules);
  const idsOf = (asAWhole: boolean): SQL =>
    uuidArray(listed.filter(({ source }) => !!source.readers === asAWhole).map(({ id }) => id));
  return {
    present,
    allowed: sql`not d.missing and (d.source_id = any (${idsOf(true)}) or d.source_id = any (${idsOf(false)}) and d.readers && ${stringArray(present)})`,
    sources: open.map(({ id, source, listedFor, triedFor, ready, isPartial, mayPoll, wanted, isQuick }) => {
      const [{ origin }, remote] = [source, isRemote(source)];
      const isListed = listedFor === source.rules;
      // A search waits for a quick listing: a folder's after a reload, and a small source's that it has asked for.
      const isAwaited = (mayPoll || wanted) && isQuick;
      if (isAwaited || (triedFor !== source.rules && !(remote && isListed)))
        return { id, origin, state: "listing" };
      return {
        id,
        origin,
        state: !isListed || isPartial ? "unreachable" : remote && !ready ? "indexing" : "current",
      };
    }),
  };
}

const nobodyIfRefused = (error: unknown): string[] => {
  if (error instanceof Unavailable) return [];
  throw error;
};

type Sourcing = Pick<Access["sources"][number], "id" | "origin">;

export interface Confirmable {
  documentId: string;
  sourceId: string;
  key: string;
  version: string;
  /** It is in milliseconds since the epoch. */
  confirmedAt: number | null;
}

export const CONFIRMABLE = sql.raw(
  `d.id as "documentId", d.source_id as "sourceId", d.key, d.version, (extract(epoch from d.confirmed_at) * 1000)::float8 as "confirmedAt"`,
);

/**
 * Asks the platform about those of the documents whose readers are too old to trust, just before they would be
 * shown. So the calls grow with use, and not with the number of documents. Returns the ids to leave out,
 * whether that is because the platform did not answer, and whether any was edited and is being read again.
 */
export async function withdrawn(
  tenant: Tenant,
  { present, sources }: { present: string[]; sources: Sourcing[] },
  documents: Confirmable[],
  signal: AbortSignal,
): Promise<{ lost: string[]; unanswered: boolean; edited: boolean }> {
  let unanswered = false;
  const now = tenant.now();
  const distinct = new Map(documents.map((document) => [document.documentId, document]));
  const old = [...distinct.values()].filter(
    ({ confirmedAt }) => now.getTime() - (confirmedAt ?? 0) >= RIGHTS_MS - READERS_CACHE_MS,
  );
  const findEdits = async ({ id, origin }: Sourcing): Promise<boolean> => {
    const known = old.filter(({ sourceId }) => sourceId === id);
    if (!origin?.kind.readers || known.length === 0) return false;
    // If the platform is down, the check of the readers says so.
    return noteEdits(
      tenant,
      id,
      (await origin.kind.edited?.(known, origin.call(signal)).catch(() => [])) ?? [],
    );
  };
  const check = async ({ documentId, sourceId, key }: Confirmable): Promise<string[]> => {
    const origin = sources.find(({ id }) => id === sourceId)?.origin;
    if (!origin?.kind.readers) return [];
    const readers = await origin.kind
      .readers(key, origin.call(signal))
      .catch(nobodyIfRefused)
      .catch((error: unknown) =>
        tenant.log.warn(
          { document: documentId },
          `A document was not shown, as its readers are unknown: ${messageOf(error)}`,
        ),
      );
    unanswered ||= !readers;
    if (!readers) return [documentId];
    // New readers wait for the next poll, which first sees whether the text is still what they were given.
    const given = stringArray(readers);
    await rows(
      tenant.db,
      sql`update talaria.knowledge_documents set confirmed_at = ${timestamp(now)},
          readers = array(select unnest(readers) intersect select unnest(${given})), readers_at = case when readers @> ${given} and ${readers.length > 0}::boolean then readers_at end
        where id = ${documentId}`,
    );
    return readers.some((reader) => present.includes(reader)) ? [] : [documentId];
  };
  const [lost, edits] = await Promise.all([Promise.all(old.map(check)), Promise.all(sources.map(findEdits))]);
  return { lost: lost.flat(), unanswered, edited: edits.includes(true) };
}

/** Reads again the readers that were read longest ago. Sharing a document need not change its version. */
export async function refreshReaders(
  tenant: Tenant,
  { kind, call, pollSeconds, monthlyCalls }: Origin,
  { id: sourceId, asked: isAsked, inUse }: { id: string; asked: boolean; inUse: boolean },
  signal: AbortSignal,
): Promise<void> {
  const age = isAsked ? 0 : POLLS_BETWEEN_REFRESHES * pollSeconds * 1000;
  // Where calls are rationed, a new right matters only once somebody searches, and gets the calls that are spare.
  const before = new Date(isAsked || inUse || !monthlyCalls ? tenant.now().getTime() - age : 0);
  const most = isAsked || !monthlyCalls ? REFRESHED_IN_A_POLL : Math.ceil(monthlyCalls / 500);
  const oldest = await rows<{ id: string; key: string }>(
    tenant.db,
    sql`select id, key from talaria.knowledge_documents
      where source_id = ${sourceId} and status = 'indexed' and not missing and coalesce(readers_at < ${timestamp(before)}, true)
      order by readers_at nulls first limit ${most}::int`,
  );
  for (const { id, key } of oldest) {
    signal.throwIfAborted();
    const asked = timestamp(tenant.now());
    const readers = (await kind.readers?.(key, call(signal, "background")).catch(nobodyIfRefused)) ?? [];
    await rows(
      tenant.db,
      sql`update talaria.knowledge_documents set readers = ${stringArray(readers)}, readers_at = ${asked}, confirmed_at = ${asked} where id = ${id}`,
    );
  }
}
