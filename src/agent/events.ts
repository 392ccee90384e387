import type { Usage } from "../models/model.ts";
import type { JsonObject } from "../text/json.ts";

/**
 * What a run reports as it goes. Events are a preview: losing one loses nothing.
 * Callers see `type` and `payload`; the other fields are for logs and traces.
 */
export type AgentEvent =
  | {
      type: "llm.requested";
      payload: {
        iteration: number;
        message_count: number;
        tool_count: number;
        prompt_tokens_estimated: number;
      };
    }
  | { type: "llm.delta"; payload: { iteration: number; text: string } }
  /** The deltas of this iteration so far are void. */
  | { type: "llm.restarted"; payload: { iteration: number } }
  | {
      type: "llm.responded";
      payload: { iteration: number; content_length: number; tool_call_count: number };
      reply: { model: string; usage: Usage; text: string };
    }
  | { type: "tool.called"; payload: CallFields & { tool_arguments: JsonObject } }
  | {
      type: "tool.completed";
      payload: CallFields & { has_error: boolean; tool_result_preview: string; error?: string };
    }
  | { type: "context.compacted"; payload: { dropped_messages: number; current_messages: number } }
  | { type: "subagent.called"; payload: SubAgentFields; callId: string }
  | { type: "subagent.completed"; payload: SubAgentFields & { status: string }; callId: string }
  /** Wrapped, so that a sub-agent's text is never taken for the answer. */
  | { type: "subagent.event"; payload: SubAgentFields; callId: string; event: AgentEvent };

interface CallFields {
  iteration: number;
  tool_name: string;
  tool_call_id: string;
}

interface SubAgentFields {
  iteration: number;
  sub_agent_name: string;
}
