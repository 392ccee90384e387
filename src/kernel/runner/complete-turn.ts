// Commits a turn's ending together with what the features add, and tells whoever waits for it.
import { sql } from "drizzle-orm";
import type { Step } from "../../agent/steps.ts";
import { type Db, rows } from "../../db/database.ts";
import type { Ending, Turn } from "../../sdk/plugin.ts";
import { clean } from "../../text/clean.ts";
import { localDay } from "../../text/locale.ts";
import { type Finished, finishTurn } from "../conversations/commit-turn.ts";
import { lockAcrossConversations } from "../conversations/forget.ts";
import type { TurnJournal, TurnKey } from "../conversations/journal.ts";
import { expectHeld, lockHeld } from "../conversations/lease.ts";
import type { Message } from "../conversations/tables.ts";
import { deliver } from "../delivery/outbox.ts";
import { commandsOf, parseCommand } from "../ingress/commands.ts";
import { wake } from "../services.ts";
import { saveCharges } from "./metering.ts";

export interface Attempt {
  turn: Turn;
  key: TurnKey;
  journal: TurnJournal;
}

/** Returns the delivery of the reply. */
export async function conclude(
  attempt: Attempt,
  ending: Ending,
  steps: Step[],
): Promise<() => Promise<void>> {
  const { turn, journal } = attempt;
  const { db, features } = turn.core;
  const work = features.flatMap((feature) => feature.closing?.(turn, ending) ?? []);
  if (work.length === 0 && ending.reason !== "budget")
    return announce(turn, ending, await finish(db, attempt, ending, steps));
  // Stored first, or a rollback would lose them.
  await saveCharges(db, journal.charges.splice(0));
  const finished = await db.transaction(async (tx) => {
    await lock(tx, turn);
    for (const item of work) await item(tx);
    return finish(
      tx,
      attempt,
      ending,
      steps,
      ending.reason === "budget" && (await alreadyToldOfBudget(tx, turn)),
    );
  });
  return announce(turn, ending, finished);
}

/** A command that waited for its turn. Its effect and its reply are one commit. */
export async function runCommand(attempt: Attempt): Promise<() => Promise<void>> {
  const { turn } = attempt;
  const message = lastMessage(turn);
  const parsed = parseCommand(message.text, commandsOf(turn.core.features));
  const actions: (() => void)[] = [];
  const ending: Ending = { status: "completed", reason: "command", text: "", iterations: 0 };
  const finished = await turn.core.db.transaction(async (tx) => {
    if (parsed?.command.erases) await lockAcrossConversations(tx, turn.tenant.name);
    await lock(tx, turn);
    const context = { ...turn, tx, message, afterCommit: (action: () => void) => void actions.push(action) };
    ending.text = (await parsed?.command.run({ ...context, args: parsed.args })) ?? "";
    return finish(tx, attempt, ending, []);
  });
  for (const action of actions) action();
  return announce(turn, ending, finished);
}

export function lastMessage({ messages }: Pick<Turn, "messages">): Message {
  const message = messages.at(-1);
  if (!message) throw new Error("A turn has at least one message.");
  return message;
}

async function lock(tx: Db, { conversation }: Turn): Promise<void> {
  expectHeld((await rows<{ stop_seq: number }>(tx, lockHeld(conversation)))[0], Number.POSITIVE_INFINITY);
}

function finish(
  db: Db,
  { turn, key, journal }: Attempt,
  given: Ending,
  steps: Step[],
  quiet: boolean = false,
): Promise<Finished> {
  const { conversation } = turn;
  const message = lastMessage(turn);
  const address = message.detail.address ?? {};
  const ending = { ...given, text: clean(given.text), error: given.error && clean(given.error) };
  // A chat must hear of an alert even when the model cannot comment on it.
  const unanswered =
    message.detail.extra?.relayed && (ending.status !== "completed" || ending.reason === "refused");
  const payloads = turn.tenant.open.get(conversation.channel)?.render({
    markdown: [unanswered ? message.text : "", quiet ? "" : ending.text].filter(Boolean).join("\n\n"),
    address,
    sessionKey: conversation.sessionKey,
    answers: { turnId: turn.id, messageId: message.id, status: ending.status },
  });
  return finishTurn(db, {
    key,
    ending,
    steps,
    address,
    answered: turn.messages.length,
    charges: journal.charges,
    payloads: payloads ?? [],
    leaseSeconds: turn.core.config.worker.lease_seconds,
  });
}

/** A chat hears of a spent budget once a day. A program hears of it on every call. */
async function alreadyToldOfBudget(tx: Db, { core, conversation, tenant }: Turn): Promise<boolean> {
  const today = localDay(core.now(), tenant.timezone);
  await rows(
    tx,
    sql`update talaria.conversations set budget_notice_day = ${today}::date where id = ${conversation.id}`,
  );
  return (
    conversation.budgetNoticeDay === today && (conversation.kind === "dm" || conversation.kind === "group")
  );
}

function announce(turn: Turn, ending: Ending, { wakes, leased }: Finished): () => Promise<void> {
  const { core, conversation } = turn;
  const message = lastMessage(turn);
  for (const job of wakes) wake(core, job);
  if (message.kind === "request") core.signals.publish(`ended:${message.id}`);
  const seconds = Math.max(0, Date.now() - message.createdAt.getTime()) / 1000;
  core.metrics.turnSeconds.observe({ status: ending.status }, seconds);
  const fields = {
    tenant: conversation.tenant,
    turn: turn.id,
    reason: ending.reason,
    seconds,
    error: ending.error,
  };
  core.log[ending.status === "failed" ? "warn" : "info"](fields, `turn ${ending.status}`);
  return async () => {
    if (conversation.channel !== "api") await deliver(core, conversation.id, leased);
  };
}
