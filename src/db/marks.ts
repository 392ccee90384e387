// How far in time a background job has got through a tenant's rows, so that it never reads them again.

import { type SQL, sql } from "drizzle-orm";
import { type Db, rows } from "./database.ts";

/** A row is dated when its transaction begins, and is seen only once that commits. Rows from before this have all come. */
export const SETTLED = sql.raw("(now() - interval '5 minutes')");

/** The job has dealt with the rows from before this time. */
export function markOf(tenant: string, job: string): SQL {
  return sql`coalesce((select until from talaria.job_marks where tenant = ${tenant} and job = ${job}), '-infinity')`;
}

/** Returns the mark as text, for a statement whose plan depends on it. */
export async function readMark(db: Db, tenant: string, job: string): Promise<string> {
  const [mark] = await rows<{ until: string }>(db, sql`select ${markOf(tenant, job)}::text as until`);
  return mark?.until ?? "-infinity";
}

/** A time as PostgreSQL wrote it, which is finer than a `Date`. */
export function exactTime(text: string): SQL {
  return sql`${text}::text::timestamptz`;
}

/** Call it in the transaction that did the work. */
export async function setMark(tx: Db, tenant: string, job: string, until: string): Promise<void> {
  await rows(
    tx,
    sql`insert into talaria.job_marks (tenant, job, until) values (${tenant}, ${job}, ${exactTime(until)})
      on conflict (tenant, job) do update set until = excluded.until`,
  );
}
