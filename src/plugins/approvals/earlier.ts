// What earlier requests mean for a call, whoever was asked.

import { isDeepStrictEqual } from "node:util";
import { type PendingCall, sourceOf, type ToolCall, type Wait } from "../../sdk/index.ts";
import { element } from "../../sdk/text.ts";
import { prompt } from "./prompts.ts";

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
