// The console's searches, over all of a tenant's audiences. They split and stem words as the agent's search does.

import { type SQL, sql } from "drizzle-orm";
import { rows } from "../db/database.ts";
import { readable } from "../kernel/conversations/readers.ts";
import type { Tenant } from "../sdk/plugin.ts";
import { fold, keyTerms, possibleStems } from "../search/terms.ts";
import { cut, head } from "../text/clean.ts";

const MAX_WORDS = 16;
const SNIPPET_CHARS = 120;

/** A word of a query, or a pair of characters where the script has no spaces. */
export interface Word {
  /** As it was typed, for what has no index: names, ids and the newest messages. */
  text: string;
  /** The index terms that stand for it. */
  terms: string[];
}

export function wordsIn(query: string): Word[] {
  const folded = fold(head(query, 400)).trim();
  const stems = [...possibleStems(folded)];
  const words = folded.split(/\s+/).flatMap((typed) => {
    const terms = keyTerms(typed);
    const bare = typed.replace(/^\p{P}+|\p{P}+$/gu, "");
    // The parts of an id such as lark:ou_1 would each match far too much.
    if (/^[\x21-\x7e]+$/.test(bare) && terms.length > 1) return { text: bare, terms: [] };
    return terms.map((term) => ({
      text: terms.length === 1 && !/[^\p{sc=Latin}\p{sc=Cyrillic}\d]/u.test(bare) ? bare : term,
      terms: [term, ...stems.flatMap(([stem, of]) => (of === term ? stem : []))],
    }));
  });
  return words.length ? words.slice(0, MAX_WORDS) : [{ text: folded, terms: [] }];
}

export function holds(text: SQL, word: Word): SQL {
  return sql`strpos(lower(normalize(${text}, nfkc)), ${word.text}) > 0`;
}

/** For text that has no index. A stem is nearly always the start of the words that it stands for. */
export function holdsAnyForm(text: SQL, word: Word): SQL {
  const forms = [...new Set([word.text, ...word.terms.slice(0, 1)])];
  return sql`(${sql.join(
    forms.map((form) => holds(text, { ...word, text: form })),
    sql` or `,
  )})`;
}

/** Selects the session keys, audiences and people whose name has the word. */
export function keysNamed({ name }: Tenant, word: Word): SQL {
  return sql`with speakers as (
      select distinct conversation_id, person, speaker from ${readable.messages} m where tenant = ${name} and speaker is not null),
    named as (select * from speakers where ${holds(sql`speaker`, word)})
    select person from named where person is not null
    union select unnest(array[session_key, audience]) from ${readable.conversations} c where tenant = ${name}
      and (${holds(sql`chat_name`, word)} or kind = 'dm' and id in (select conversation_id from named))
    union select session_key from ${readable.conversations} c where tenant = ${name} and ${holds(sql`topic`, word)}`;
}

/** A match has most of the words. `score` counts those that a row has. */
export function matching(words: Word[], has: (word: Word) => SQL): { where: SQL; score: SQL } {
  const score = sql`(${sql.join(
    words.map((word) => sql`coalesce(${has(word)}, false)::int`),
    sql` + `,
  )})`;
  return { score, where: sql`${score} > ${words.length >> 1}::int` };
}

export interface Hit {
  id: string;
  /** Of the message with the most words. These are null if only the chat's name has any. */
  seq: number | null;
  speaker: string | null;
  text: string | null;
}

/** The conversations that have most of the words, in what was said or in a name. The best come first. */
export function searchConversations(
  { db, name }: Tenant,
  words: Word[],
  { limit, offset }: { limit: number; offset: number },
): Promise<Hit[]> {
  const places = words.map((word, index) => {
    const query = word.terms.map((term) => `'${term}'`).join("|");
    const indexed = sql`union select m.conversation_id, m.seq, ${index}::int, true from talaria.search_scopes s
      join talaria.search_entries e on e.scope_id = s.id and e.vector @@ ${query}::tsquery
      join ${readable.messages} m on m.id = e.id where s.tenant = ${name}`;
    const unindexed = query ? sql`(not indexed or kind in ('command', 'queued_command'))` : sql`true`;
    const inText = sql`(${unindexed} and ${holdsAnyForm(sql`text`, word)})`;
    return sql`select conversation_id as id, seq, ${index}::int as word, ${inText} as in_text from ${readable.messages} m
        where tenant = ${name} and (${inText} or ${holds(sql`speaker`, word)} or lower(person) = ${word.text})
      union select id, null::int, ${index}::int, false from ${readable.conversations} c
        where tenant = ${name} and ${holds(sql`concat_ws(' ', chat_name, topic, ${query ? sql`split_part(audience, ':', -1)` : sql`session_key`})`, word)}
      ${query ? indexed : sql``}`;
  });
  return rows(
    db,
    sql`with places as (${sql.join(places, sql` union `)}),
      chats as (select id, count(distinct word) as words from places where id is not null group by id),
      best as (
        select distinct on (id) id, seq, count(distinct word) as words from places where seq is not null
        group by id, seq order by id, words desc, count(*) filter (where in_text) desc, seq desc)
      select chats.id, m.seq, m.speaker, m.text from chats left join best using (id)
        left join ${readable.messages} m on m.conversation_id = chats.id and m.seq = best.seq
      where chats.words > ${words.length >> 1}::int
      order by chats.words desc, best.words desc nulls first, m.created_at desc, chats.id limit ${limit}::int offset ${offset}::int`,
  );
}

/** The part of a text where the first of the words is. */
export function snippet(text: string, words: Word[] = []): string {
  const lower = text.toLowerCase();
  const found = words.flatMap(
    (word) => [word.text, ...word.terms].map((form) => lower.indexOf(form)).find((at) => at >= 0) ?? [],
  );
  const first = found.length ? Math.min(...found) : 0;
  const start = first < SNIPPET_CHARS / 2 ? 0 : head(text, first - SNIPPET_CHARS / 4).length;
  return cut((start ? "…" : "") + text.slice(start), SNIPPET_CHARS);
}
