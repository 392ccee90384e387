// One attempt at one turn, from the claim to the hand-over to delivery.

import { randomUUID } from "node:crypto";
import type { SQL } from "drizzle-orm";
import type { Step } from "../../agent/steps.ts";
import { replyStep, userStep } from "../../agent/steps.ts";
import type { LlmConfig } from "../../config/llm.ts";
import type { Db } from "../../db/database.ts";
import { quickRows } from "../../db/database.ts";
import { sql } from "../../db/sql.ts";
import type { Ending } from "../../sdk/turn.ts";
import { clean, isBlank } from "../../text/clean.ts";
import { prompt } from "../../text/prompts.ts";
import { actorOf, canRun, isUnasked, lastMessage, mayStaySilent } from "../chat.ts";
import {
  Draining,
  LeaseLost,
  Outdated,
  Paused,
  PluginFailed,
  Stopped,
} from "../conversations/interruptions.ts";
import { loadAsked } from "../conversations/join.ts";
import { openJournal } from "../conversations/journal.ts";
import { expectHeld, release, renew, skip } from "../conversations/lease.ts";
import { claimAndLoad, loadWaiting } from "../conversations/load.ts";
import { foldChatter } from "../conversations/overheard.ts";
import type { Waiting } from "../conversations/plan.ts";
import { planTurn } from "../conversations/plan.ts";
import { saveTrimmed } from "../conversations/trimmed.ts";
import { readmit } from "../ingress/people.ts";
import { wake } from "../services.ts";
import { whileRenewing } from "../tasks.ts";
import { saveCharges } from "../tenants/metering.ts";
import type { ChatContext, Conversation, Tenant, Turn } from "../types.ts";
import { secondsBeforeWeighing } from "./chatter.ts";
import type { Attempt } from "./complete-turn.ts";
import { completeTurn, failWithoutPlugins, runQueuedCommand } from "./complete-turn.ts";
import { converse } from "./converse.ts";
import { bytesForMessages } from "./opening.ts";
import { ProviderDown, turnModel, waitOrFail } from "./outage.ts";
import { CANCELLED, endingAfter, endingOf, failure } from "./outcome-notices.ts";
import { publishEvents, watchProgress } from "./preview.ts";
import { hideWithheld } from "./withhold.ts";

/** How long a conversation is left for a worker that knows its agent and channel. */
const LEAVE_SECONDS = 5;

/** Aborting `controller` with an interruption ends the attempt. */
export async function runTurn(
  tenant: Tenant,
  conversationId: string,
  controller: AbortController,
): Promise<void> {
  const { db, services } = tenant;
  const seconds = tenant.deployment.worker.lease_seconds;
  const room = Object.fromEntries([...tenant.agents].map(([id, agent]) => [id, bytesForMessages(agent)]));
  const claimed = await claimAndLoad(tenant, conversationId, seconds, room);
  if (!claimed) return;
  const { conversation, loaded } = claimed;

  let toSeq = Number.POSITIVE_INFINITY;
  const check = async (): Promise<void> => {
    const row = await renew(db, conversation, seconds);
    try {
      expectHeld(row, toSeq);
    } catch (interruption) {
      controller.abort(interruption);
    }
  };
  const unsubscribe = services.signals.subscribe(`stop:${conversation.id}`, () =>
    services.tasks.run("stop check", check),
  );
  await whileRenewing(seconds, check, async () => {
    const agent = tenant.agents.get(conversation.agent);
    if (!agent || !canRun(tenant, conversation))
      return release(db, conversation, { seconds: LEAVE_SECONDS, counted: false });
    const waiting = isOvertaken(conversation, loaded)
      ? await foldChatter(tenant, conversation).then(() => loadWaiting(tenant, conversation.id, room))
      : loaded;
    const plan = planTurn(conversation, waiting);
    if (plan.action === "skip")
      return skip(tenant, conversation, waiting.open?.toSeq ?? conversation.wantedSeq);
    const admitted = await readmit(tenant, conversation, plan.messages);
    if (!admitted)
      tenant.log.warn(
        { conversation: conversation.id },
        "work was cancelled: its person is no longer allowed",
      );
    const action = admitted ? plan.action : "cancel";
    if (action === "answer" && !waiting.open && isUnasked(plan)) {
      const wait = await secondsBeforeWeighing(tenant, conversation, lastMessage(plan));
      if (wait) return release(db, conversation, { seconds: wait, counted: false, unlessAsked: true });
    }
    await saveTrimmed(db, conversation, waiting.steps);
    const attempt = begin(
      { tenant, agent, conversation, messages: admitted ?? plan.messages },
      waiting,
      controller.signal,
    );
    toSeq = attempt.key.toSeq;
    await act(attempt, action, waiting).catch((error: unknown) => abandon(attempt, error));
  }).finally(unsubscribe);
}

/** Chatter gets no turn of its own once a later message waits. */
function isOvertaken({ wantedSeq }: Conversation, { messages: [first], open }: Waiting): boolean {
  return !open && !!first?.detail.unasked && !first.detail.retry && first.seq < wantedSeq;
}

function begin(chat: Omit<ChatContext, "actor">, { steps, open }: Waiting, signal: AbortSignal): Attempt {
  const { tenant, agent, conversation, messages } = chat;
  const retry = messages[0]?.detail.retry;
  const id = conversation.turnId ?? retry?.turnId ?? messages[0]?.detail.turnId ?? randomUUID();
  const key = {
    id,
    conversation,
    fromSeq: messages[0]?.seq ?? 0,
    toSeq: open?.toSeq ?? lastMessage(chat).seq,
  };
  const journal = openJournal(tenant, key, steps, retry?.afterStep);
  const actor = actorOf(lastMessage(chat));
  const since = open?.outageSince ? new Date(open.outageSince) : undefined;
  const payer = {
    tenant,
    agent,
    channel: conversation.channel,
    person: actor.person,
    conversationId: conversation.id,
    turnId: id,
  };
  const turn: Turn = {
    id,
    ...chat,
    actor,
    signal,
    history: journal.history,
    steps: journal.current,
    resumed: conversation.turnId !== null || journal.current.length > 0,
    model: (purpose: string, config?: LlmConfig) =>
      turnModel({ purpose, ...payer }, config, {
        messages,
        unsaved: journal.charges,
        stored: journal.stored,
        since,
      }),
    commit: journal.guarded,
    query: batchedQueries(tenant.db),
  };
  return { turn, key, journal, outageSince: since };
}

async function act(
  attempt: Attempt,
  action: "cancel" | "give_up" | "command" | "answer",
  waiting: Waiting,
): Promise<void> {
  if (action === "command") return runQueuedCommand(attempt);
  if (action === "cancel") return cancel(attempt);
  if (action === "give_up")
    return completeTurn(
      attempt,
      failure("crashed", attempt.turn.tenant.locale, "Every attempt was interrupted."),
      [],
    );
  if (await hideWithheld(attempt.turn, waiting.steps)) return startAgain(attempt.turn);
  const { ending, steps } = await answer(attempt);
  return ending.status === "cancelled" ? cancel(attempt) : completeTurn(attempt, ending, steps);
}

async function startAgain({ tenant, conversation }: Turn): Promise<void> {
  await release(tenant.db, conversation, { seconds: 0, counted: false });
  wake(tenant.services, {
    tenant: tenant.name,
    conversationId: conversation.id,
    epoch: conversation.leaseEpoch,
  });
}

async function cancel(attempt: Attempt): Promise<void> {
  const { turn, journal } = attempt;
  await journal.stopped();
  const steps = turn.steps.length
    ? [...(await unfinishedReply(attempt)), userStep(prompt("loop/stopped"))]
    : [];
  return completeTurn(attempt, CANCELLED, steps);
}

/** People may have read what had streamed, so it stays in the history, unless they took their question back. */
async function unfinishedReply({ turn, streamed }: Attempt): Promise<Step[]> {
  if (!streamed || isBlank(streamed.text) || mayStaySilent(turn)) return [];
  const stored = turn.steps.some((step) => step.kind === "reply" && step.iteration === streamed.iteration);
  if (stored || (await loadAsked(turn.tenant.db, turn.id)).length === 0) return [];
  return [replyStep(clean(streamed.text), streamed.iteration)];
}

async function answer(attempt: Attempt): Promise<{ ending: Ending; steps: Step[] }> {
  const { turn, outageSince } = attempt;
  const { locale, plugins } = turn.tenant;
  const iterations = (): number => turn.steps.findLast((step) => step.kind === "reply")?.iteration ?? 0;
  const iterationsBefore = iterations();
  const watchers = [watchProgress(attempt), publishEvents(turn)].filter((watcher) => !!watcher);
  let ending: Ending | undefined;
  let paused = false;
  try {
    for (const { hooks } of plugins) {
      const watcher = hooks?.onTurnStart?.(turn);
      if (watcher) watchers.push(watcher);
    }
    const outcome = await converse(attempt, (event) => {
      const { type, payload } = event;
      if (type === "llm.requested" || type === "llm.restarted")
        attempt.streamed = { iteration: payload.iteration, text: "" };
      if (type === "llm.delta" && attempt.streamed) {
        attempt.streamed.text += payload.text;
        attempt.firstWordsAt ??= Date.now();
      }
      for (const watcher of watchers) watcher.event?.(event);
    });
    ending = endingOf(outcome, turn);
    return { ending, steps: outcome.unsaved };
  } catch (thrown) {
    let error = turn.signal.aborted ? turn.signal.reason : thrown;
    // If the model has replied in this attempt, the earlier outage ended and this is a new one.
    if (error instanceof ProviderDown)
      error = waitOrFail(turn, error, (iterations() === iterationsBefore && outageSince) || new Date());
    paused = error instanceof Paused;
    const ended = endingAfter(error, locale);
    if (!ended) throw error;
    ending = { ...ended, iterations: iterations() };
    return { ending, steps: [] };
  } finally {
    await Promise.allSettled(watchers.map(async (watcher) => watcher.end?.(ending, paused)));
  }
}

/** Deals with whatever kept the attempt from ending its turn. */
async function abandon(attempt: Attempt, error: unknown): Promise<void> {
  const { tenant, conversation, id } = attempt.turn;
  const again = (next: unknown): Promise<void> => abandon(attempt, next);
  if (error instanceof Stopped) return cancel(attempt).catch(again);
  if (error instanceof PluginFailed) return failWithoutPlugins(attempt, error).catch(again);
  // The next attempt then takes up the same turn. If this fails, it starts a new one.
  await attempt.journal.stored().catch(() => undefined);
  await saveCharges(tenant.db, attempt.journal.charges.splice(0));
  if (error instanceof LeaseLost) return;
  if (error instanceof Paused) return park(attempt, error).catch(again);
  const draining = error instanceof Draining;
  if (!draining && !(error instanceof Outdated))
    tenant.log.error({ turn: id, error }, "an attempt at a turn failed");
  await release(tenant.db, conversation, {
    seconds: draining ? 0 : conversation.attempts / 2,
    counted: !draining,
  });
}

function park({ turn }: Attempt, { seconds, work }: Paused): Promise<void> {
  return turn.commit(async (tx) => {
    await work(tx);
    // A new message may be one that cannot wait, so it ends the pause for an outage early.
    await release(tx.db, turn.conversation, { seconds, counted: false, unlessAsked: true });
  });
}

/** Returns a function whose queries, if they start at the same moment, are one round trip. */
export function batchedQueries(db: Db): Turn["query"] {
  let batch: { queries: SQL[]; results: Promise<unknown[][]> } | undefined;
  const run = async (queries: SQL[]): Promise<unknown[][]> => {
    await Promise.resolve();
    batch = undefined;
    const parts = queries.map((query) => sql`(select json_agg(part) from (${query}) part)`);
    const [row] = await quickRows<{ found: unknown[][] }>(
      db,
      sql`select json_build_array(${sql.join(parts, sql`, `)}) as found`,
    );
    return row?.found ?? [];
  };
  return async <Row>(query: SQL) => {
    const queries = batch?.queries ?? [];
    batch ??= { queries, results: run(queries) };
    const place = queries.push(query) - 1;
    return ((await batch.results)[place] ?? []) as Row[];
  };
}
