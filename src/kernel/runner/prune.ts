// The daily job that keeps tables from growing without bound.

import { sql } from "drizzle-orm";
import { rows, timestamp } from "../../db/database.ts";
import { removeInPages } from "../../db/pages.ts";
import type { JobContext, Tenant } from "../../sdk/plugin.ts";
import { DAY_MS } from "../../text/time.ts";
import { pruneKeys, pruneSteps } from "../conversations/erase.ts";
import { eraseOlderThan } from "../conversations/erase-in-batches.ts";
import { pruneFiles } from "../conversations/message-files.ts";

/** How long finished sends, single model calls and steps that no request needs are kept. */
const FINISHED_DAYS = 30;
/** Longer than any sender goes on retrying. */
const KEY_DAYS = 7;
/** A sum of this many calls fits an integer column, at two million tokens each. */
const BATCH = 1000;

/** Applies each tenant's retention period, and removes finished rows. */
export async function prune({ services: { db, now }, tenants, signal }: JobContext): Promise<void> {
  const daysAgo = (days: number): Date => new Date(now().getTime() - days * DAY_MS);
  const finished = daysAgo(FINISHED_DAYS);
  // This comes before retention, so that the keys which that leaves behind get their full time.
  await pruneKeys(db, daysAgo(KEY_DAYS), signal);
  for (const tenant of tenants) {
    if (signal.aborted) return;
    try {
      if (tenant.retention_days) await eraseOlderThan(tenant, daysAgo(tenant.retention_days), signal);
      await sumOldUsage(tenant, finished, signal);
      await forgetErased(tenant, finished);
      await pruneAudit(tenant, daysAgo(tenant.audit_days), signal);
    } catch (error) {
      tenant.log.error({ error }, "the retention period was not applied; it is tried again tomorrow");
    }
  }
  await removeInPages(
    db,
    "outbox",
    sql`t.created_at < ${timestamp(finished)} and t.status <> 'pending'`,
    signal,
  );
  await pruneSteps(db, finished, signal);
  await pruneFiles(db, daysAgo(1), signal);
  await rows(db, sql`delete from talaria.erased_turns where created_at < ${timestamp(daysAgo(1))}`);
  await rows(db, sql`delete from talaria.daily_tokens where day < ${timestamp(finished)}`);
}

/** Replaces the rows of single model calls with one sum for each day, person, model and purpose. */
async function sumOldUsage({ db, name, timezone }: Tenant, before: Date, signal: AbortSignal): Promise<void> {
  const tokens = ["input", "output", "cache_read", "cache_write"].map((kind) => `${kind}_tokens`);
  for (let more = true; more && !signal.aborted; ) {
    const summed = await rows(
      db,
      sql`with gone as (
          delete from talaria.usage where id in (
            select id from talaria.usage where tenant = ${name} and created_at < ${timestamp(before)} and calls is null
            order by created_at limit ${BATCH}::int) returning *)
        insert into talaria.usage (tenant, agent, channel, person, purpose, model, created_at, calls, ${sql.raw(tokens.join())})
        select tenant, agent, channel, person, purpose, model, min(created_at), count(*), ${sql.raw(tokens.map((column) => `sum(${column})`).join())}
        from gone group by tenant, agent, channel, person, purpose, model, (created_at at time zone ${timezone})::date returning 1`,
    );
    more = summed.length > 0;
  }
}

/** The longest local day has 25 hours. Rows from before `since` have been summed, which keeps no digest. */
async function forgetErased({ db, name }: Tenant, since: Date): Promise<void> {
  await rows(
    db,
    sql`update talaria.usage set erased_person = null where tenant = ${name} and erased_person is not null
      and created_at between ${timestamp(since)} and now() - interval '25 hours'`,
  );
}

/** The sums of usage that old lose their person, and stay. */
async function pruneAudit({ db, name }: Tenant, before: Date, signal: AbortSignal): Promise<void> {
  const old = sql`tenant = ${name} and created_at < ${timestamp(before)}`;
  await rows(db, sql`update talaria.usage set person = null where ${old} and person is not null`);
  for (let more = true; more && !signal.aborted; ) {
    const gone = await rows(
      db,
      sql`delete from talaria.audit where id in (select id from talaria.audit where ${old} order by id limit ${BATCH}::int) returning 1`,
    );
    more = gone.length === BATCH;
  }
}
