// Forgetting: strength = quality × exp(−decay_rate × days since written or recalled / (1 + degree / 5)).
import { type SQL, sql } from "drizzle-orm";
import { rows, timestamp } from "../../db/database.ts";
import type { Core } from "../../kernel/services.ts";
import { announceChange } from "./readers.ts";
import type { NoteLocation } from "./scope.ts";

const ARCHIVE_BELOW = 0.2;

/** Of a row of `memories`. PostgreSQL treats underflow as an error, hence the bound. */
export function strengthAt(now: Date): SQL<number> {
  return sql<number>`case when tier = 'core' then quality else quality * exp(-least(50, decay_rate
    * greatest(0, extract(epoch from ${timestamp(now)} - touched_at)::float8) / 86400 / (1 + degree / 5.0))) end`;
}

export async function archiveFaded({ db, now }: Core): Promise<void> {
  const shelves = await rows<NoteLocation>(
    db,
    sql`with faded as (
        update talaria.memories set archived = true where id in (
          select id from talaria.memories where not archived and tier <> 'core' and ${strengthAt(now())} < ${ARCHIVE_BELOW}::float8
          for no key update skip locked)
        returning tenant, agent, target, owner)
      select distinct * from faded`,
  );
  for (const shelf of shelves)
    await db.transaction((tx) => announceChange(tx, shelf, { author: null, now: now() }));
  await rows(db, sql`delete from talaria.memory_uses where created_at < now() - interval '30 days'`);
}
