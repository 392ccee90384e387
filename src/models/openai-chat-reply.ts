// The one reader of Chat Completions replies, streamed or whole. It takes every form that is unambiguous.
import type { Json, JsonObject } from "../text/json.ts";
import type { Reply, ReplyBlock, Stop, Usage } from "./model.ts";
import { failureIn, meter, type ReportedUsage } from "./openai.ts";
import { addCallPiece, type CallDraft, type CallPiece, closeCall } from "./openai-chat-calls.ts";
import { DONE } from "./openai-chat-chunks.ts";

/** Fields of a message that go back to the provider that wrote them. Those that stream are joined. */
const JOINED = ["reasoning_content", "reasoning", "reasoning_text"];
const KEPT = ["extra_content", "encrypted_content", "reasoning_opaque", "thought_signature"];
const LISTED = ["reasoning_details", "thinking_blocks"];

const STOPS: [RegExp, Stop][] = [
  [/^(length|model_length|max_(output_)?tokens)$/i, "length"],
  [/context_window/i, "context"],
  [/content_filter|^(sensitive|safety|refusal|recitation|prohibited_content|blocklist)$/i, "refusal"],
];
const BROKEN = /error|^abort|insufficient_system_resource|malformed_function_call/i;

/** A whole message, or a piece of one. */
interface Delta {
  /** Mistral sends a list of parts, some of which are thinking. */
  content?: string | { type?: string; text?: string }[] | null;
  refusal?: string | null;
  tool_calls?: CallPiece[] | null;
  function_call?: CallPiece["function"];
}

interface Chunk {
  choices?: Choice[] | null;
  usage?: ReportedUsage | null;
  x_groq?: { usage?: ReportedUsage };
  error?: unknown;
  /** Older versions of vLLM mark an error with this alone. */
  object?: string;
  /** MiniMax reports a failure here, with status 200. */
  base_resp?: { status_code?: number };
}

interface Choice {
  delta?: Delta | null;
  message?: Delta | null;
  finish_reason?: string | null;
  /** Kimi reports it here. */
  usage?: ReportedUsage;
  error?: unknown;
}

interface Draft {
  text: string;
  attached: JsonObject;
  calls: CallDraft[];
}

/** `mark` names the provider on what it attached. `usage` is updated as it goes, so a broken stream is metered. */
export async function readChunks(
  chunks: AsyncIterable<unknown>,
  usage: Usage,
  mark: string,
  onText?: (delta: string) => void,
): Promise<Pick<Reply, "content" | "stop">> {
  const draft: Draft = { text: "", attached: {}, calls: [] };
  let [reason, begun, ended] = ["", false, false];
  try {
    for await (const value of chunks) {
      ended = value === DONE;
      if (ended || !value) continue;
      const chunk: Chunk = Array.isArray(value) ? { error: value } : value;
      const choice = chunk.choices?.[0];
      meter(usage, chunk.usage ?? choice?.usage ?? chunk.x_groq?.usage);
      if (chunk.error || chunk.object === "error" || chunk.base_resp?.status_code) throw failureIn(chunk);
      if (choice?.error) throw failureIn(choice.error);
      // A stream may close with the whole message once more.
      const delta =
        choice?.delta ?? (draft.text || draft.calls.length ? undefined : numbered(choice?.message));
      if (delta) extend(draft, delta, onText);
      begun ||= choice !== undefined;
      reason = choice?.finish_reason || reason;
      // A chunk of usage alone is always the last.
      ended = Boolean(chunk.usage) && !choice;
    }
  } catch (error) {
    // Only the usage is lost when the connection fails after the reply has finished.
    if (!reason || BROKEN.test(reason)) throw error;
  }
  if (!begun || !(reason || ended)) throw new Error("The stream ended before the reply did.");
  if (BROKEN.test(reason)) throw new Error(`The reply ended with ${reason}.`);
  return close(draft, reason, mark);
}

/** In a whole message, each entry is a call of its own. */
function numbered(message: Delta | null | undefined): Delta | undefined {
  if (!message) return undefined;
  return { ...message, tool_calls: message.tool_calls?.map((call, index) => ({ ...call, index })) };
}

function extend(draft: Draft, delta: Delta, onText?: (delta: string) => void): void {
  const { content, refusal, tool_calls, function_call } = delta;
  const text = Array.isArray(content)
    ? content.map((part) => ((part.type ?? "text") === "text" ? (part.text ?? "") : "")).join("")
    : content || refusal;
  if (text) {
    draft.text += text;
    onText?.(text);
  }
  const { attached } = draft;
  for (const [field, value] of Object.entries(delta as JsonObject)) {
    if (JOINED.includes(field) && typeof value === "string")
      attached[field] = `${attached[field] ?? ""}${value}`;
    else if (KEPT.includes(field) && value) attached[field] = value;
    else if (LISTED.includes(field) && Array.isArray(value)) {
      attached[field] ??= [];
      for (const item of value) addFragment(attached[field] as JsonObject[], item as JsonObject);
    }
  }
  const legacy = function_call?.name || function_call?.arguments ? [{ function: function_call }] : [];
  for (const piece of tool_calls?.length ? tool_calls : legacy) addCallPiece(draft.calls, piece);
}

/** A signature covers the whole of a reasoning block, so the fragments of one are joined. */
function addFragment(blocks: JsonObject[], fragment: JsonObject): void {
  const last = blocks.at(-1);
  const continues = last && last.type === fragment.type && last.index === fragment.index && !last.signature;
  if (!continues || fragment.data) return void blocks.push({ ...fragment });
  for (const [key, value] of Object.entries(fragment)) {
    const streams = ["text", "summary", "thinking"].includes(key) && typeof value === "string";
    last[key] = streams ? `${last[key] ?? ""}${value}` : (value ?? last[key]);
  }
}

function close(
  { text, attached, calls: drafts }: Draft,
  reason: string,
  mark: string,
): Pick<Reply, "content" | "stop"> {
  const calls = drafts.filter(({ name, pieces }) => name || pieces.length);
  // The loop replaces an id such as Kimi's `functions.name:0`, but Kimi needs its own back.
  const onCalls: Json[] = calls.map(({ id, attached }) =>
    /[^\w-]/.test(id) ? { ...attached, id } : attached,
  );
  const block = onCalls.some((fields) => Object.keys(fields ?? {}).length)
    ? { ...attached, tool_calls: onCalls }
    : attached;
  const content: ReplyBlock[] = [];
  if (Object.keys(block).length) content.push({ type: "opaque", provider: mark, block, unbound: true });
  if (text) content.push({ type: "text", text });
  content.push(...calls.map(closeCall));
  // Gemini says `stop` when it has made calls, so the calls themselves decide.
  const stop = STOPS.find(([pattern]) => pattern.test(reason))?.[1] ?? (calls.length ? "calls" : "end");
  return { content, stop };
}
