// A note goes with the messages that it was learned from, when the platform deletes them or moves them away.
import { sql } from "drizzle-orm";
import type { Tenant } from "../../sdk/index.ts";
import { readable, rows, uuidArray } from "../../sdk/tables.ts";
import { eraseNotes } from "./erase.ts";
import { memoryKey } from "./key.ts";
import { ANSWERED, skipReviews } from "./review-queue.ts";

export async function eraseLearned(tx: Tenant, turnIds: string[]): Promise<void> {
  if (turnIds.length === 0) return;
  const chats = await rows<{ id: string; agent: string; turns: string[] }>(
    tx.db,
    sql`select c.id, c.agent, json_agg(t.id) as turns from ${readable.turns} t join ${readable.conversations} c on c.id = t.conversation_id
      where t.tenant = ${tx.name} and t.id = any (${uuidArray(turnIds)}) group by 1, 2`,
  );
  for (const { id, agent, turns } of chats) await eraseLearnedIn(tx, id, agent, turns);
}

async function eraseLearnedIn(tx: Tenant, id: string, agent: string, turnIds: string[]): Promise<void> {
  const settings = tx.agents.get(agent);
  const reach = settings ? memoryKey.of(settings).review_every : 0;
  await skipReviews(tx, sql`id = ${id}`);
  // A review's notes name only the last of the turns that it read, and are written after that one has ended.
  const learned = await rows<{ id: string }>(
    tx.db,
    sql`with reviewed as (
        select later.id, later.ended_at from ${readable.turns} gone, lateral (
          select id, ended_at from ${readable.turns} t where conversation_id = ${id} and to_seq > gone.to_seq and ${ANSWERED}
          order by to_seq limit greatest(${reach}::int - 1, 0)) later
        where gone.id = any (${uuidArray(turnIds)}))
      select distinct m.id from talaria.memories m join talaria.memory_versions v on v.memory_id = m.id
      where m.tenant = ${tx.name} and v.conversation_id = ${id} and (v.turn_id = any (${uuidArray(turnIds)})
        or exists (select from reviewed where reviewed.id = v.turn_id and v.created_at > reviewed.ended_at))`,
  );
  await eraseNotes(
    tx,
    learned.map((note) => note.id),
    true,
  );
}
