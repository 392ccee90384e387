// Hosts the members of a plug-in that take part in a conversation: its tools, prompt, hooks and commands.

import { PluginFailed } from "../kernel/conversations/interruptions.ts";
import type { ChatContext, Command, Hooks, Prompt, Tool, Turn } from "../kernel/types.ts";
import type * as api from "../sdk/index.ts";
import { providerView } from "./agents.ts";
import type { Container } from "./container.ts";
import type { Handles } from "./handles.ts";

export const HOOK_SECONDS = 30;

export interface Host extends Container, Handles {
  listedBy: string | undefined;
}

export function secondsIn({ agent }: ChatContext): number {
  return Math.min(HOOK_SECONDS, agent.timeout);
}

/** A tool's failure is a result for the model to deal with, so it does not end the turn. */
export function hostTool(host: Host, { agent }: Turn, tool: api.Tool): Tool {
  const member = `the tool ${tool.spec.name}`;
  const asResult = (error: unknown): never => {
    throw error instanceof PluginFailed ? new Error(error.message) : error;
  };
  const hosted: Pick<Tool, "external" | "confirm" | "run"> = {
    // A tool that does not say otherwise must never run twice.
    external: tool.external ?? true,
    confirm:
      tool.confirm &&
      ((input, signal) =>
        host.run(member, agent.timeout, () => tool.confirm?.(input, signal)).catch(asResult)),
    async run(input, context) {
      const output = await host
        .run(member, agent.timeout, async () => checkOutput(await tool.run(input, context)))
        .catch(asResult);
      return typeof output === "function" ? (tx) => host.writes(member, output)(tx).catch(asResult) : output;
    },
  };
  return { ...tool, ...hosted };
}

export function checkTools(tools: api.Tool[]): api.Tool[] {
  if (tools.every((tool) => typeof tool.spec.name === "string")) return tools;
  throw new Error("each tool must have a name");
}

function checkOutput<Output>(output: Output): Output {
  if (["string", "function"].includes(typeof output) || Array.isArray(output)) return output;
  throw new Error("it must return text, a list of parts or a function");
}

export function hostPrompt(host: Host, { system, before, after, recorded }: api.Prompt): Prompt {
  const addition = (member: string, add: api.Prompt["before"]): Prompt["before"] =>
    add &&
    (async (turn) => {
      const added = await host.run(member, secondsIn(turn), () => add(host.turn(turn)));
      if (!added || typeof added === "string") return added;
      return { content: added.content, commit: added.commit && host.writes(member, added.commit) };
    });
  return {
    recorded,
    system:
      system &&
      ((turn, names, cite) =>
        host.run("prompt.system", secondsIn(turn), () => system(host.turn(turn), names, cite))),
    before: addition("prompt.before", before),
    after: addition("prompt.after", after),
  };
}

export function hostHooks(host: Host, hooks: api.Hooks, hasTables: boolean): Hooks {
  const {
    onTurnStart,
    onToolCall,
    onToolError,
    connectionOf,
    mayWait,
    withhold,
    onTurnEnd,
    onProviderAnswer,
    onThreadMoved,
    onDeactivate,
    onTenantDelete,
    onErase,
  } = hooks;
  return {
    onTurnStart:
      onTurnStart &&
      ((turn) => {
        const watcher = host.runSync("onTurnStart", () => onTurnStart(host.turn(turn)));
        // A watcher only watches, so its failures are logged and the turn goes on.
        const watch = (work: () => unknown): Promise<void> =>
          turn.tenant.services.tasks.run("a watcher", () => host.run("its watcher", secondsIn(turn), work));
        return (
          watcher && {
            event: watcher.event && ((event) => void watch(() => watcher.event?.(event))),
            end: (ending, paused) => watch(() => watcher.end?.(ending, paused)),
          }
        );
      }),
    onToolCall:
      onToolCall &&
      ((call, cite) =>
        host.run("onToolCall", secondsIn(call.turn), () => onToolCall(host.pendingCall(call, cite)))),
    onToolError:
      onToolError &&
      ((call, cite, error) =>
        host.run("onToolError", secondsIn(call.turn), () =>
          onToolError(host.pendingCall(call, cite), error),
        )),
    connectionOf: connectionOf && ((turn, name) => connectionOf(host.turn(turn), name)),
    mayWait: mayWait && ((call) => host.runSync("mayWait", () => mayWait(host.call(call)))),
    withhold:
      withhold &&
      ((turn, sources) => host.run("withhold", secondsIn(turn), () => withhold(host.turn(turn), sources))),
    onTurnEnd:
      onTurnEnd &&
      ((turn, ending) => {
        const work = host.runSync("onTurnEnd", () => onTurnEnd(host.turn(turn), ending));
        return work && host.writes("onTurnEnd", work);
      }),
    onProviderAnswer:
      onProviderAnswer &&
      ((tenant, provider, error) => {
        void tenant.services.tasks.run("onProviderAnswer", async () =>
          onProviderAnswer(host.tenant(tenant), providerView(provider), error),
        );
      }),
    onThreadMoved:
      onThreadMoved &&
      ((tx, ...move) => host.writes("onThreadMoved", (own) => onThreadMoved(own, ...move))(tx)),
    onDeactivate:
      onDeactivate &&
      ((tx, person, by) => host.writes("onDeactivate", (own) => onDeactivate(own, person, by))(tx)),
    onTenantDelete:
      onTenantDelete &&
      ((tenant) => host.run("onTenantDelete", HOOK_SECONDS, () => onTenantDelete(host.tenant(tenant)))),
    onErase:
      onErase &&
      (async (tx, erasure) => {
        if (erasure.kind === "sources" && !hasTables) return undefined;
        return host.run(
          "onErase",
          HOOK_SECONDS,
          async () => (await onErase(host.tenant(tx), erasure)) ?? undefined,
        );
      }),
  };
}

export function hostCommand(host: Host, command: api.Command): Command {
  const member = `/${command.name}`;
  return {
    ...command,
    async run({ args, cite, turnId, ...context }) {
      const run = (): ReturnType<api.Command["run"]> =>
        command.run(Object.assign(host.chat(context), { args, cite, turnId }));
      const reply = await (command.immediate
        ? host.inTransaction(member, run)
        : host.run(member, secondsIn(context), run));
      return typeof reply === "function" ? host.writes(member, reply) : String(reply ?? "");
    },
  };
}
