// Meters the calls that are not chat: embeddings, reranking and transcription.

import type { ServiceConfig } from "../../config/agent-services.ts";
import { ModelError } from "../../models/model.ts";
import type { Served } from "../../models/services.ts";
import type { ChatContext } from "../../sdk/plugin.ts";
import { localDay } from "../../text/time.ts";
import { checkBudget } from "./budget.ts";
import { noteAnswer, type Payer, saveCharges } from "./metering.ts";

/** Whose settings a call uses, and whom it is charged to. `{ tenant, agent }` is enough. */
export type Spender = Omit<Payer, "purpose">;

export function spenderOf({ tenant, agent, conversation, actor }: ChatContext): Spender {
  return {
    tenant,
    agent,
    channel: conversation.channel,
    person: actor.person,
    conversationId: conversation.id,
  };
}

/** Runs `call` within the budgets, and stores what it used. */
export async function meteredCall<Value>(
  spender: Spender,
  purpose: string,
  provider: ServiceConfig,
  call: () => Promise<Served<Value>>,
): Promise<Value> {
  const { tenant, agent } = spender;
  const { metrics } = tenant.services;
  const { model } = provider;
  await checkBudget(tenant, spender.person);
  const stopTimer = metrics.modelSeconds.startTimer({ model });
  const { value, usage } = await call().catch((error: unknown) => {
    stopTimer({ outcome: "error" });
    if (error instanceof ModelError) noteAnswer(tenant, provider, error);
    throw error;
  });
  stopTimer({ outcome: "ok" });
  noteAnswer(tenant, provider);
  for (const type of ["input", "output"] as const)
    if (usage[type]) metrics.tokens.inc({ tenant: tenant.name, model, type }, usage[type]);
  const day = localDay(tenant.now(), tenant.timezone);
  await saveCharges(tenant.db, [
    { ...spender, ...usage, tenant: tenant.name, agent: agent.id, purpose, model, day },
  ]);
  return value;
}
