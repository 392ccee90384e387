import {
  type Command,
  type CommandContext,
  homeOf,
  splitPerson,
  type Wait,
  type WaitOutcome,
} from "../../sdk/index.ts";
import { cut, isCode, readCode } from "../../sdk/text.ts";
import { approversOf, includes } from "./approvers.ts";
import { CONFIRMATION, KIND, MAX_REASON_CHARS, rulesOf } from "./rules.ts";
import { type TextKey, t } from "./words.ts";

export const verdictCommands: Command[] = [
  {
    name: "approve",
    help: t.inEveryLocale("help.approve"),
    immediate: true,
    followsUp: true,
    run: (context) => answer(context, true),
  },
  {
    name: "deny",
    help: t.inEveryLocale("help.deny"),
    immediate: true,
    followsUp: true,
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
  let found = code ? (await pending(context, code)).filter((call) => reaches(context, call)) : [];
  if (code && found.length === 0) {
    const { channel } = conversation;
    const paired =
      actor.admin && (await tenant.people.pair({ code, channel, approve, by: actor.person ?? "" }));
    if (paired) return verdict(`\`${paired}\``);
    // The first word of a reason, such as "whatever", may have the shape of a code.
    const isWord = !approve && /^[A-Z]?[a-z]+\b/.test(args.trim()) && !/\d/.test(code);
    if (!isWord) return say((await hasASay(context)) ? "approvals.unknown_code" : "approvals.admins_only");
    [code, reason] = [undefined, args.trim()];
  }
  if (!code) found = await shownTo(context);
  const [first] = found;
  if (!first) return say((await hasASay(context)) ? "approvals.none_here" : "approvals.admins_only");

  const [call, another] = found.filter((call) => outcomeBy(context, call, approve));
  if (!call) return say(whyNot(context, first));
  if (another) return say("approvals.several");
  const outcome = outcomeBy(context, call, approve) ?? "denied";
  const settled = await tenant.waits.settle(call.id, {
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

async function pending({ tenant }: Pick<CommandContext, "tenant">, code?: string): Promise<Wait[]> {
  return [
    ...(await tenant.waits.list({ kind: KIND, code })),
    ...(await tenant.waits.list({ kind: CONFIRMATION, code })),
  ];
}

/** The requests made in this conversation, posted in it, or sent to the person whose DM it is. */
async function shownTo({ tenant, conversation, actor }: CommandContext): Promise<Wait[]> {
  const ids = [splitPerson(actor.person ?? "").id, ...actor.aliases];
  // Some platforms name a DM by its person only until that person writes in it.
  const isTheirDm = async (id: string): Promise<boolean> => {
    const posted = conversation.kind === "dm" ? await tenant.conversations.find(id) : undefined;
    return (
      posted?.kind === "dm" &&
      posted.channel === conversation.channel &&
      ids.some((one) => posted.audience.endsWith(`:${one}`))
    );
  };
  const shown: Wait[] = [];
  for (const wait of await pending({ tenant })) {
    const places = [wait.conversationId, ...wait.postedIn];
    if (
      places.includes(conversation.id) ||
      homeOf(wait) === conversation.sessionKey ||
      (await Promise.all(places.map(isTheirDm))).includes(true)
    )
      shown.push(wait);
  }
  return shown;
}

/** Whether the actor answers requests at all, as someone does who presses their own button twice. */
async function hasASay(context: CommandContext): Promise<boolean> {
  const { tenant, actor } = context;
  if (actor.admin || isApprover(context)) return true;
  const theirs = { kind: CONFIRMATION, person: actor.person ?? "" };
  return (
    [...(await tenant.waits.list(theirs)), ...(await tenant.waits.list({ ...theirs, settled: true }))]
      .length > 0
  );
}

type AskedIn = Pick<Wait, "agent" | "channel">;

function isApprover(context: CommandContext, { agent, channel }: AskedIn = context.conversation): boolean {
  const rules = rulesOf(context.tenant, agent);
  const { aliases } = context.actor;
  return (
    !!rules && includes(approversOf(context.tenant, rules, channel), context.actor.person ?? "", aliases)
  );
}

/** A code means nothing on another channel, unless the request went there. */
function reaches(context: CommandContext, call: Wait): boolean {
  const { id, channel } = context.conversation;
  return call.channel === channel || call.postedIn.includes(id) || isApprover(context, call);
}

/** What the actor's answer makes of the call, if they have a say in it. */
function outcomeBy(context: CommandContext, call: Wait, approve: boolean): WaitOutcome | undefined {
  const own = call.person === context.actor.person;
  if (call.kind === CONFIRMATION) return own ? (approve ? "approved" : "withdrawn") : undefined;
  if (!isApprover(context, call)) return own && !approve ? "withdrawn" : undefined;
  if (!approve) return "denied";
  return own && !rulesOf(context.tenant, call.agent)?.allow_self ? undefined : "approved";
}

function whyNot(context: CommandContext, call: Wait): TextKey {
  if (call.kind === CONFIRMATION) return "confirm.asker_only";
  if (isApprover(context, call)) return "approvals.not_own";
  return rulesOf(context.tenant, call.agent)?.approvers
    ? "approvals.approvers_only"
    : "approvals.admins_only";
}
