// The questions that the agent could not answer. They are read from the turns, so erasure and an editor's sight
// need nothing here.

import { and, eq, lt, sql } from "drizzle-orm";
import { defineExtensionPoint, type Tenant, z } from "../../sdk/index.ts";
import { plannedRows, readable, rows, timestamp, uuidArray } from "../../sdk/tables.ts";
import { cut, DAY_MS, sha256 } from "../../sdk/text.ts";
import { answeredAmong } from "./answers/find.ts";
import { documentedAmong } from "./search.ts";
import { DOCUMENTS } from "./store.ts";
import { closedGaps } from "./tables.ts";
import { NOTHING_FOUND } from "./tools.ts";

export const GAP_DAYS = 30;
/** Only this many of the newest searches, and of the newest turns, are looked at. */
const MOST_READ = 5000;
const MOST_CHECKED = 150;
const SHOWN = 30;
const VERDICTS = "gaps";

/** How a reply starts when the documents that were found did not help. PostgreSQL reads this pattern. */
const ADMITS =
  "\\m(I|we) ?(do not|don.t|could not|couldn.t|cannot|can.t|did not|didn.t|am unable to|was unable to|wasn.t able to) (know|find|see any|have (any|that|enough|the) information)|documents? (do|does)( not|n.t) (say|mention|cover)|(没有|未能?|没能|无法)(找到|查到)|[找查]不到|我不(知道|清楚)|(没有|未)提[到及]";

export interface Unanswered {
  turnId: string;
  question: string;
}

/** A plug-in that knows of turns which the agent could not answer, as by handing them to a person, lists them here. */
export const unanswered =
  defineExtensionPoint<(tenant: Tenant, since: Date, limit: number) => Promise<Unanswered[]>>(
    "knowledge.unanswered",
  );

export interface Gap extends Unanswered {
  key: string;
  agent: string;
  turns: Set<string>;
  /** When it was last asked, in milliseconds. */
  at: number;
  /** Some turn had documents for it, and they were not enough. */
  despiteDocuments: boolean;
}

interface AskedTurn {
  id: string;
  agent: string;
  asked: string | null;
  hadDocuments: boolean;
  at: number;
}

/** Questions are one if they differ only in case, width, spacing or a closing mark. */
export function gapKey(agent: string, question: string): string {
  const words = cut(question, 200)
    .normalize("NFKC")
    .toLowerCase()
    .split(/[\s?!.,。]+/u);
  return sha256([agent, ...words.filter(Boolean)].join(" ")).slice(0, 32);
}

export async function closeGap(tx: Tenant, key: string): Promise<void> {
  await tx.db
    .delete(closedGaps)
    .where(
      and(
        eq(closedGaps.tenant, tx.name),
        lt(closedGaps.closedAt, sql`now() - make_interval(days => ${GAP_DAYS + 1})`),
      ),
    );
  await tx.db
    .insert(closedGaps)
    .values({ tenant: tx.name, key })
    .onConflictDoUpdate({ target: [closedGaps.tenant, closedGaps.key], set: { closedAt: sql`now()` } });
}

/** Returns the turns with these ids, and the recent ones that had documents and still said that they did not know. Newest first. */
function turnsOf({ db, name, sight }: Tenant, ids: string[], since: Date): Promise<AskedTurn[]> {
  const hadDocuments = sql`coalesce(array_to_string(used, ' ') ~ '(^| )(document|answer):', false)`;
  const admits = sql`coalesce(left(reply, 200) ~* ${ADMITS}, false)`;
  return plannedRows(
    db,
    sql`select t.id, c.agent, ${hadDocuments} as "hadDocuments", (extract(epoch from t.created_at) * 1000)::float8 as at,
        (select left(text, 2000) from ${readable.messages} m where conversation_id = t.conversation_id and seq = t.to_seq and kind <> 'dropped') as asked
      from ${readable.turns} t join ${readable.conversations} c on c.id = t.conversation_id
      where t.tenant = ${name} and ${sight.turn(sql`t.id`)} and t.id = any (${uuidArray(ids)} || array(
        select id from (select * from ${readable.turns} t where tenant = ${name} and created_at >= ${timestamp(since)} order by created_at desc limit ${MOST_READ}::int) t
        where ${hadDocuments} and ${admits}))
      order by t.created_at desc`,
  );
}

async function askedGaps(tenant: Tenant): Promise<Gap[]> {
  const since = new Date(tenant.now().getTime() - GAP_DAYS * DAY_MS);
  const searches = await tenant.conversations.callsCiting(NOTHING_FOUND, since, MOST_READ);
  const searched = new Map<string, string[]>();
  // A search that was tried again in other words is judged by that try.
  for (const { turnId, input, retried } of searches)
    if (!retried) searched.set(turnId, [...(searched.get(turnId) ?? []), String(input.query ?? "")]);
  const lists = await Promise.all(
    tenant.extensions(unanswered).map((list) => list(tenant, since, MOST_READ)),
  );
  const handed = new Map(lists.flat().map(({ turnId, question }) => [turnId, [question]]));
  const turns = await turnsOf(tenant, [...searched.keys(), ...handed.keys()], since);
  const gaps = new Map<string, Gap>();
  for (const { id, agent, asked, hadDocuments, at } of turns) {
    const questions = handed.get(id) ?? searched.get(id) ?? [asked ?? ""];
    for (const question of questions.filter((text) => text.trim())) {
      const key = gapKey(agent, question);
      const gap = gaps.get(key) ?? {
        key,
        agent,
        question,
        at,
        turnId: id,
        turns: new Set(),
        despiteDocuments: false,
      };
      gap.turns.add(id);
      gap.despiteDocuments ||= hadDocuments && questions !== searched.get(id);
      gaps.set(key, gap);
    }
  }
  return [...gaps.values()].sort((a, b) => b.turns.size - a.turns.size);
}

/** A question that some document answers is no gap: its asker was not a reader, or the document is new. */
async function coveredAmong(tenant: Tenant, gaps: Gap[]): Promise<Set<Gap>> {
  const open = new Set<Gap>();
  for (const agent of tenant.agents.values()) {
    const own = gaps.filter((gap) => gap.agent === agent.id);
    const [answered, documented] = await Promise.all([
      answeredAmong(
        tenant,
        agent,
        own.map(({ question }) => question),
      ),
      documentedAmong(
        tenant,
        agent,
        own.flatMap(({ question, despiteDocuments }) => (despiteDocuments ? [] : question)),
      ),
    ]);
    for (const gap of own) if (!answered.has(gap.question) && !documented.has(gap.question)) open.add(gap);
  }
  return new Set(gaps.filter((gap) => !open.has(gap)));
}

/** It changes with anything that could change what a question finds. */
async function knowledgeVersion({ db, name, settingsVersion }: Tenant): Promise<string> {
  const [found] = await rows(
    db,
    sql`select (select sum(hashtext(shown::text)) from ${DOCUMENTS} where s.tenant = ${name} and not missing) as documents,
      (select sum(hashtext(id || question || answer)) from talaria.approved_answers where tenant = ${name}) as answers`,
  );
  return JSON.stringify([settingsVersion, found]);
}

const verdicts = z.object({ version: z.string(), covered: z.array(z.tuple([z.string(), z.boolean()])) });

/** The most asked come first. Judging them reads much of the index, so the verdicts are kept until the knowledge changes. */
export async function openGaps(tenant: Tenant): Promise<Gap[]> {
  const closed = await tenant.db.select().from(closedGaps).where(eq(closedGaps.tenant, tenant.name));
  const closedAt = new Map(closed.map(({ key, closedAt }) => [key, closedAt.getTime()]));
  const asked = (await askedGaps(tenant)).filter(({ key, at }) => at > (closedAt.get(key) ?? 0));
  const version = await knowledgeVersion(tenant);
  const stored = verdicts.safeParse(await tenant.storage.get(VERDICTS)).data;
  const covered = new Map(stored?.version === version ? stored.covered : []);
  const [open, known] = [[] as Gap[], covered.size];
  const keyOf = (gap: Gap): string => `${gap.key} ${gap.despiteDocuments}`;
  for (let from = 0; from < Math.min(asked.length, MOST_CHECKED) && open.length < SHOWN; from += SHOWN) {
    const batch = asked.slice(from, from + SHOWN);
    const unjudged = batch.filter((gap) => !covered.has(keyOf(gap)));
    const found = await coveredAmong(tenant, unjudged);
    for (const gap of unjudged) covered.set(keyOf(gap), found.has(gap));
    open.push(...batch.filter((gap) => !covered.get(keyOf(gap))));
  }
  if (covered.size > known)
    await tenant.storage.set(VERDICTS, { version, covered: [...covered].slice(-4 * MOST_CHECKED) });
  return open.slice(0, SHOWN);
}
