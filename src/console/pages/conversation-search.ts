// Searches all of a tenant's conversations. A word can be in millions of messages, so one search takes only
// the newest matches of each, and says from what time the next should go on.

import { type SQL, sql } from "drizzle-orm";
import { uuidArray } from "../../db/arrays.ts";
import { plannedRows } from "../../db/database.ts";
import { exactTime } from "../../db/marks.ts";
import { IS_COMMAND } from "../../kernel/conversations/tables.ts";
import type { Tenant } from "../../sdk/plugin.ts";
import { speakerTerms } from "../../search/entries.ts";
import { termsOf } from "../../search/terms.ts";
import { holds, holdsAnyForm, type Word } from "../search.ts";

/** This many of the newest messages are read one by one. The index is asked for the older ones. */
const READ = 3000;
/** A word with this many matches among those is so common that asking the index would take long. */
const COMMON = 100;
const MATCHES = 500;
/** Each period that the index is asked about is this many times as long as the one before. */
const WIDENING = 16;

export interface Hit {
  id: string;
  /** Of the message with the most words. These are null if only the chat's name has any. */
  seq: number | null;
  speaker: string | null;
  text: string | null;
}

export interface Searched {
  /** The best come first. */
  hits: Hit[];
  /** Set if some matches from before this time were left out. */
  before?: string;
}

/** A message, or a conversation's name, that has some of the words. */
interface Place extends Hit {
  at: string;
  /** A bit for each word that it has, and for each that is in its text. */
  words: number;
  inText: number;
}

/** The ids of matching messages. `before` is as in `Searched`. */
interface Matches {
  ids: string[];
  before?: string;
}

/** Times are compared as this text. */
const isoOf = (time: SQL): SQL => sql`to_char(${time} at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')`;
const quoted = (term: string): string => `'${term}'`;
const bits = (words: Word[], has: (word: Word) => SQL): SQL =>
  sql.join(
    words.map((word, index) => sql`case when ${has(word)} then ${1 << index}::int else 0 end`),
    sql` + `,
  );
const countOf = (mask: number): number => mask.toString(2).replaceAll("0", "").length;

/** The index's query for a word in a text or at the start of a name. It is empty for a word of symbols. */
function queryOf({ text, terms }: Word): string {
  const all = (parts: string[]): string => (parts.length ? `${parts.map(quoted).join("&")}:*` : "");
  const forms = terms.length
    ? [...terms.map(quoted), all([`@${terms[0]}`])]
    : [all(termsOf(text)), all(speakerTerms(text))];
  return forms.filter(Boolean).join("|");
}

/** The conversations that have most of the words, in what was said before `before` or in a name. */
export async function searchConversations(tenant: Tenant, words: Word[], before?: string): Promise<Searched> {
  const [said, named] = await Promise.all([
    searchMessages(tenant, words, before),
    searchNames(tenant, words),
  ]);
  const chats = new Map<string, { words: number; best: Place }>();
  const byMerit = (a: Place, b: Place): number =>
    countOf(b.words) - countOf(a.words) ||
    countOf(b.inText) - countOf(a.inText) ||
    (b.seq ?? 0) - (a.seq ?? 0);
  for (const place of [...said.places.sort(byMerit), ...named]) {
    const chat = chats.get(place.id);
    // A search that goes on from another does not repeat what only a name matched.
    if (chat) chat.words |= place.words;
    else if (place.seq !== null || !before) chats.set(place.id, { words: place.words, best: place });
  }
  const hits = [...chats.values()]
    .map(({ words, best }) => ({
      best,
      inAll: countOf(words),
      inOne: best.seq === null ? Number.MAX_SAFE_INTEGER : countOf(best.words),
    }))
    .filter(({ inAll }) => inAll > words.length >> 1)
    .sort(
      (a, b) =>
        b.inAll - a.inAll || b.inOne - a.inOne || (a.best.at + a.best.id < b.best.at + b.best.id ? 1 : -1),
    );
  return { hits: hits.map(({ best }) => best), before: said.before };
}

function searchNames({ db, name }: Tenant, words: Word[]): Promise<Place[]> {
  const has = (word: Word): SQL => {
    const key = word.terms.length ? sql`split_part(audience, ':', -1)` : sql`session_key`;
    return sql`${holds(sql`chat_name`, word)} or ${holds(sql`topic`, word)} or strpos(lower(${key}), ${word.text}) > 0`;
  };
  return plannedRows(
    db,
    sql`select id, null as seq, null as speaker, null as text, ${isoOf(sql`coalesce(last_turn_at, created_at)`)} as at, words, 0 as "inText"
      from talaria.conversations, lateral (select ${bits(words, has)} as words) found where tenant = ${name} and words > 0`,
  );
}

async function searchMessages(
  tenant: Tenant,
  words: Word[],
  before?: string,
): Promise<{ places: Place[]; before?: string }> {
  const until = before ? exactTime(before) : sql`'infinity'`;
  const ours = sql`from talaria.messages where tenant = ${tenant.name} and created_at < ${until}`;
  const [span] = await plannedRows<Record<"newest" | "read" | "oldest", string | null>>(
    tenant.db,
    sql`select ${isoOf(sql`(select max(created_at) ${ours})`)} as newest, ${isoOf(sql`(select min(created_at) ${ours})`)} as oldest,
      ${isoOf(sql`(select created_at ${ours} order by created_at desc offset ${READ}::int limit 1)`)} as read`,
  );
  const { newest, read, oldest } = span ?? {};
  const recent = await placesIn(
    tenant,
    words,
    sql`m.created_at >= ${exactTime(read ?? "-infinity")} and m.created_at < ${until}`,
  );
  if (!newest || !read || !oldest || read === oldest) return { places: recent };

  const ends = [read];
  for (let back = Date.parse(newest) - Date.parse(read) + 60_000; ends.at(-1) !== "-infinity"; ) {
    back *= WIDENING;
    const end = Date.parse(newest) - back;
    ends.push(end > Date.parse(oldest) ? new Date(end).toISOString() : "-infinity");
  }
  const inIndex = (query: string, mask: number): Promise<Matches> | Matches =>
    !query || recent.filter(({ words }) => (words & mask) === mask).length >= COMMON
      ? { ids: [], before: read }
      : newestEntries(tenant, query, ends);
  const queries = words.map(queryOf).filter(Boolean);
  const older = await Promise.all([
    ...words.map((word, index) => inIndex(queryOf(word), 1 << index)),
    // Words that are each common may be rare together.
    ...(queries.length > 1
      ? [inIndex(queries.map((query) => `(${query})`).join("&"), 2 ** words.length - 1)]
      : []),
    newestUnindexed(tenant, words, read),
  ]);
  const ids = uuidArray([...new Set(older.flatMap(({ ids }) => ids))]);
  return {
    places: [...recent, ...(await placesIn(tenant, words, sql`m.id = any (${ids})`))],
    before: older
      .flatMap(({ before }) => before ?? [])
      .sort()
      .at(-1),
  };
}

function placesIn({ db, name }: Tenant, words: Word[], where: SQL): Promise<Place[]> {
  const inText = (word: Word): SQL =>
    word.terms.length
      ? sql`case when vector is null then ${holdsAnyForm(sql`text`, word)} else vector @@ ${word.terms.map(quoted).join("|")}::tsquery end`
      : holds(sql`text`, word);
  const bySpeaker = (word: Word): SQL => sql`${holds(sql`speaker`, word)} or lower(person) = ${word.text}`;
  return plannedRows(
    db,
    sql`select id, seq, speaker, text, ${isoOf(sql`created_at`)} as at, said | named as words, said as "inText" from (
        select conversation_id as id, seq, speaker, text, created_at, ${bits(words, inText)} as said, ${bits(words, bySpeaker)} as named
        from talaria.messages m left join lateral (select vector from talaria.search_entries where id = m.id and m.indexed limit 1) e on true
        where m.tenant = ${name} and ${where} and conversation_id is not null offset 0) places
      where said | named > 0`,
  );
}

/** Goes back from each of `ends` to the next, until it has enough. */
async function newestEntries({ db, name }: Tenant, query: string, ends: string[]): Promise<Matches> {
  const ids: string[] = [];
  for (const [index, from] of ends.slice(1).entries()) {
    const found = await plannedRows<{ id: string; at: string }>(
      db,
      sql`select id, ${isoOf(sql`at`)} as at from (
        select e.id, e.at from talaria.search_entries e join talaria.search_scopes s on s.id = e.scope_id
        where s.tenant = ${name} and e.vector @@ ${query}::tsquery and e.at >= ${exactTime(from)} and e.at < ${exactTime(ends[index] ?? from)}
        order by e.at desc fetch first (${MATCHES - ids.length}::int) rows with ties) newest order by newest.at desc`,
    );
    ids.push(...found.map(({ id }) => id));
    if (ids.length >= MATCHES) return { ids, before: found.at(-1)?.at };
  }
  return { ids };
}

/** The index has no commands, no ids of people, and not yet the messages that wait for it. */
async function newestUnindexed({ db, name }: Tenant, words: Word[], before: string): Promise<Matches> {
  const hasAny = sql.join(
    words.map((word) => sql`${holdsAnyForm(sql`text`, word)} or ${holds(sql`speaker`, word)}`),
    sql` or `,
  );
  const kinds = [
    sql`${IS_COMMAND} and (${hasAny})`,
    sql`not indexed and (${hasAny})`,
    ...words.flatMap(({ id }) => (id ? sql`person = ${id}` : [])),
  ].map((kind) => sql`select id, created_at from talaria.messages where tenant = ${name} and ${kind}`);
  const found = await plannedRows<{ id: string; at: string }>(
    db,
    sql`with found as materialized (${sql.join(kinds, sql` union `)})
      select id, ${isoOf(sql`created_at`)} as at from found where created_at < ${exactTime(before)}
      order by created_at desc fetch first (${MATCHES}::int) rows with ties`,
  );
  return { ids: found.map(({ id }) => id), before: found.length < MATCHES ? undefined : found.at(-1)?.at };
}
