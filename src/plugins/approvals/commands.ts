import { isCode, lastMessage, readCode, settlePairing } from "../../kernel/index.ts";
import type { Command, CommandContext } from "../../sdk/plugin.ts";
import { cut } from "../../text/clean.ts";
import { inEveryLocale, type TextKey, t } from "../../text/locale.ts";
import { approversOf, includes } from "./approvers.ts";
import { findPending, MAX_REASON_CHARS, type PendingApproval, settleApproval } from "./store.ts";
import type { ApprovalOutcome } from "./tables.ts";

export const verdictCommands: Command[] = [
  {
    name: "approve",
    help: inEveryLocale("help.approve"),
    immediate: true,
    run: (context) => answer(context, true),
  },
  {
    name: "deny",
    help: inEveryLocale("help.deny"),
    immediate: true,
    run: (context) => answer(context, false),
  },
];

/** Splits `CODE REASON`. `/approve` takes no reason, so there a word that is no code must not pass for one. */
function parse(args: string, approve: boolean): { code?: string; reason?: string } {
  const [, first = "", rest = ""] = /^(\S+?)(?:[\s,:，：]+(.*))?$/s.exec(args.trim()) ?? [];
  if (isCode(readCode(first))) return { code: readCode(first), reason: rest };
  return approve ? { code: readCode(args) || undefined } : { reason: args.trim() };
}

async function answer(context: CommandContext, approve: boolean): Promise<string> {
  const { tenant, conversation, actor, args } = context;
  const say = (key: TextKey, what: string = ""): string => t(tenant.locale, key, { what });
  const verdict = (what: string): string => say(approve ? "approvals.approved" : "approvals.denied", what);
  let { code, reason } = parse(args, approve);
  let found = code ? (await findPending(tenant, { code })).filter((call) => reaches(context, call)) : [];
  if (code && found.length === 0) {
    const { channel } = conversation;
    const pairing =
      actor.admin && (await settlePairing(tenant, actor.person ?? "", { code, channel }, approve));
    if (pairing) return verdict(`\`${pairing.person}\``);
    // The first word of a reason, such as "whatever", may have the shape of a code.
    const isWord = !approve && /^[A-Z]?[a-z]+\b/.test(args.trim()) && !/\d/.test(code);
    if (!isWord)
      return say(actor.admin || isApprover(context) ? "approvals.unknown_code" : "approvals.admins_only");
    [code, reason] = [undefined, args.trim()];
  }
  if (!code) found = await findPending(tenant, { shownIn: context });
  const [first] = found;
  if (!first)
    return say(actor.admin || isApprover(context) ? "approvals.none_here" : "approvals.admins_only");

  const [call, another] = found.filter((call) => outcomeBy(context, call, approve));
  if (!call) return say(whyNot(context, first));
  if (another) return say("approvals.several");
  const outcome = outcomeBy(context, call, approve) ?? "denied";
  const settled = await settleApproval(tenant, call, {
    outcome,
    by: actor.person ?? "",
    name: actor.name,
    reason: approve ? undefined : cut(reason ?? "", MAX_REASON_CHARS) || undefined,
    told: conversation.id,
  });
  const what = `\`${call.tool}\` (${call.code})`;
  if (!settled) return say("approvals.unknown_code");
  return outcome === "withdrawn" ? say("approvals.withdrawn", what) : verdict(what);
}

type AskedIn = Pick<PendingApproval, "agent" | "channel">;

function isApprover(context: CommandContext, { agent, channel }: AskedIn = context.conversation): boolean {
  const rules = context.tenant.agents.get(agent)?.approval;
  const { aliases } = lastMessage(context).detail;
  return (
    !!rules && includes(approversOf(context.tenant, rules, channel), context.actor.person ?? "", aliases)
  );
}

/** A code means nothing on another channel, unless the request went there. */
function reaches(context: CommandContext, call: PendingApproval): boolean {
  const { id, channel } = context.conversation;
  return call.channel === channel || !!call.postedIn?.includes(id) || isApprover(context, call);
}

/** What the actor's answer makes of the call, if they have a say in it. */
function outcomeBy(
  context: CommandContext,
  call: PendingApproval,
  approve: boolean,
): ApprovalOutcome | undefined {
  const own = call.person === context.actor.person;
  if (!isApprover(context, call)) return own && !approve ? "withdrawn" : undefined;
  if (!approve) return "denied";
  return own && !context.tenant.agents.get(call.agent)?.approval.allow_self ? undefined : "approved";
}

function whyNot(context: CommandContext, call: PendingApproval): TextKey {
  if (isApprover(context, call)) return "approvals.not_own";
  return context.tenant.agents.get(call.agent)?.approval.approvers
    ? "approvals.approvers_only"
    : "approvals.admins_only";
}
