// Runs the agent in a conversation that exists only in memory. Nothing is stored but its usage, and nothing is sent.

import { randomUUID } from "node:crypto";
import { runAgent } from "../../agent/loop.ts";
import type { Journal, Step } from "../../agent/steps.ts";
import type { AgentConfig, LlmConfig } from "../../config/agent.ts";
import { ModelError } from "../../models/model.ts";
import type { Rehearsal, RehearsedTurn } from "../../sdk/replay.ts";
import { suppliedSteps } from "../conversations/request.ts";
import { apiConversationKey } from "../ingress/keys.ts";
import { meteredModel } from "../tenants/metering.ts";
import type { Conversation, Message, Tenant, Turn } from "../types.ts";
import { buildRun, type RunContext } from "./build-run.ts";
import { buildOpening } from "./opening.ts";
import { endingAfter, endingOf, silenceIn } from "./outcome-notices.ts";
import { buildPrefix } from "./prefix.ts";
import { batchedQueries } from "./runner.ts";
import { shownTools } from "./shown-tools.ts";

/** The conversation has an audience of its own, so the agent is shown only what every chat shares. */
export function rehearse(tenant: Tenant, agent: AgentConfig, rehearsal: Rehearsal): RehearsedTurn {
  const { kind, purpose, signal, addition } = rehearsal;
  const answerCall: RunContext["answerCall"] = ({ name }, { aliases, inert }, run) =>
    rehearsal.answerCall(name, { aliases, inert }, run);
  const history = suppliedSteps(rehearsal.history ?? []);
  const id = randomUUID();
  const conversation = {
    ...apiConversationKey(agent.id, id, id),
    observedSeq: 0,
    ...{ id, kind, tenant: tenant.name, session: 1, prefix: null, prefixVersion: 0, lastTurnAt: null },
  } as Conversation;

  return async (text, emit) => {
    const turnId = randomUUID();
    const journal = journalInMemory(history);
    const message = {
      ...{ id: randomUUID(), conversationId: id, seq: 1, kind: "request", person: null, speaker: null },
      ...{ text, createdAt: tenant.now(), detail: { extra: addition ? { runtime: { addition } } : {} } },
    } as Message;
    const turn: Turn = {
      ...{ id: turnId, tenant, agent, conversation, signal, history },
      messages: [message],
      actor: { person: undefined, name: undefined, admin: false },
      steps: journal.current,
      resumed: false,
      model: (_: string, config?: LlmConfig) => meteredModel({ tenant, agent, purpose, turnId }, config),
      commit: refuseWrite,
      query: batchedQueries(tenant.db),
    };
    try {
      const run = await buildRun({
        ...{ turn, root: turn, path: "", emit, answerCall },
        key: { id: turnId, conversation, fromSeq: 1, toSeq: 1 },
        journal: { under: async () => journalInMemory([]) },
      });
      const shown = shownTools(turn, run.outlines);
      const rebuildPrefix = (): ReturnType<typeof buildPrefix> => buildPrefix(turn, shown(), false);
      const prefix = await rebuildPrefix();
      // The writes that come with the opening, such as marking notes as recalled, are dropped.
      await journal.append(...(await buildOpening(turn)).steps);
      const outcome = await runAgent({
        ...run,
        prefix,
        journal,
        rebuildPrefix,
        isStale: ({ tools }) => shown().length > tools.length,
        silence: () => silenceIn(turn),
      });
      await journal.append(...outcome.unsaved);
      return { turnId, ending: endingOf(outcome, turn) };
    } catch (error) {
      signal.throwIfAborted();
      const ending = error instanceof ModelError && endingAfter(error, tenant.locale);
      if (!ending) throw error;
      return { turnId, ending };
    }
  };
}

function journalInMemory(history: Step[]): Journal<Tenant> {
  const current: Step[] = [];
  return {
    history,
    current,
    async append(...steps) {
      history.push(...steps);
      current.push(...steps);
    },
    commit: refuseWrite,
  };
}

async function refuseWrite(): Promise<never> {
  throw new Error("A rehearsal stores nothing.");
}
