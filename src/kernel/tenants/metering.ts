// Every model call goes through here: checked against the budget, bounded, retried and metered.

import type { SQL } from "drizzle-orm";
import type { AgentConfig, LlmConfig } from "../../config/agent.ts";
import type { ServiceConfig } from "../../config/agent-services.ts";
import type { ModelEndpoint } from "../../config/prices.ts";
import { type Db, json, rows } from "../../db/database.ts";
import { sql } from "../../db/sql.ts";
import { withFailover } from "../../models/failover.ts";
import { type Model, ModelError, type Reply, totalTokens, type Usage } from "../../models/model.ts";
import { openModel } from "../../models/registry.ts";
import { withDeadline, withRetries } from "../../models/retry.ts";
import type { Served } from "../../models/services.ts";
import { failedTries } from "../conversations/failed-tries.ts";
import type { ModelCall, Tenant } from "../types.ts";
import { checkBudget } from "./budget.ts";

export interface Payer {
  tenant: Tenant;
  agent: AgentConfig;
  channel?: string;
  person?: string;
  conversationId?: string;
  turnId?: string;
  purpose: string;
}

/** Whose settings a call uses, and whom it is charged to. `{ tenant, agent }` is enough. */
export type Spender = Omit<Payer, "purpose">;

export interface Charge extends Usage, Omit<Payer, "tenant" | "agent"> {
  tenant: string;
  agent: string;
  model: string;
}

export interface Metering {
  /** Charges are left here for the caller's next commit. Without it, each is stored at once. */
  unsaved?: Charge[];
  /** Resolves once the row of the payer's turn is stored. */
  stored?(): Promise<void>;
  /** Bounds the retries, for a caller that can wait without holding a worker. */
  retry?: { retries: number; longestWaitMs: number };
}

/** Runs one call to a provider: times it, tells the plug-ins how it ended, and charges what it used even if it failed. */
async function measured<Result extends { usage: Usage }>(
  payer: Payer,
  provider: ModelEndpoint,
  model: string,
  call: () => Promise<Result>,
  { unsaved, signal }: { unsaved?: Charge[]; signal?: AbortSignal } = {},
): Promise<Result> {
  const { tenant } = payer;
  const stopTimer = tenant.services.metrics.modelSeconds.startTimer({ model });
  const tell = (error?: ModelError): void => {
    for (const { hooks } of tenant.plugins) hooks?.onProviderAnswer?.(tenant, provider, error);
  };
  const result = await call().catch(async (error: unknown) => {
    stopTimer({ outcome: "error" });
    if (!(error instanceof ModelError)) throw error;
    // A call that its caller stopped says nothing of the provider.
    if (!signal?.aborted || signal.reason instanceof ModelError) tell(error);
    const { usage } = error.detail;
    // The caller may not wait for this call, and so make no later commit.
    if (usage && totalTokens(usage) > 0) await charge(payer, model, usage);
    throw error;
  });
  stopTimer({ outcome: "ok" });
  tell();
  await charge(payer, model, result.usage, unsaved);
  return result;
}

async function charge(payer: Payer, model: string, usage: Usage, unsaved?: Charge[]): Promise<void> {
  const { tenant, agent } = payer;
  const { input, output, cacheRead: cache_read, cacheWrite: cache_write } = usage;
  for (const [type, count] of Object.entries({ input, output, cache_read, cache_write }))
    if (count) tenant.services.metrics.tokens.inc({ tenant: tenant.name, model, type }, count);
  const entry = { ...payer, ...usage, tenant: tenant.name, agent: agent.id, model };
  if (unsaved) unsaved.push(entry);
  else await saveCharges(tenant.db, [entry]);
}

/** Meters a call that is not chat: embedding, reranking or transcription. */
export async function meteredCall<Value>(
  spender: Spender,
  purpose: string,
  provider: ServiceConfig,
  signal: AbortSignal,
  call: () => Promise<Served<Value>>,
): Promise<Value> {
  await checkBudget(spender.tenant, spender.person);
  const served = await measured({ ...spender, purpose }, provider, provider.model, call, { signal }).catch(
    (error: unknown) => Promise.reject(signal.aborted ? signal.reason : error),
  );
  return served.value;
}

export function meteredModel(
  payer: Payer,
  config: LlmConfig = payer.agent.llm_config,
  { unsaved, stored, retry }: Metering = {},
): Model {
  const { tenant, agent, purpose } = payer;
  const onWarning = (message: string): void => tenant.log.warn({ agent: agent.id }, message);
  const noting = failedTries(tenant, purpose === "turn" ? payer.turnId : undefined, stored);
  const metered = (provider: LlmConfig): Model => ({
    name: provider.model ?? "",
    async complete(request, options) {
      await checkBudget(tenant, payer.person, unsaved);
      const { name, complete } = await openModel(provider);
      // The deadline is outside the meter, since it replaces the error that says what the call had cost.
      const call: Model["complete"] = (_, { signal }) =>
        measured(payer, provider, name, () => complete(request, { ...options, signal, onWarning }), {
          unsaved,
          signal,
        });
      const timed = withDeadline({ name, complete: call }, provider.timeout ?? agent.timeout);
      return noting(timed.complete(request, options));
    },
  });
  // Plug-ins wrap each provider, so a request that is rebuilt for a failover passes through them too.
  const wrapped = (provider: LlmConfig): Model => withPlugins(metered(provider), tenant, purpose);
  const { failover } = config;
  const model = failover
    ? withFailover([config, ...failover.providers].map(wrapped), failover, onWarning)
    : wrapped(config);
  const retries = config.max_retries ?? agent.retry_attempts;
  return withRetries(model, Math.min(retries, retry?.retries ?? retries), {
    longestWaitMs: retry?.longestWaitMs,
  });
}

/** The first plug-in in the list is the outermost. */
function withPlugins(model: Model, tenant: Tenant, purpose: string): Model {
  const wrappers = tenant.plugins.flatMap(({ wrapModel }) => wrapModel ?? []);
  if (wrappers.length === 0) return model;
  return {
    name: model.name,
    complete(request, options) {
      const through = (index: number, call: ModelCall): Promise<Reply> =>
        wrappers[index]?.(call, (changed) => through(index + 1, changed)) ??
        model.complete(call.request, { ...options, signal: call.signal, onText: call.onText });
      return through(0, {
        tenant,
        purpose,
        model: model.name,
        request,
        signal: options.signal,
        onText: options.onText,
      });
    },
  };
}

/** Common table expressions that store `charges`, to share a statement with other writes. */
export function chargeTables(charges: Charge[]): SQL {
  return sql`charges as (
      select * from json_to_recordset(${json(charges)}) as c(tenant text, agent text, channel text, person text,
        "conversationId" uuid, "turnId" uuid, purpose text, model text, input int, output int, "cacheRead" int, "cacheWrite" int)),
    metered as (
      insert into talaria.usage (tenant, agent, channel, person, conversation_id, turn_id, purpose, model,
        input_tokens, output_tokens, cache_read_tokens, cache_write_tokens)
      select tenant, agent, channel, person, "conversationId", "turnId", purpose, model, input, output, "cacheRead", "cacheWrite" from charges)`;
}

export async function saveCharges(db: Db, charges: Charge[]): Promise<void> {
  if (charges.length) await rows(db, sql`with ${chargeTables(charges)} select`);
}
