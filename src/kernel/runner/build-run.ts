// Builds the run of the turn's agent, and of each sub-agent that it calls. All share the turn's scope, budget and signal.

import { randomUUID } from "node:crypto";
import pLimit from "p-limit";
import { z } from "zod";
import { Deferred } from "../../agent/calls.ts";
import type { AgentEvent } from "../../agent/events.ts";
import { type Outcome, type Run, runAgent } from "../../agent/loop.ts";
import { lookedUpIn, sourcesOf, userStep } from "../../agent/steps.ts";
import type { CallContext, ToolOutput } from "../../agent/tool.ts";
import type { AgentConfig } from "../../config/agent.ts";
import { type Call, textOf } from "../../models/model.ts";
import { runStatus } from "../../sdk/replay.ts";
import { prompt } from "../../text/prompts.ts";
import { sha256 } from "../../text/secrets.ts";
import { expectShape } from "../../text/shape.ts";
import { asStoreFault, type TurnJournal, type TurnKey } from "../conversations/journal.ts";
import type { Tenant, Tool, ToolCall, Turn } from "../types.ts";
import { buildPrefix } from "./prefix.ts";
import { repeatedBy, resumingStepsUnder } from "./resume.ts";
import { steeringOf } from "./steering.ts";
import { type ToolOutline, type Toolset, toolsFor } from "./toolset.ts";
import { withheld } from "./withhold.ts";

export interface RunContext {
  /** The turn as this agent sees it: with its own settings and steps. */
  turn: Turn;
  root: Turn;
  key: TurnKey;
  journal: Pick<TurnJournal, "under">;
  /** The calls that lead to this agent, each followed by a slash. It makes call ids unique within the turn. */
  path: string;
  emit(event: AgentEvent): void;
  /** Set in a rehearsal. It answers every call, in place of the plug-ins' wrappers and permits. */
  answerCall?(call: Call, tool: Tool, run: () => Promise<ToolOutput>): Promise<ToolOutput>;
}

export async function buildRun(
  context: RunContext,
): Promise<Omit<Run<Tenant>, "prefix" | "journal" | "rebuildPrefix"> & Pick<Toolset, "outlines">> {
  const { turn, root, path, emit, answerCall } = context;
  const { agent, tenant } = turn;
  const { outlines, callable } = await toolsFor(turn);
  const delegating = agent.sub_agents.length ? agentTool(context) : undefined;
  const withAgent = <Own extends ToolOutline>(own: Own[]): (Own | Tool)[] =>
    delegating ? [...own.filter(({ spec }) => spec.name !== "Agent"), delegating] : own;
  const toolCall = ({ id, name, input }: Call, tool: Tool): ToolCall => ({
    turn: root,
    caller: agent,
    id: path + id,
    name,
    input,
    aliases: tool.aliases ?? [],
    destructive: tool.destructive ?? false,
    tool,
    offered: callable(),
    repeats: repeatedBy(turn, turn.steps, id),
    resumed: !!repeatedBy(turn, turn.steps, id),
    remark: textOf(turn.steps.findLast((step) => step.kind === "reply")?.content ?? []),
  });
  const wrappers = tenant.plugins.flatMap(({ wrapTool }) => wrapTool ?? []);
  const wrap: Run<Tenant>["wrap"] = (call, tool, run) => {
    const through = (index: number, wrapped: ToolCall): Promise<ToolOutput> =>
      wrappers[index]?.(wrapped, ({ input }) => through(index + 1, { ...wrapped, input })) ??
      run(wrapped.input);
    return through(0, toolCall(call, tool)).catch(asStoreFault);
  };
  const permit: Run<Tenant>["permit"] = async (call, tool, cite) => {
    // Such a call may post a file, or a card that shows its arguments. One that waited may bring back what a sub-agent read.
    const onlyReads = tool.parallel && !repeatedBy(turn, turn.steps, call.id);
    const notice = onlyReads ? undefined : await withheld(turn).catch(asStoreFault);
    if (notice) throw new Error(notice);
    for (const { hooks } of tenant.plugins) {
      const refusal = await Promise.resolve(hooks?.onToolCall?.(toolCall(call, tool), cite)).catch(
        asStoreFault,
      );
      if (typeof refusal === "string") throw new Error(refusal);
    }
  };
  const recover: Run<Tenant>["recover"] = async (call, tool, cite, error) => {
    for (const { hooks } of tenant.plugins)
      await Promise.resolve(hooks?.onToolError?.(toolCall(call, tool), cite, error)).catch(asStoreFault);
  };
  const mayDefer: Run<Tenant>["mayDefer"] = (call, tool) =>
    tenant.plugins.some(({ hooks }) => hooks?.mayWait?.(toolCall(call, tool)));
  return {
    model: turn.model(path ? "sub_agent" : "turn", agent.llm_config),
    outlines: withAgent(outlines),
    tools: () => withAgent(callable()),
    emit,
    signal: turn.signal,
    maxIterations: agent.max_iterations,
    stopTools: agent.stop_tools,
    outputLimit: agent.outputLimit,
    compaction: {
      model: turn.model("summary", agent.summaryLlm ?? agent.llm_config),
      ...agent.compaction,
      onFailure: (error) => tenant.log.warn({ turn: turn.id, error }, "a summary failed"),
    },
    ...(answerCall
      ? { wrap: (call, tool, run) => answerCall(call, tool, () => run(call.input)) }
      : { wrap: wrappers.length ? wrap : undefined, permit, recover, mayDefer }),
  };
}

const delegation = z.object({
  sub_agent_name: z.string(),
  message: z.string().regex(/\S/, "must not be blank"),
});

function agentTool(context: RunContext): Tool {
  const { sub_agents: subAgents, max_running_subagents } = context.turn.agent;
  const names = subAgents.map(({ name }) => name);
  const agents = subAgents.map(
    ({ name, agent }) => `- ${name}${agent.description ? `: ${agent.description}` : ""}`,
  );
  const limit = pLimit(max_running_subagents);
  const properties = { sub_agent_name: { type: "string", enum: names }, message: { type: "string" } };
  return {
    spec: {
      name: "Agent",
      description: prompt("tools/Agent", { agents: agents.join("\n") }),
      inputSchema: { type: "object", properties, required: Object.keys(properties) },
    },
    parallel: true,
    inert: true,
    async run(input, { callId, iteration = 0, cite }) {
      const { sub_agent_name, message } = expectShape(delegation, input);
      const agent = subAgents.find(({ name }) => name === sub_agent_name)?.agent;
      if (!agent)
        throw new Error(`Unknown sub-agent: ${sub_agent_name}. The sub-agents are: ${names.join(", ")}.`);
      const payload = { iteration, sub_agent_name };
      const emit = (event: AgentEvent): void =>
        context.emit({ type: "subagent.event", payload, callId, event });
      return limit(async () => {
        context.emit({ type: "subagent.called", payload, callId });
        let status = "failed";
        try {
          const { reason, text } = await delegate({ ...context, emit }, agent, callId, message, cite).catch(
            asStoreFault,
          );
          status = runStatus(reason);
          if (reason === "answered" || reason === "stop_tool") return text;
          if (reason === "deferred") throw new Deferred(prompt("loop/sub-agent-deferred"));
          throw new Error(prompt("loop/sub-agent-failed", { reason, text }));
        } finally {
          context.emit({ type: "subagent.completed", payload: { ...payload, status }, callId });
        }
      });
    },
  };
}

async function delegate(
  parent: RunContext,
  agent: AgentConfig,
  callId: string,
  message: string,
  cite: CallContext["cite"],
): Promise<Outcome> {
  const call = parent.path + callId;
  const journal = await parent.journal.under(call);
  const turn = {
    ...parent.root,
    caller: parent.turn,
    agent,
    history: journal.history,
    steps: journal.current,
  };
  const run = await buildRun({ ...parent, turn, path: `${call}/` });
  const prefix = await buildPrefix(
    turn,
    run.outlines.map(({ spec }) => spec),
    false,
  );
  if (journal.history.length === 0) {
    const resumed = await resumingStepsUnder(turn, repeatedBy(turn, parent.turn.steps, callId)?.callId);
    await journal.append(...(resumed.length ? resumed : [userStep(message)]));
  }
  const outcome = await runAgent({
    ...run,
    journal,
    steering: steeringOf(turn, parent.key, journal, false),
    // Named by its content, so that a resumed run keeps its thinking for as long as that is valid.
    prefix: { ...prefix, id: sha256(JSON.stringify([prefix.system, prefix.tools])) },
    rebuildPrefix: async () => ({ ...prefix, id: randomUUID() }),
  });
  if (outcome.unsaved.length) await journal.append(...outcome.unsaved);
  // Its answer may repeat whatever it read.
  cite(...journal.history.flatMap(sourcesOf), ...journal.history.flatMap(lookedUpIn));
  return outcome;
}
