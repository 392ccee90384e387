// What memory does away from the turn: the review every `review_every` turns, and the daily forgetting.

import { BudgetSpent } from "../../kernel/conversations/interruptions.ts";
import type { Core } from "../../kernel/services.ts";
import type { Feature, Turn } from "../../sdk/plugin.ts";
import { DAY_MS } from "../../text/locale.ts";
import type { Lookup } from "./lookup.ts";
import { ReviewLost, type ReviewTools, runReview } from "./review.ts";
import {
  claimReviews,
  finishReview,
  LEASE_SECONDS,
  requestReview,
  retryReview,
  unreviewedTurns,
} from "./review-queue.ts";
import { archiveFaded } from "./strength.ts";
import type { Review } from "./tables.ts";

const POLL_MS = 500;
/** On each worker. Reviews take none of a tenant's `concurrent_turns`. */
const REVIEWS_PER_TENANT = 4;
const MAX_ATTEMPTS = 3;
const RETRY_SECONDS = 60;

export interface Hooks {
  /** Offered to each review, beside `memory`. */
  reviewTools: ReviewTools[];
  /** Runs in the daily job, once the faded notes are archived. */
  afterForgetting?(signal: AbortSignal): Promise<void>;
}

export function upkeepFeature(core: Core, lookup: Lookup, { reviewTools, afterForgetting }: Hooks): Feature {
  const unreviewed = lookup<{ turns: number }>((turn) =>
    turn.agent.memory.review_every ? unreviewedTurns(turn) : undefined,
  );
  /** Turns that are known to end without a review, and so need no transaction for one. */
  const early = new WeakSet<Turn>();
  const running = new Set<Review>();

  const attempt = async (review: Review, stopping: AbortSignal): Promise<void> => {
    const signal = AbortSignal.any([stopping, AbortSignal.timeout(LEASE_SECONDS * 1000)]);
    try {
      if (review.attempts <= MAX_ATTEMPTS) await runReview(core, review, reviewTools, signal);
    } catch (error) {
      if (error instanceof ReviewLost) return;
      if (stopping.aborted) return retryReview(core.db, review, 0);
      const fields = { tenant: review.tenant, conversation: review.conversationId, error };
      core.log.warn(fields, "a background review failed");
      if (!(error instanceof BudgetSpent))
        return retryReview(core.db, review, RETRY_SECONDS * review.attempts);
    }
    await finishReview(core.db, review);
  };
  const startReviews = async (stopping: AbortSignal): Promise<void> => {
    const tenants = [...core.tenants.keys()].map((name) => ({
      name,
      room: REVIEWS_PER_TENANT - [...running].filter(({ tenant }) => tenant === name).length,
    }));
    for (const review of await claimReviews(core.db, tenants)) {
      running.add(review);
      void core.tasks.run("a review", () => attempt(review, stopping).finally(() => running.delete(review)));
    }
  };

  return {
    name: "upkeep",
    async notes(turn) {
      const [earlier] = await unreviewed(turn);
      if (earlier && earlier.turns + 1 < turn.agent.memory.review_every) early.add(turn);
      return undefined;
    },
    closing(turn, { status }) {
      if (status !== "completed" || !turn.agent.memory.review_every || early.has(turn)) return undefined;
      return (tx) => requestReview(tx, turn);
    },
    jobs: [
      { name: "reviewing", everyMs: POLL_MS, run: startReviews },
      {
        name: "forgetting",
        everyMs: DAY_MS,
        exclusive: true,
        async run(signal) {
          await archiveFaded(core);
          await afterForgetting?.(signal);
        },
      },
    ],
  };
}
