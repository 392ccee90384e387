// A deferred call is taken up in a later turn, which begins by making the same call again.

import { callsOf, type ReplyStep, replyStep, type Step } from "../../agent/steps.ts";
import { noUsage } from "../../models/model.ts";
import { prompt } from "../../text/prompts.ts";
import { sha256 } from "../../text/secrets.ts";
import { drawnOnBy } from "../conversations/drawn-on.ts";
import { loadSteps } from "../conversations/journal.ts";
import type { DeferredCall, MessageDetail } from "../conversations/tables.ts";
import type { Turn } from "../types.ts";
import { overheardBy } from "./opening.ts";

/** A retried turn takes up nothing, because its first run may have made the call. */
function resumptionOf({ messages: [first] }: Turn): MessageDetail["resume"] {
  return first?.detail.retry ? undefined : first?.detail.resume;
}

/** Returns the reply that repeats the deferred call, for a turn that takes one up. */
export async function resumingSteps(turn: Turn): Promise<Step[]> {
  const deferred = resumptionOf(turn);
  if (!deferred) return [];
  const [callId = ""] = deferred.callId.split("/");
  const earlier = await loadSteps(turn.tenant.db, turn.conversation, deferred.turnId, null);
  const since = turn.history.slice(turn.history.findLastIndex((step) => step.kind === "user"));
  const overtaken =
    !since.some((step) => makes(step, callId)) ||
    (await overheardBy(turn)).some(({ person }) => person === turn.actor.person);
  const drawsOn = await drawnOnBy(turn.tenant, turn.conversation.id, deferred.turnId);
  const repeated = repeat(turn, earlier, "", callId, !deferred.refused && !overtaken);
  return drawsOn.length ? repeated.map((reply) => ({ ...reply, drawsOn })) : repeated;
}

/** If the deferred call was made under this call of `Agent`, returns that sub-agent's steps and the repeat. */
export async function resumingStepsUnder(turn: Turn, earlierCall: string | undefined): Promise<Step[]> {
  const deferred = resumptionOf(turn);
  const path = `${earlierCall}/`;
  if (!earlierCall || !deferred?.callId.startsWith(path)) return [];
  const [callId = ""] = deferred.callId.slice(path.length).split("/");
  const earlier = await loadSteps(turn.tenant.db, turn.conversation, deferred.turnId, earlierCall);
  return [...earlier, ...repeat(turn, earlier, path, callId, false)];
}

/** The call of an earlier turn that this one repeats. `steps` are those of the agent that makes it. */
export function repeatedBy(turn: Turn, steps: readonly Step[], callId: string): DeferredCall | undefined {
  const earlier = steps.findLast((step) => step.kind === "reply")?.repeats?.[callId];
  const turnId = turn.messages[0]?.detail.resume?.turnId;
  return earlier && turnId ? { turnId, callId: earlier } : undefined;
}

function makes(step: Step, callId: string): step is ReplyStep {
  return step.kind === "reply" && callsOf(step).some(({ id }) => id === callId);
}

/** With `restWanted`, the calls that waited behind the deferred one are repeated too. */
function repeat(turn: Turn, earlier: Step[], path: string, callId: string, restWanted: boolean): ReplyStep[] {
  const reply = earlier.findLast((step) => makes(step, callId));
  if (!reply) return [];
  const results = earlier.slice(earlier.indexOf(reply)).filter((step) => step.kind === "result");
  const alone = results.filter(({ held }) => held === "deferred").length === 1;
  const behind = restWanted && alone ? results.filter(({ held }) => held === "behind") : [];
  const calls = callsOf(reply).filter(
    ({ id }) => id === callId || behind.some((result) => result.callId === id),
  );
  // Providers refuse a history in which two calls have one id.
  const newId = (id: string): string => `call_${sha256(`${turn.id} ${id}`).slice(0, 24)}`;
  const thinking = reply.content.filter((block) => block.type === "opaque" && block.unbound);
  return [
    {
      ...reply,
      content: [...thinking, ...calls.map((call) => ({ ...call, id: newId(call.id) }))],
      repeats: Object.fromEntries(calls.map(({ id }) => [newId(id), path + id])),
      usage: noUsage(),
      ms: 0,
    },
  ];
}

/** Closes a turn whose call was deferred, so that the next message does not read as part of that call's result. */
export function deferredReply(iteration: number): ReplyStep {
  return replyStep(prompt("loop/deferred"), iteration);
}
