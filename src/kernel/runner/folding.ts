// Folds a quiet conversation into a summary and its newest turns. The provider has dropped its cache by then, so
// changing the start of the request wastes nothing.

import { planFold } from "../../agent/fold.ts";
import type { Step } from "../../agent/steps.ts";
import { summarise } from "../../agent/summary.ts";
import type { AgentConfig } from "../../config/agent.ts";
import { isTransient, ModelError } from "../../models/model.ts";
import { isOneOff } from "../../sdk/turn.ts";
import { documentsAmong } from "../conversations/drawn-on.ts";
import { claimFolds, holdFold, readHistory, saveFold } from "../conversations/fold.ts";
import { isSupplied } from "../conversations/request.ts";
import { whileRenewing } from "../tasks.ts";
import { meteredModel } from "../tenants/metering.ts";
import type { Conversation, JobContext, Tenant } from "../types.ts";

/** Each worker runs this many. Folds take none of a tenant's `concurrent_turns`. */
const FOLDS_PER_TENANT = 4;
const RETRY_SECONDS = 600;

const running = new Set<Conversation>();

export async function startFolds({ tenants, services, signal }: JobContext): Promise<void> {
  const agents = tenants.flatMap(({ name: tenant, agents }) => {
    const room = FOLDS_PER_TENANT - [...running].filter((busy) => busy.tenant === tenant).length;
    return [...agents.values()]
      .filter(({ history, compaction }) => history.idle_seconds > 0 && compaction.auto)
      .map(({ id: agent, history }) => ({
        tenant,
        agent,
        room,
        idleSeconds: history.idle_seconds,
        shortBytes: 2 * history.keep_tokens,
      }));
  });
  const leaseSeconds = tenants[0]?.deployment.worker.lease_seconds;
  if (agents.length === 0 || !leaseSeconds) return;
  for (const conversation of await claimFolds(services.db, agents, services.now(), leaseSeconds)) {
    const tenant = tenants.find(({ name }) => name === conversation.tenant);
    const agent = tenant?.agents.get(conversation.agent);
    if (!tenant || !agent) continue;
    running.add(conversation);
    void services.tasks.run("a fold", () =>
      fold(tenant, agent, conversation, signal).finally(() => running.delete(conversation)),
    );
  }
}

async function fold(
  tenant: Tenant,
  agent: AgentConfig,
  conversation: Conversation,
  signal: AbortSignal,
): Promise<void> {
  const { db } = tenant;
  const read = await readHistory(db, conversation);
  // A caller that sends its own history starts a new session with each request.
  const goesOn = !isOneOff(conversation) && !read.steps.some(({ body }) => isSupplied(body));
  const plan =
    goesOn &&
    !read.mayBeRetried &&
    planFold(read.steps, agent.history.keep_tokens, (sources) => documentsAmong(tenant, sources));
  const save = (added: Step[], keep: number = 0): Promise<void> =>
    saveFold(tenant, conversation, read, added, keep);
  if (!plan) return save([]);
  const { folded, keep, trims } = plan;
  if (folded.steps.length === 0) return save(trims);

  const payer = { tenant, agent, channel: conversation.channel, conversationId: conversation.id };
  const model = meteredModel({ ...payer, purpose: "summary" }, agent.summaryLlm ?? agent.llm_config);
  const seconds = tenant.deployment.worker.lease_seconds;
  try {
    const written = await whileRenewing(
      seconds,
      () => holdFold(db, conversation, seconds),
      () => summarise({ ...agent.compaction, model }, folded, signal, false),
    );
    await save([...trims, { kind: "summary", ...written, keep: keep + trims.length }], keep);
  } catch (error) {
    if (signal.aborted) return holdFold(db, conversation, 0);
    tenant.log.warn({ conversation: conversation.id, error }, "a quiet conversation was not folded");
    // A history that the model will not summarise is left whole until its next turn.
    const final = error instanceof ModelError && !isTransient(error);
    await (final ? save([]) : holdFold(db, conversation, RETRY_SECONDS));
  }
}
