// Has a guarded call wait until an approver has answered. Meanwhile the conversation carries on.

import { isDeepStrictEqual } from "node:util";
import { type PendingCall, sourceOf, type ToolCall, type Turn, type Wait } from "../../sdk/index.ts";
import { element } from "../../sdk/text.ts";
import { type Approver, approversOf, copiesFor, includes } from "./approvers.ts";
import { isGuarded, strayEntryFor } from "./guarded.ts";
import { prompt } from "./prompts.ts";
import { announce, type Copy } from "./request.ts";
import { approval, KIND } from "./rules.ts";

/** Returns the reason why the call may not run, or has it wait if nobody has answered. */
export async function permit(call: PendingCall): Promise<string | undefined> {
  const { turn } = call;
  const { tenant, agent, actor } = turn;
  const guarded = isGuarded(call);
  // A denial holds even if the tool has left the list since.
  if (!guarded && !call.resumed) return;
  const known = await call.waited(KIND);
  if (known && known.status !== "pending")
    return known.status === "approved" ? undefined : refusal(call, known.status, known);
  if (!guarded) return;

  const entry = strayEntryFor(call);
  if (entry)
    tenant.log.error(
      { agent: agent.id, entry, tool: call.name },
      "an entry of approval.tools matches no tool, so each that it could mean needs approval",
    );
  if (await isAlreadyWaiting(call, KIND)) return prompt("already-waiting");
  const rules = approval.of(agent);
  const approvers: Approver[] = [];
  for (const approver of approversOf(tenant, rules, turn.conversation.channel)) {
    const mayAnswer = rules.allow_self || !includes([approver], actor.person ?? "");
    if (mayAnswer && (await tenant.people.isActive(`${approver.channel}:${approver.id}`)))
      approvers.push(approver);
  }
  if (approvers.length === 0) return prompt("nobody-to-ask");
  const copies = await findCopies(turn, approvers);
  return call.wait({
    kind: KIND,
    seconds: rules.timeout_seconds,
    note: prompt("waiting"),
    announce: (_, wait) => announce(call, wait, copies),
  });
}

/** Whether an earlier turn asked for this very call for the same person. Two requests could have it run twice. */
export async function isAlreadyWaiting({ turn, name, input }: ToolCall, kind: string): Promise<boolean> {
  const pending = await turn.tenant.waits.list({ kind, conversationId: turn.conversation.id });
  return pending.some(
    (other) =>
      other.turnId !== turn.id &&
      other.person === (turn.actor.person ?? null) &&
      other.tool === name &&
      isDeepStrictEqual(other.input, input),
  );
}

export function refusal(
  { cite }: PendingCall,
  outcome: "denied" | "withdrawn" | "expired" | "unconfirmed",
  { reason, decidedBy }: Wait,
): string {
  if (!reason) return prompt(outcome);
  cite(sourceOf.person(decidedBy ?? ""));
  return prompt("denied-because", { reason: element("reason", {}, reason) });
}

/** One approver who cannot be reached keeps the request from nobody else. */
async function findCopies(turn: Turn, approvers: Approver[]): Promise<Copy[]> {
  const found: Copy[] = [];
  for (const destination of await copiesFor(turn, approvers)) {
    await turn.tenant.conversations.locate(destination).then(
      (place) => found.push(place),
      (error: unknown) =>
        turn.tenant.log.warn({ error, destination }, "a request for approval was not passed on"),
    );
  }
  return found.filter(({ conversationId }) => conversationId !== turn.conversation.id);
}
