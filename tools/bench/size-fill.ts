// Fills a database of the released schema with one tenant's four months of chat, in plain SQL.
// Turn number `n` decides everything about its rows, so each table is written in one pass and in time order.

import postgres from "postgres";
import { speakerTerms } from "../../src/search/entries.ts";
import { termsOf } from "../../src/search/terms.ts";

export const DAYS = 120;
export const GROUPS = 50;
const TURNS_PER_THREAD = 7;
const TURNS_PER_DM = 125;
const SENTENCES = 50_000;
const VOCABULARY = 20_000;
/** This person starts one in a hundred of the turns in groups and threads. */
export const TALKER = "lark:ou_0";

const syllables = (n: number, count: number) =>
  Array.from({ length: count }, (_, place) => {
    const digit = Math.floor(n / 60 ** place) % 60;
    return "bdfgkmnprtvz"[digit % 12]! + "aiouo"[Math.floor(digit / 12)]! + (digit < 48 ? "" : "k");
  }).join("");

/** A made-up word. The first is the commonest. */
export const word = (rank: number) => `${syllables(rank, 3)}x`;
export const nameOf = (person: number) => `Z${syllables(person % 300, 2)} Q${syllables(person, 3)}`;
export const groupKey = (n: number) => `agent:main:feishu:lark:group:oc_group${n}`;

/** Sentences of eight words, with the frequencies of prose. */
export function sentences() {
  let seed = 1;
  const next = () => {
    seed = (seed * 48_271) % 2_147_483_647;
    return word(Math.floor(VOCABULARY ** (seed / 2_147_483_647)) - 1);
  };
  return Array.from({ length: SENTENCES }, () => Array.from({ length: 8 }, next).join(" "));
}

const vectorOf = (terms: string[]) => terms.map((term) => `'${term}':1`).join(" ");
const id = (kind: string, number: string) => `md5('${kind}' || ${number})::uuid`;
const LARGE = ["messages", "turns", "steps", "outbox", "usage", "search_entries", "search_terms"];

export async function fill(url: string, messages: number, say: (line: string) => void) {
  const turns = messages / 2;
  const people = Math.ceil(turns / 2 / TURNS_PER_DM);
  const connection = {
    search_path: "talaria",
    maintenance_work_mem: "1GB",
    work_mem: "512MB",
    jit: "off",
    synchronize_seqscans: "off",
  };
  // As a replica it checks no foreign keys.
  const sql = postgres(url, { max: 2, connection: { ...connection, session_replication_role: "replica" } });

  const texts = sentences();
  const names = Array.from({ length: people }, (_, n) => nameOf(n));
  for (const [table, values, terms] of [
    ["sentences", texts, termsOf],
    ["names", names, speakerTerms],
  ] as const)
    await sql`create table public.${sql(table)} as select (n - 1)::int as n, text, vector::tsvector
      from unnest(${values}::text[], ${values.map((text) => vectorOf(terms(text)))}::text[]) with ordinality as t(text, vector, n)`;

  // Half of the turns are in DMs, a quarter in groups, and a quarter in the groups' threads.
  await sql.unsafe(`create table public.plan as
    select n, chat, seq, ${id("c", "chat")} as conversation_id, ${id("t", "n")} as turn_id,
      case when n % 4 < 2 then chat when n / 4 % 101 = 0 then 0 else abs(hashint4(n) % ${people}) end as person,
      case when n % 4 < 2 then chat else ${people} + (chat - ${people}) % ${GROUPS} end as audience,
      now() - interval '${DAYS} days' * (1 - n / ${turns}::float8) - interval '1 minute' as at,
      abs(hashint4(n + ${turns}) % ${SENTENCES}) as asked, abs(hashint4(-n) % ${SENTENCES}) as answered
    from generate_series(0, ${turns - 1}) n, lateral (select
      case n % 4 when 2 then ${people} + n / 4 % ${GROUPS} when 3 then ${people + GROUPS} + n / 4 / ${TURNS_PER_THREAD}
        else (n / 4 * 2 + n % 4) % ${people} end as chat,
      1 + 2 * case n % 4 when 2 then n / 4 / ${GROUPS} when 3 then n / 4 % ${TURNS_PER_THREAD}
        else (n / 4 * 2 + n % 4) / ${people} end as seq) place`);
  const audience = `case when audience < ${people} then 'agent:main:feishu:lark:dm:oc_' || audience
    else '${groupKey(0).slice(0, -1)}' || audience - ${people} end`;
  await sql.unsafe(`insert into conversations (id, tenant, agent, channel, session_key, audience, kind,
      last_seq, wanted_seq, answered_seq, observed_seq, last_turn_at, created_at)
    select ${id("c", "chat")}, 't0', 'main', 'lark', ${audience} || case when chat = audience then '' else ':thread:omt_' || chat end,
      ${audience}, case when chat < ${people} then 'dm' else 'group' end, max(seq) + 1, max(seq), max(seq), max(seq), max(at), min(at)
    from public.plan group by chat, audience order by chat;
    insert into search_scopes select ${id("s", "audience")}, 't0', ${audience}, 2 * count(*), 16 * count(*)
    from public.plan group by audience`);

  const said = `public.plan p join public.sentences q on q.n = asked join public.sentences a on a.n = answered`;
  const named = `${said} join public.names who on who.n = person`;
  const both = `(values (false), (true)) as side(reply)`;
  const address = `'{"chatId":"oc_' || audience || '","messageId":"om_' || p.n || '","direct":' || (chat < ${people}) || '}'`;
  const rows: Record<string, string> = {
    messages: `(id, tenant, channel, source_id, conversation_id, seq, kind, person, speaker, text, detail, indexed, created_at)
      select m.* from ${named}, lateral (values
        (${id("m", "p.n")}, 't0', 'lark', 'om_' || md5(p.n::text), conversation_id, seq, 'chat', 'lark:ou_' || person, who.text, q.text,
          ('{"address":' || ${address} || ',"admin":false,"mayTeach":true,"observe":50}')::json, true, at),
        (turn_id, 't0', 'lark', null, conversation_id, seq + 1, 'reply', null, null, a.text, '{}', true, at + interval '3 s')) m`,
    turns: `(id, tenant, conversation_id, session, from_seq, to_seq, status, reason, reply, iterations, created_at, ended_at)
      select turn_id, 't0', conversation_id, 1, seq, seq, case when p.n % 499 = 0 then 'failed' else 'completed' end,
        case when p.n % 499 = 0 then 'error' else 'answered' end, a.text, 1, at, at + interval '1 ms' * (1000 + asked % 9000) from ${said}`,
    steps: `(conversation_id, session, turn_id, body, created_at)
      select conversation_id, 1, turn_id, (case when reply
        then '{"content":[{"type":"text","text":"' || a.text || '"}],"stop":"end","usage":{"input":100,"output":8,"cacheRead":0,"cacheWrite":0},"model":"claude-sonnet-5-6","kind":"reply","iteration":1,"ms":3000}'
        else '{"kind":"user","content":[{"type":"text","text":"<message id=\\"ou_' || person || '\\">\\n' || q.text || '\\n</message>"}]}' end)::json, at
      from ${said}, lateral (select reply from ${both} where p.n is not null offset 0) side`,
    // Finished sends are pruned after 30 days.
    outbox: `(tenant, channel, conversation_id, turn_id, address, payload, status, attempts, due_at, give_up_at, receipt, error, created_at)
      select 't0', 'lark', conversation_id, turn_id, (${address})::json, ('{"text":"' || a.text || '"}')::json,
        case when p.n % 997 = 0 then 'failed' else 'delivered' end, 1, at, at + interval '1 day',
        case when p.n % 997 <> 0 then 'om_bot_old' || p.n end, case when p.n % 997 = 0 then 'The bot is not in the chat.' end, at
      from ${said} where at > now() - interval '31 days'`,
    usage: `(tenant, agent, channel, person, conversation_id, purpose, model, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, created_at)
      select 't0', 'main', 'lark', 'lark:ou_' || person, conversation_id, 'turn', 'claude-sonnet-5-6', 100 + asked % 900, 8 + answered % 200, 4000, 0, at
      from public.plan`,
    search_entries: `select e.id, ${id("s", "audience")}, 8, e.at, e.vector from ${named}, lateral (values
      (${id("m", "p.n")}, at, who.vector || q.vector), (turn_id, at + interval '3 s', a.vector)) e(id, at, vector)`,
    // These counts would be the largest table, so only the groups and one DM in twenty get theirs.
    search_terms: `select ${id("s", "audience")}, term, count(*) from ${named}, unnest(
        tsvector_to_array(who.vector || q.vector) || tsvector_to_array(a.vector)) term
      where audience >= ${people} or audience % 20 = 0 group by audience, term`,
  };
  await Promise.all(
    LARGE.map((table) =>
      sql.begin(async (tx) => {
        const indexes =
          await tx`select indexrelid::regclass::text as name, pg_get_indexdef(indexrelid) as definition
          from pg_index where indrelid = ${table}::regclass and not indisprimary`;
        for (const { name } of indexes) await tx.unsafe(`drop index ${name}`);
        await tx.unsafe(`set local enable_mergejoin = off; insert into ${table} ${rows[table]}`);
        for (const { definition } of indexes) await tx.unsafe(definition);
        say(`Filled ${table}`);
      }),
    ),
  );
  await sql.unsafe(`insert into audit (tenant, actor, action, target, created_at)
      select 't0', 'admin', 'transcript.read', conversation_id, at from public.plan where n % 25 = 0;
    insert into memories (tenant, agent, target, owner, audience, content, tags, terms, touched_at, created_at)
      select 't0', 'main', 'memory', ${audience}, ${audience}, q.text, '{}', tsvector_to_array(q.vector), now(), at
      from ${said} where p.n % 251 = 0;
    insert into memory_versions (memory_id, version, content, audience) select id, 1, content, audience from memories;
    drop table public.plan, public.sentences, public.names`);
  await sql`vacuum analyze`;
  await sql.end();
}

/**
 * Adds what the released schema has no place for: ratings, the groups' names, and the last month's versions of the settings.
 * It also gives the talker a note in each group, and has long conversations read only their last steps, as after a summary.
 */
export async function fillMigrated(sql: postgres.Sql) {
  await sql.unsafe(`update talaria.turns set settings_version = 'v' || extract(week from created_at), model = 'claude-sonnet-5-6'
      where tenant = 't0' and created_at > now() - interval '31 days';
    update talaria.usage set turn_id = ${id("t", "id - 1")} where tenant = 't0' and created_at > now() - interval '31 days';
    update talaria.conversations set chat_name = '项目 Team ' || substring(audience from '\\d+$') where kind = 'group';
    update talaria.memory_versions set author = '${TALKER}' where memory_id in (
      select distinct on (owner) id from talaria.memories where owner like '%:group:%');
    update talaria.conversations c set history_from = (
        select id from talaria.steps where conversation_id = c.id order by session desc, id desc offset 99 limit 1)
      where last_seq > 1000;
    insert into talaria.ratings (tenant, turn_id, person, rating, comment, at, turn_at, settings_version)
      select 't0', t.id, 'lark:ou_' || n % 1000, case when n % 5 = 0 then 'down' else 'up' end,
        case when n % 10 = 0 then 'This is out of date.' end, date_trunc('second', ended_at), created_at, settings_version
      from generate_series(0, (select count(*) from talaria.turns), 51) n join talaria.turns t on t.id = ${id("t", "n")}`);
  await sql`vacuum analyze talaria.conversations, talaria.turns, talaria.usage, talaria.ratings`;
}
