// One attempt at one turn, from the claim to the delivery.
import { randomUUID } from "node:crypto";
import { sql } from "drizzle-orm";
import { type Step, userStep } from "../../agent/steps.ts";
import type { AgentConfig } from "../../config/agent.ts";
import { rows } from "../../db/database.ts";
import type { Ending, Turn, Watcher } from "../../sdk/plugin.ts";
import { prompt } from "../../text/prompts.ts";
import { Draining, LeaseLost, Outdated, Paused, Stopped } from "../conversations/interruptions.ts";
import { openJournal, type StoredStep } from "../conversations/journal.ts";
import { claim, expectHeld, holds, release, renew } from "../conversations/lease.ts";
import { loadWaiting, planTurn } from "../conversations/plan.ts";
import type { Conversation, Message } from "../conversations/tables.ts";
import { deliver } from "../delivery/outbox.ts";
import { type Core, type Tenant, type Wake, wake } from "../services.ts";
import { whileRenewing } from "../tasks.ts";
import { type Attempt, conclude, runCommand } from "./complete-turn.ts";
import { converse } from "./converse.ts";
import { meteredModel, saveCharges } from "./metering.ts";
import { CANCELLED, endingAfter, endingOf, failure } from "./outcome-notices.ts";

/** How long a conversation is left for a worker that knows its agent or format. */
const LEAVE_SECONDS = 5;

/** Aborting `controller` with an interruption ends the attempt. */
export async function runTurn(core: Core, job: Wake, controller: AbortController): Promise<void> {
  const { db } = core;
  const tenant = core.tenants.get(job.tenant);
  const seconds = core.config.worker.lease_seconds;
  const conversation = tenant && (await claim(db, tenant, job.conversationId, seconds));
  if (!tenant || !conversation) return;

  let toSeq = Number.POSITIVE_INFINITY;
  const check = async (): Promise<void> => {
    const row = await renew(db, conversation, seconds);
    try {
      expectHeld(row, toSeq);
    } catch (interruption) {
      controller.abort(interruption);
    }
  };
  const unsubscribe = core.signals.subscribe(`stop:${conversation.id}`, () =>
    core.tasks.run("stop check", check),
  );
  const afterwards = await whileRenewing(seconds, check, async () => {
    const waiting = await loadWaiting(db, conversation);
    const plan = planTurn(conversation, waiting);
    const agent = tenant.agents.get(conversation.agent);
    const known = conversation.channel === "api" || tenant.open.has(conversation.channel);
    if (plan.action === "skip") return skip(core, conversation, waiting.openUntil ?? conversation.wantedSeq);
    if (plan.action === "leave" || !agent || !known) {
      await release(db, conversation, { seconds: LEAVE_SECONDS, counted: false });
      return undefined;
    }
    const attempt = begin(core, tenant, agent, conversation, plan.messages, waiting.steps, controller.signal);
    toSeq = attempt.key.toSeq;
    return act(attempt, plan.action).catch((error: unknown) => abandon(attempt, error));
  }).finally(unsubscribe);
  await afterwards?.();
}

function begin(
  core: Core,
  tenant: Tenant,
  agent: AgentConfig,
  conversation: Conversation,
  messages: Message[],
  steps: StoredStep[],
  signal: AbortSignal,
): Attempt {
  const id = conversation.turnId ?? randomUUID();
  const key = { id, conversation, fromSeq: messages[0]?.seq ?? 0, toSeq: messages.at(-1)?.seq ?? 0 };
  const journal = openJournal(core.db, key, steps);
  const people = [...new Set(messages.flatMap(({ person }) => person ?? []))];
  const payer = {
    tenant,
    agent,
    channel: conversation.channel,
    person: people.at(-1),
    conversationId: conversation.id,
  };
  const turn: Turn = {
    core,
    id,
    tenant,
    agent,
    conversation,
    messages,
    people,
    signal,
    history: journal.history,
    steps: journal.current,
    resumed: conversation.turnId !== null,
    model: (purpose, config) => meteredModel(core, { ...payer, purpose }, config, journal.charges),
    commit: journal.guarded,
  };
  return { turn, key, journal };
}

/** Returns the delivery, which needs no lease on the conversation. */
async function act(
  attempt: Attempt,
  action: "cancel" | "give_up" | "command" | "answer",
): Promise<() => Promise<void>> {
  const { turn } = attempt;
  if (action === "command") return runCommand(attempt);
  if (action === "cancel") return cancel(attempt);
  const { ending, steps } =
    action === "answer"
      ? await answer(attempt)
      : { ending: failure("crashed", turn.tenant.locale, "Every attempt was interrupted."), steps: [] };
  return ending.status === "cancelled" ? cancel(attempt) : conclude(attempt, ending, steps);
}

function cancel(attempt: Attempt): Promise<() => Promise<void>> {
  return conclude(attempt, CANCELLED, attempt.turn.steps.length ? [userStep(prompt("loop/stopped"))] : []);
}

async function answer({ turn, journal }: Attempt): Promise<{ ending: Ending; steps: Step[] }> {
  const watchers = turn.core.features.flatMap((feature): Watcher | [] => feature.watch?.(turn) ?? []);
  let ending: Ending | undefined;
  let paused = false;
  try {
    const outcome = await converse(turn, journal, (event) => {
      for (const watcher of watchers) watcher.event?.(event);
    });
    ending = endingOf(outcome, turn.tenant.locale);
    return { ending, steps: outcome.unsaved };
  } catch (thrown) {
    const error = turn.signal.aborted ? turn.signal.reason : thrown;
    paused = error instanceof Paused;
    const ended = endingAfter(error, turn.tenant.locale);
    if (!ended) throw error;
    ending = { ...ended, iterations: turn.steps.findLast((step) => step.kind === "reply")?.iteration ?? 0 };
    return { ending, steps: [] };
  } finally {
    await Promise.allSettled(watchers.map(async (watcher) => watcher.end?.(ending, paused)));
  }
}

/** Deals with whatever kept the attempt from ending its turn. */
async function abandon(attempt: Attempt, error: unknown): Promise<(() => Promise<void>) | undefined> {
  const { core, conversation, id } = attempt.turn;
  if (error instanceof Stopped) return cancel(attempt).catch((next: unknown) => abandon(attempt, next));
  await saveCharges(core.db, attempt.journal.charges.splice(0));
  if (error instanceof LeaseLost) return undefined;
  if (error instanceof Paused) return park(attempt, error).catch((next: unknown) => abandon(attempt, next));
  const draining = error instanceof Draining;
  if (!draining && !(error instanceof Outdated))
    core.log.error({ tenant: conversation.tenant, turn: id, error }, "an attempt at a turn failed");
  await release(core.db, conversation, {
    seconds: draining ? 0 : conversation.attempts / 2,
    counted: !draining,
  });
  return undefined;
}

async function park({ turn }: Attempt, { seconds, work }: Paused): Promise<() => Promise<void>> {
  await turn.commit(async (tx) => {
    await work(tx);
    await rows(tx, sql`update talaria.turns set status = 'paused' where id = ${turn.id}`);
    await release(tx, turn.conversation, { seconds, counted: false, paused: true });
  });
  return () => deliver(turn.core, turn.conversation.id);
}

async function skip(core: Core, conversation: Conversation, toSeq: number): Promise<undefined> {
  await rows(
    core.db,
    sql`with held as (
        update talaria.conversations set answered_seq = ${toSeq}, turn_id = null, attempts = 0, lease_until = null, slot = null,
          pending = case when wanted_seq > ${toSeq} then pending else 0 end,
          waiting_since = case when wanted_seq > ${toSeq} then now() end, wake_due = case when wanted_seq > ${toSeq} then now() end
        where ${holds(conversation)} returning id)
      update talaria.turns set status = 'cancelled', reason = 'stopped', ended_at = now()
      where id = ${conversation.turnId}::uuid and exists (select from held)`,
  );
  wake(core, {
    tenant: conversation.tenant,
    conversationId: conversation.id,
    epoch: conversation.leaseEpoch,
  });
  return undefined;
}
