// Earlier chat, made searchable. It starts no turn and enters no prompt.
import { randomUUID } from "node:crypto";
import { sql } from "drizzle-orm";
import { type Db, json, rows } from "../../db/database.ts";
import { lockAcrossConversations } from "../../kernel/conversations/forget.ts";
import type { ConversationKey } from "../../kernel/ingress/keys.ts";
import { addEntries, lockIndex, type Searchable } from "../../search/entries.ts";

export interface Earlier {
  home: ConversationKey;
  sourceId: string;
  speaker?: string;
  at: Date;
  text: string;
}

/** Returns how many were new. */
export async function importHistory(db: Db, tenant: string, earlier: Earlier[]): Promise<number> {
  const unique = new Map<string, object>();
  for (const [place, { home, ...message }] of earlier.entries()) {
    const key = `${home.channel} ${message.sourceId}`;
    if (!unique.has(key)) unique.set(key, { ...home, ...message, place, id: randomUUID() });
  }
  const given = [...unique.values()];
  return db.transaction(async (tx) => {
    await lockAcrossConversations(tx, tenant);
    const stored = await rows<Searchable>(
      tx,
      sql`with fresh as (
          select *, row_number() over (partition by "sessionKey" order by place desc) - 1 as from_end
          from json_to_recordset(${json(given)}) as g(id uuid, place int, agent text, channel text, kind text,
            "sessionKey" text, audience text, "sourceId" text, speaker text, at timestamptz, text text)
          where (select id from talaria.messages where tenant = ${tenant} and channel = g.channel and source_id = g."sourceId") is null),
        home as (
          insert into talaria.conversations as c (tenant, agent, channel, kind, session_key, audience, last_seq)
          select ${tenant}, agent, channel, kind, "sessionKey", audience, count(*) from fresh
          group by agent, channel, kind, "sessionKey", audience order by "sessionKey"
          on conflict (tenant, session_key) do update set last_seq = c.last_seq + excluded.last_seq
          returning id, session_key, audience, last_seq),
        stored as (
          insert into talaria.messages (id, tenant, channel, source_id, conversation_id, seq, kind, speaker, text, indexed, created_at)
          select fresh.id, ${tenant}, channel, "sourceId", home.id, last_seq - from_end, 'imported', speaker, text, true, at
          from fresh join home on session_key = "sessionKey" order by place
          on conflict do nothing returning id, conversation_id, speaker, text, created_at)
        select stored.id, home.audience as scope, speaker, text, created_at::text as at
        from stored join home on home.id = conversation_id`,
    );
    await lockIndex(tx, tenant);
    await addEntries(tx, tenant, stored);
    return stored.length;
  });
}
