// Waits out a provider that is down or throttling. The turn is parked, so it holds no worker meanwhile.

import { randomUUID } from "node:crypto";
import { Interruption } from "../../agent/steps.ts";
import type { LlmConfig } from "../../config/llm.ts";
import type { Model } from "../../models/model.ts";
import { isTransient, ModelError } from "../../models/model.ts";
import type { Ending } from "../../sdk/turn.ts";
import { clean } from "../../text/clean.ts";
import { t } from "../../text/locale.ts";
import { isUnasked, replyTarget } from "../chat.ts";
import { failOutOfTurn, noteOutage, requestsBehind } from "../conversations/commit-turn.ts";
import { Paused } from "../conversations/interruptions.ts";
import { countSends, queueParts, queueText } from "../delivery/outbox.ts";
import type { Metering, Payer } from "../tenants/metering.ts";
import { meteredModel } from "../tenants/metering.ts";
import type { Message, Tenant, Turn } from "../types.ts";
import { renderEnding } from "./complete-turn.ts";
import { endingAfter } from "./outcome-notices.ts";

/** A shorter wait is not worth a message. */
const NOTICE_AFTER_SECONDS = 8;
const LONGEST_PAUSE_SECONDS = 15;
/** What a worker still does itself, since most failures pass in a moment. */
const QUICK_RETRIES = { retries: 2, longestWaitMs: 2000 };

/** Carries a provider's failure out of the loop, past any sub-agent's call. */
export class ProviderDown extends Interruption {
  constructor(readonly failure: ModelError) {
    super(failure.message);
  }
}

/** A caller on the line, and an alert, get a prompt result and do not wait. */
function needsPromptResult({ detail, channel }: Message): boolean {
  return channel === "api" || detail.callerWaits === true || detail.relayed === true;
}

/** Returns the model for one purpose within a turn. */
export function turnModel(
  payer: Payer,
  config: LlmConfig | undefined,
  {
    messages,
    unsaved,
    stored,
    since,
  }: Omit<Metering, "retry"> & { messages: Message[]; since: Date | undefined },
): Model {
  const answering = payer.purpose === "turn" || payer.purpose === "sub_agent";
  const waits =
    payer.agent.outage_seconds > 0 &&
    !messages.some(needsPromptResult) &&
    !isUnasked({ messages }) &&
    (answering || payer.purpose === "summary");
  const retry = waits ? { ...QUICK_RETRIES, ...(since && { retries: 0 }) } : undefined;
  const model = meteredModel(payer, config, { unsaved, stored, retry });
  if (!waits || !answering) return model;
  return {
    name: model.name,
    complete: (request, options) =>
      model.complete(request, options).catch((error: unknown) => {
        throw error instanceof ModelError && isTransient(error) ? new ProviderDown(error) : error;
      }),
  };
}

/** Returns the pause before the next try, or the failure itself once the agent's `outage_seconds` have passed. */
export function waitOrFail(turn: Turn, { failure }: ProviderDown, since: Date): Paused | ModelError {
  const waited = (Date.now() - since.getTime()) / 1000;
  const left = turn.agent.outage_seconds - waited;
  if (left <= 0) return failure;
  // The spread keeps the parked turns from returning all at once.
  const backoff = Math.min(1 + waited / 2, LONGEST_PAUSE_SECONDS) * (0.8 + Math.random() / 5);
  const seconds = Math.min(left, Math.max(backoff, (failure.detail.retryAfterMs ?? 0) / 1000));
  const ending = endingAfter(failure, turn.tenant.locale);
  turn.tenant.log.warn({ turn: turn.id, error: ending?.error, seconds }, "the turn waits for its model");
  const work = async (tx: Tenant): Promise<void> => {
    await noteOutage(tx.db, turn.id, since, clean(ending?.error ?? ""));
    if (waited + seconds >= NOTICE_AFTER_SECONDS && left > seconds) await tellOnce(tx, turn);
    if (ending) await failThoseWhoCannotWait(tx, turn, ending);
  };
  return new Paused(seconds, work);
}

/** A program would take the notice for the answer, so only a chat gets it. */
async function tellOnce(tx: Tenant, turn: Turn): Promise<void> {
  const source = `outage:${turn.id}`;
  const target = replyTarget(turn, source);
  const asked = turn.messages.some(({ kind }) => kind === "chat");
  if (asked && !(await countSends(tx.db, turn.conversation.id, source)))
    await queueText(tx, target, t(tx.locale, "outage.waiting"));
}

/** They would otherwise sit behind the parked turn. One may have come before a message that joined it. */
async function failThoseWhoCannotWait(
  tx: Tenant,
  { conversation, messages: [first] }: Turn,
  ending: Ending,
): Promise<void> {
  for (const message of await requestsBehind(tx.db, conversation, first?.seq ?? 0)) {
    if (!needsPromptResult(message)) continue;
    const id = message.detail.turnId ?? randomUUID();
    await failOutOfTurn(tx, conversation, message, id, ending);
    await queueParts(
      tx,
      { conversation, address: message.detail.address ?? {}, turnId: id },
      renderEnding(tx, conversation, message, id, ending),
    );
    tx.afterCommit(() => tx.services.signals.publish(`ended:${message.id}`));
  }
}
