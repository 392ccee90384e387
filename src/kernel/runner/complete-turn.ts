// Commits a turn's ending together with what the plug-ins add, and tells whoever waits for it.

import { type Step, sourcesOf } from "../../agent/steps.ts";
import { textOf } from "../../models/model.ts";
import type { Outgoing } from "../../sdk/sending.ts";
import { type Ending, isChat } from "../../sdk/turn.ts";
import { clean } from "../../text/clean.ts";
import type { JsonObject } from "../../text/json.ts";
import { sha256 } from "../../text/secrets.ts";
import { DAY_MS, localDay } from "../../text/time.ts";
import { isUnasked, lastMessage, mayStaySilent, replyTarget } from "../chat.ts";
import { underTitle } from "../conversations/children.ts";
import { commitTurn, type TurnCommit } from "../conversations/commit-turn.ts";
import { lockAcrossConversations } from "../conversations/control.ts";
import type { PluginFailed } from "../conversations/interruptions.ts";
import type { Opening, TurnJournal, TurnKey } from "../conversations/journal.ts";
import { expectLease } from "../conversations/lease.ts";
import { keepPrefix } from "../conversations/load.ts";
import { allowedMentions } from "../conversations/mentions.ts";
import { forgetWithdrawn } from "../conversations/withdraw.ts";
import { countSends, keepText } from "../delivery/outbox.ts";
import { commandsOf, parseCommand } from "../ingress/commands.ts";
import { wake } from "../services.ts";
import { saveCharges } from "../tenants/metering.ts";
import type { Conversation, Message, Tenant, Turn } from "../types.ts";
import { failure } from "./outcome-notices.ts";

export interface Attempt {
  turn: Turn;
  key: TurnKey;
  journal: TurnJournal;
  /** When an earlier attempt first found the model down. */
  outageSince?: Date;
  /** Those whom the reply mentions and the platform lists as members of the chat. */
  members?: string[];
  /** The text of the model's latest call, as far as it has streamed. */
  streamed?: { iteration: number; text: string };
  /** When the model first wrote anything, in milliseconds since 1970. */
  firstWordsAt?: number;
}

export async function completeTurn(attempt: Attempt, ending: Ending, steps: Step[]): Promise<void> {
  const { turn, journal } = attempt;
  const { tenant, conversation } = turn;
  const work = tenant.plugins.flatMap(({ hooks }) => hooks?.onTurnEnd?.(turn, ending) ?? []);
  if (ending.status === "cancelled") work.push((tx) => forgetWithdrawn(tx.db, turn.id));
  const result = { ending, steps, ...(ending.reason === "budget" && (await budgetNotice(turn, ending))) };
  if (work.length === 0) return journal.end((opening) => finish(tenant, attempt, result, opening));
  await journal.stored();
  // They are stored first, or a rollback would lose them.
  await saveCharges(tenant.db, journal.charges.splice(0));
  await tenant.transaction(async (tx) => {
    await expectLease(tx.db, conversation);
    for (const item of work) await item(tx);
    await finish(tx, attempt, result);
  });
}

/** Whoever asks is told each time. Reminders and alerts come by themselves, so they bring the notice once a day. */
async function budgetNotice(turn: Turn, { text }: Ending): Promise<Pick<Result, "quiet" | "sources">> {
  const { tenant, conversation, actor } = turn;
  if (!isChat(conversation) || !mayStaySilent(turn) || lastMessage(turn).kind === "chat") return {};
  const source = `budget:${sha256([localDay(tenant.now(), tenant.timezone), actor.person, text].join())}`;
  const told = (await countSends(tenant.db, conversation.id, source)) > 0;
  return { quiet: told, sources: [source] };
}

/** Ends a turn whose command or `onTurnEnd` failed. No hook runs, as it might fail again. */
export async function failWithoutPlugins(attempt: Attempt, error: PluginFailed): Promise<void> {
  const { tenant } = attempt.turn;
  await attempt.journal.stored();
  return finish(tenant, attempt, { ending: failure("crashed", tenant.locale, error.message), steps: [] });
}

/** Runs a command that waited for its turn. Its writes and its reply are one commit. */
export async function runQueuedCommand(attempt: Attempt): Promise<void> {
  const { turn } = attempt;
  const parsed = parseCommand(lastMessage(turn).text, commandsOf(turn.tenant));
  const sources: string[] = [];
  const cite = (...cited: string[]): void => void sources.push(...cited);
  const reply = (await parsed?.command.run({ ...turn, args: parsed.args, cite, turnId: turn.id })) ?? "";
  await turn.tenant.transaction(async (tx) => {
    // The writes may erase, and so lock other conversations.
    if (typeof reply === "function") await lockAcrossConversations(tx.db, tx.name);
    await expectLease(tx.db, turn.conversation);
    const text = typeof reply === "function" ? await reply(tx) : reply;
    if (turn.conversation.kind === "api")
      await keepText(tx, { ...replyTarget(turn, ...sources), turnId: turn.id }, text);
    await finish(tx, attempt, {
      ending: { status: "completed", reason: "command", text, iterations: 0 },
      steps: [],
      sources,
    });
  });
}

/** Returns the payloads that tell a conversation how the turn for `message` ended. */
export function renderEnding(
  tenant: Tenant,
  conversation: Conversation,
  message: Message,
  turnId: string,
  ending: Ending,
  extras: Pick<Outgoing, "mentions" | "unfinished"> = {},
): JsonObject[] {
  // A chat must hear of an alert even when the model cannot comment on it.
  const unanswered = message.detail.relayed && (ending.status !== "completed" || ending.reason === "refused");
  const text = [unanswered ? message.text : "", ending.text].filter(Boolean).join("\n\n");
  const payloads = tenant.open.get(conversation.channel)?.render({
    markdown: text && underTitle(conversation, text),
    address: message.detail.address ?? {},
    sessionKey: conversation.sessionKey,
    answers: { turnId, messageId: message.id, status: ending.status },
    ...extras,
  });
  return payloads ?? [];
}

interface Result {
  ending: Ending;
  steps: Step[];
  /** The ending's text is stored but not sent. */
  quiet?: boolean;
  sources?: string[];
}

function provenanceOf(turn: Turn, journal: TurnJournal, unsaved: Step[]): TurnCommit["provenance"] {
  const { settingsVersion } = turn.tenant;
  const steps = [...turn.steps, ...unsaved];
  if (steps.length === 0) return { settingsVersion, model: null, used: [] };
  const recorded = turn.tenant.plugins.flatMap(({ prompt }) => prompt?.recorded ?? []);
  const replies = steps.filter((step) => step.kind === "reply");
  const sources = new Set([...(journal.prefix()?.sources ?? []), ...steps.flatMap(sourcesOf)]);
  return {
    settingsVersion,
    model: replies.findLast(({ model }) => model)?.model ?? turn.agent.llm_config.model ?? null,
    used: [...sources].filter((source) => recorded.includes(source.slice(0, source.indexOf(":")))),
  };
}

async function finish(
  tenant: Tenant,
  { turn, key, journal, members, firstWordsAt = Date.now() }: Attempt,
  result: Result,
  opening?: Opening,
): Promise<void> {
  const { services } = tenant;
  const { conversation } = turn;
  const message = lastMessage(turn);
  const ending = {
    ...result.ending,
    text: clean(result.ending.text),
    error: result.ending.error && clean(result.ending.error),
  };
  const quiet =
    result.quiet || (isUnasked(turn) && (ending.status !== "completed" || ending.reason === "refused"));
  const told = quiet ? { ...ending, text: "" } : ending;
  const mentions =
    ending.reason === "command" ? [] : await allowedMentions(tenant.db, conversation, told.text, members);
  const cutOff =
    ending.status === "cancelled" ? result.steps.find((step) => step.kind === "reply") : undefined;
  const unfinished = cutOff && textOf(cutOff.content);
  const payloads = renderEnding(tenant, conversation, message, turn.id, told, { mentions, unfinished });
  const { wakes, leased } = await commitTurn(tenant.db, {
    key,
    ending,
    payloads,
    opening,
    steps: result.steps,
    sources: result.sources ?? [],
    provenance: provenanceOf(turn, journal, result.steps),
    address: message.detail.address ?? {},
    answered: turn.messages.length,
    charges: journal.charges,
    firstWordsMs: Math.min(Math.max(0, firstWordsAt - message.createdAt.getTime()), DAY_MS),
    leaseSeconds: services.lane.hasRoom(tenant.name, conversation.channel)
      ? tenant.deployment.worker.lease_seconds
      : undefined,
  });
  tenant.afterCommit(() => {
    // A turn that failed may have built a prefix that it never stored.
    if (ending.status === "completed") keepPrefix(tenant, conversation, journal.prefix());
    for (const job of wakes) wake(services, job);
    if (message.kind === "request") services.signals.publish(`ended:${message.id}`);
    if (payloads.length) services.lane.add(tenant, conversation, leased);
    const seconds = Math.max(0, Date.now() - message.createdAt.getTime()) / 1000;
    services.metrics.turnSeconds.observe({ status: ending.status }, seconds);
    const fields = { turn: turn.id, reason: ending.reason, seconds, error: ending.error };
    tenant.log[ending.status === "failed" ? "warn" : "info"](fields, `turn ${ending.status}`);
  });
}
