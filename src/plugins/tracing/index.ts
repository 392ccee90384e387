// Logs and traces of what an agent does. Both watch events, so neither can hold a turn up.
import type { ReadableSpan } from "@opentelemetry/sdk-trace-base";
import type { AgentEvent } from "../../agent/events.ts";
import type { TracerSettings } from "../../config/middleware.ts";
import type { Core } from "../../kernel/services.ts";
import type { Feature } from "../../sdk/plugin.ts";
import type { Exporting } from "./spans.ts";

/** `LoggingMiddleware`: a line for each model call and tool call, with sizes and names but no text. */
export const callLogging: Feature = {
  name: "logging",
  watch({ core, agent: { logging }, tenant, id }) {
    if (!logging) return undefined;
    const { model_logger, tool_logger, log_model_calls = !!model_logger || !tool_logger } = logging;
    const log = core.log.child({ tenant: tenant.name, turn: id }, { level: "info" });
    const event = (seen: AgentEvent): void => {
      if (seen.type === "subagent.event") event(seen.event);
      if (seen.type === "llm.responded" && log_model_calls)
        log.info(
          { logger: model_logger, ...seen.payload, model: seen.reply.model, ...seen.reply.usage },
          "model call",
        );
      if (seen.type !== "tool.completed") return;
      const { iteration, tool_name, has_error } = seen.payload;
      log.info({ logger: tool_logger, iteration, tool_name, has_error }, "tool call");
    };
    return { event };
  },
};

export interface Tracing extends Feature {
  /** The newest spans of the agents that name `InMemoryTracer`. */
  spans(): ReadableSpan[];
}

export function tracing(core: Core): Tracing {
  const open = new Map<string, Exporting>();
  const keyOf = (tracers: TracerSettings[]): string => JSON.stringify(tracers);
  return {
    name: "tracing",
    async configure() {
      for (const { tracers } of [...core.tenants.values()].flatMap(({ agents }) => [...agents.values()])) {
        if (tracers.length && !open.has(keyOf(tracers)))
          open.set(keyOf(tracers), (await import("./spans.ts")).startExporting(tracers, core.log));
      }
    },
    watch: (turn) =>
      turn.agent.tracers.length ? open.get(keyOf(turn.agent.tracers))?.watch(turn) : undefined,
    spans: () => [...open.values()].flatMap(({ kept }) => kept),
    async close() {
      await Promise.allSettled([...open.values()].map((exporting) => exporting.close()));
    },
  };
}
