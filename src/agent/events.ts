import type { JsonObject } from "../text/json.ts";

/** What a run reports as it goes. Events are a preview: losing one loses nothing. */
export type AgentEvent =
  | { type: "llm.requested"; payload: { iteration: number; message_count: number; tool_count: number } }
  | { type: "llm.delta"; payload: { iteration: number; text: string } }
  /** The deltas of this iteration so far are void. */
  | { type: "llm.restarted"; payload: { iteration: number } }
  | { type: "llm.responded"; payload: { iteration: number; content_length: number; tool_call_count: number } }
  | { type: "tool.called"; payload: CallFields & { tool_arguments: JsonObject } }
  | {
      type: "tool.completed";
      payload: CallFields & { has_error: boolean; tool_result_preview: string; error?: string };
    };

interface CallFields {
  iteration: number;
  tool_name: string;
  tool_call_id: string;
}
