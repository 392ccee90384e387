// A large erasure goes in batches, so that no conversation waits long for it. It is recorded first, and resumed after a crash.

import { and, eq, type SQL, sql } from "drizzle-orm";
import { z } from "zod";
import { rows, timestamp } from "../../db/database.ts";
import type { JobContext, Tenant } from "../../sdk/plugin.ts";
import { recordAudit } from "../tenants/audit.ts";
import { type Erased, removeConversations, removeOlderThan, removePerson, removeSome } from "./erase.ts";
import { erasures } from "./tables.ts";

const BATCH_MESSAGES = 500;
const BATCH_CONVERSATIONS = 10;
/** An erasure that has made no progress for this long has lost its process. */
const STALLED = sql.raw("interval '20 seconds'");

type Request = Pick<typeof erasures.$inferSelect, "kind" | "target" | "caller">;

/** Returns whether there was such a conversation. */
export async function eraseConversation(tenant: Tenant, caller: string, id: string): Promise<boolean> {
  if (!z.guid().safeParse(id).success) return false;
  return recorded(tenant, { kind: "conversation", target: id, caller }, async (progress) => {
    await thinOut(tenant, sql`conversation_id = ${id}`, progress);
    return tenant.transaction(async (tx) => {
      const found = await removeConversations(tx, [id]);
      if (found) await recordAudit(tx, caller, "conversation.erase", id);
      return found;
    });
  });
}

/** Returns nothing for a name that the tenant has never seen. */
export function erasePerson(tenant: Tenant, caller: string, person: string): Promise<Erased | undefined> {
  return recorded(tenant, { kind: "person", target: person, caller }, async (progress) => {
    const erased = { conversations: 0, messages: await thinOut(tenant, sql`person = ${person}`, progress) };
    const own = await rows<{ id: string; said: number }>(
      tenant.db,
      sql`select c.id, count(*)::int as said from talaria.messages m join talaria.conversations c on c.id = m.conversation_id
        where m.tenant = ${tenant.name} and m.person = ${person} and c.kind <> 'group' group by c.id
        having not exists (select from talaria.messages where conversation_id = c.id and person <> ${person})`,
    );
    while (own.length > BATCH_CONVERSATIONS) {
      const batch = own.splice(0, BATCH_CONVERSATIONS);
      await progress();
      await tenant.transaction((tx) =>
        removeConversations(
          tx,
          batch.map(({ id }) => id),
        ),
      );
      erased.conversations += batch.length;
      erased.messages += batch.reduce((sum, { said }) => sum + said, 0);
    }
    return removePerson(tenant, caller, person, erased);
  });
}

/** Removes the oldest of the matching messages while they are many. Each conversation keeps one, by which the last step finds it. */
async function thinOut(tenant: Tenant, which: SQL, progress: () => Promise<unknown>): Promise<number> {
  const matching = sql`from talaria.messages where tenant = ${tenant.name} and ${which} and kind <> 'reply'`;
  const counts = await rows<{ id: string; count: number }>(
    tenant.db,
    sql`select conversation_id as id, count(*)::int as count ${matching} and conversation_id is not null group by 1 order by 2 desc`,
  );
  const total = counts.reduce((sum, { count }) => sum + count, 0);
  let removed = 0;
  for (const { id, count } of counts) {
    for (let left = count - 1; left > 0 && total - removed > BATCH_MESSAGES; left -= BATCH_MESSAGES) {
      const batch = await rows<{ id: string }>(
        tenant.db,
        sql`select id ${matching} and conversation_id = ${id} order by seq limit ${Math.min(left, BATCH_MESSAGES)}`,
      );
      await progress();
      await tenant.transaction((tx) =>
        removeSome(
          tx,
          id,
          batch.map((message) => message.id),
        ),
      );
      removed += batch.length;
    }
  }
  return removed;
}

/** `work` calls `progress` before each batch. An erasure that needs none is one transaction, and is never recorded. */
async function recorded<T>(
  { db, name }: Tenant,
  request: Request,
  work: (progress: () => Promise<unknown>) => Promise<T>,
): Promise<T> {
  const result = await work(() =>
    db
      .insert(erasures)
      .values({ tenant: name, ...request })
      .onConflictDoUpdate({
        target: [erasures.tenant, erasures.kind, erasures.target],
        set: { touchedAt: sql`now()` },
      }),
  );
  await db
    .delete(erasures)
    .where(
      and(eq(erasures.tenant, name), eq(erasures.kind, request.kind), eq(erasures.target, request.target)),
    );
  return result;
}

export async function resumeErasures({ services: { db }, tenants }: JobContext): Promise<void> {
  const stalled = await db
    .update(erasures)
    .set({ touchedAt: sql`now()` })
    .where(sql`touched_at < now() - ${STALLED}`)
    .returning();
  for (const { tenant: name, kind, target, caller } of stalled) {
    const tenant = tenants.find((known) => known.name === name);
    if (tenant) await (kind === "person" ? erasePerson : eraseConversation)(tenant, caller, target);
  }
}

/** Erases from the oldest on, a stretch of time in each transaction. What a crash leaves, the next run takes. */
export async function eraseOlderThan(tenant: Tenant, before: Date, signal: AbortSignal): Promise<void> {
  for (let done = new Date(0); done < before && !signal.aborted; ) {
    const [next] = await rows<{ at: string }>(
      tenant.db,
      sql`select to_json(created_at) as at from talaria.messages
        where tenant = ${tenant.name} and created_at >= ${timestamp(done)} and created_at < ${timestamp(before)}
        order by created_at offset ${BATCH_MESSAGES} limit 1`,
    );
    done = next ? new Date(Math.min(Date.parse(next.at) + 1, before.getTime())) : before;
    await removeOlderThan(tenant, done);
  }
}
