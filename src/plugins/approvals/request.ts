// Posts a request for approval: who asked, why, and the exact arguments.

import { type Conversation, isChat, type NewWait, type Place, type ToolCall } from "../../sdk/index.ts";
import { isBlank, localTime, withoutMiddle } from "../../sdk/text.ts";
import { approval } from "./rules.ts";
import { t } from "./words.ts";

const EXCERPT_CHARS = 300;

/** Another chat in which the request is posted. */
export type Copy = Place & Pick<Conversation, "kind">;

export async function announce(call: ToolCall, wait: NewWait, copies: Copy[], remark: string): Promise<void> {
  const {
    conversation,
    place,
    tenant: { locale },
  } = call.turn;
  const buttons = [
    { label: t(locale, "approvals.approve"), command: `/approve ${wait.code}` },
    { label: t(locale, "approvals.deny"), command: `/deny ${wait.code}` },
  ];
  const post = (to: Copy, ...notes: string[]): Promise<void> =>
    wait.post(to, [textOf(call, wait, remark, to.kind === "group"), ...notes].join("\n\n"), buttons);
  const passedOn = copies.length ? [t(locale, "approvals.passed_on")] : [];
  if (isChat(conversation)) await post({ ...place, kind: conversation.kind }, ...passedOn);
  for (const copy of copies) await post(copy);
}

function textOf(
  { turn, name, input }: ToolCall,
  { asked, code }: NewWait,
  remark: string,
  inGroup: boolean,
): string {
  const {
    actor,
    conversation,
    tenant: { locale, timezone, now },
  } = turn;
  const rules = approval.of(turn.agent);
  const who = oneLine(actor.name ?? actor.person ?? turn.messages.at(-1)?.speaker ?? conversation.channel);
  const ends = new Date(now().getTime() + rules.timeout_seconds * 1000);
  const deadline = `${localTime(ends, timezone)} ${timezone}`;
  const answerer = t(locale, rules.approvers ? "approvals.an_approver" : "approvals.an_admin");
  return [
    t(locale, "approvals.request", {
      name,
      shown: `\`\`\`json\n${visible(JSON.stringify(input, null, 2))}\n\`\`\``,
    }),
    t(locale, "approvals.asked_by", { who, asked: oneLine(asked) }),
    ...(isBlank(remark) ? [] : [t(locale, "approvals.remark", { remark: oneLine(remark) })]),
    t(locale, inGroup ? "approvals.how_in_group" : "approvals.how", { answerer, code, deadline }),
  ].join("\n\n");
}

/** Makes text fit a code span, so that nobody's words can pass for part of the request. A long text keeps both its ends. */
function oneLine(text: string): string {
  const plain = text
    .replace(/\p{Cf}/gu, "")
    .replaceAll("`", "'")
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim();
  return plain.length > EXCERPT_CHARS
    ? withoutMiddle(plain, 200, 100, "…").replaceAll("\n", " ")
    : plain || "…";
}

/** Escapes whatever a chat would hide, reorder or rewrite. JSON still parses to the same value. */
export function visible(text: string): string {
  return text.replace(/[\p{Cf}\p{Zl}\p{Zp}\x7f-\x9f]|<(?=\s*(?:\/\s*)?at\b)|@(?=\*)|`(?=``)/giu, (found) =>
    found
      .split("")
      .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
      .join(""),
  );
}
