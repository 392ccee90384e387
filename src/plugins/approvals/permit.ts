// Has a guarded call wait until an approver has answered. Meanwhile the conversation carries on.

import { holdsPersonalData, type PendingCall, type Turn } from "../../sdk/index.ts";
import { type Approver, approversOf, copiesFor, includes } from "./approvers.ts";
import { confirm } from "./confirm.ts";
import { isAlreadyWaiting, refusal } from "./earlier.ts";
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
  if (approvers.length === 0 || tenant.server.local) return prompt("nobody-to-ask");
  const copies = await findCopies(turn, approvers);
  // The arguments may hold what the asker's own account fetched, so it is they who let others see them.
  const personal = copies.length > 0 && (await holdsPersonalData(tenant, turn.conversation));
  const refused = personal && (await confirm(call, "confirm.passed_on"));
  if (refused) return refused;
  return call.wait({
    kind: KIND,
    seconds: rules.timeout_seconds,
    note: prompt("waiting"),
    announce: (_, wait) => announce(call, wait, copies, personal ? "" : call.remark),
  });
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
