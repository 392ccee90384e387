// What memory does away from the turn: the review every `review_every` turns, and the daily forgetting.

import { sql } from "drizzle-orm";
import { BudgetSpent, type Job, type JobContext, type Tenant } from "../../sdk/index.ts";
import { json, rows } from "../../sdk/tables.ts";
import { DAY_MS } from "../../sdk/text.ts";
import { memoryKey } from "./key.ts";
import { runReview } from "./review.ts";
import { claimReviews, finishReview, LEASE_SECONDS, retryReview } from "./review-queue.ts";
import type { NoteLocation } from "./scope.ts";
import { announceChange } from "./store.ts";
import { PINNED, strengthAt } from "./strength.ts";
import type { Review } from "./tables.ts";

const POLL_MS = 500;
/** Each worker runs this many. Reviews take none of a tenant's `concurrent_turns`. */
const REVIEWS_PER_TENANT = 4;
const MAX_ATTEMPTS = 3;
const RETRY_SECONDS = 60;
const ARCHIVE_BELOW = 0.2;

const running = new Set<Review>();

export const upkeepJobs: Job[] = [
  { name: "reviewing", everyMs: POLL_MS, run: startReviews },
  { name: "forgetting", everyMs: DAY_MS, exclusive: true, run: archiveFaded },
  { name: "marking older notes", everyMs: DAY_MS, exclusive: true, run: markOlder },
];

async function startReviews({ db, tenants, signal }: JobContext): Promise<void> {
  const room = tenants.map(({ name }) => ({
    name,
    room: Math.max(0, REVIEWS_PER_TENANT - [...running].filter(({ tenant }) => tenant === name).length),
  }));
  for (const review of await claimReviews(db, room)) {
    const tenant = tenants.find(({ name }) => name === review.tenant);
    if (!tenant) continue;
    running.add(review);
    void tenant.background("a review", () =>
      attempt(tenant, review, signal).finally(() => running.delete(review)),
    );
  }
}

async function attempt(tenant: Tenant, review: Review, stopping: AbortSignal): Promise<void> {
  const signal = AbortSignal.any([stopping, AbortSignal.timeout(LEASE_SECONDS * 1000)]);
  try {
    if (review.attempts <= MAX_ATTEMPTS) await runReview(tenant, review, signal);
  } catch (error) {
    if (stopping.aborted) return retryReview(tenant.db, review, 0);
    tenant.log.warn({ conversation: review.conversationId, error }, "a background review failed");
    if (!(error instanceof BudgetSpent))
      return retryReview(tenant.db, review, RETRY_SECONDS * review.attempts);
  }
  await finishReview(tenant.db, review);
}

export async function archiveFaded({ db, now, tenants }: JobContext): Promise<void> {
  const locations = await rows<NoteLocation>(
    db,
    sql`with faded as (
        update talaria.memories set archived = true where id in (
          select id from talaria.memories where not archived and not ${PINNED} and ${strengthAt(now())} < ${ARCHIVE_BELOW}::float8
          for no key update skip locked)
        returning tenant, agent, target, owner)
      select distinct * from faded`,
  );
  for (const location of locations)
    await tenants
      .find(({ name }) => name === location.tenant)
      ?.transaction((tx) => announceChange(tx, location));
  await rows(db, sql`delete from talaria.memory_uses where created_at < now() - interval '30 days'`);
}

/** An earlier release did not record the `profile` under which an entry was saved, so it gets today's for good. */
async function markOlder({ db, tenants }: JobContext): Promise<void> {
  const settings = tenants.flatMap(({ name, agents }) =>
    [...agents].map(([id, agent]) => ({ name, id, travels: memoryKey.of(agent).profile === "everywhere" })),
  );
  await rows(
    db,
    sql`with marked as (
        update talaria.memories m set travels = s.travels
        from json_to_recordset(${json(settings)}) as s(name text, id text, travels boolean)
        where m.tenant = s.name and m.agent = s.id and m.target = 'user' and m.travels is null returning m.id, m.travels)
      update talaria.memory_versions v set travels = marked.travels from marked where v.memory_id = marked.id and v.travels is null`,
  );
}
