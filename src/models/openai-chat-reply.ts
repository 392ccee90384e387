// Assembles a Chat Completions reply, trusting neither `index` nor `finish_reason`: servers get both wrong.
import type OpenAI from "openai";
import { parseArguments, type Reply, type ReplyBlock, type Stop, type Usage } from "./model.ts";
import { count, failureIn } from "./openai.ts";

const REASONING_FIELDS = ["reasoning_content", "reasoning"] as const;
const STOPS: Record<string, Stop> = { length: "length", content_filter: "refusal" };

interface CallPiece {
  index?: number;
  id?: string | null;
  function?: { name?: string | null; arguments?: string | object | null } | null;
}

/** A whole message, or a piece of one. */
interface Delta {
  content?: string | null;
  refusal?: string | null;
  reasoning_content?: string | null;
  reasoning?: string | null;
  tool_calls?: CallPiece[] | null;
  function_call?: CallPiece["function"];
}

interface Draft {
  text: string;
  /** By the name of the field that it came in, which is the one that it goes back in. */
  reasoning: Record<string, string>;
  calls: { index?: number; id: string; name: string; json: string }[];
}

type Read = Pick<Reply, "content" | "stop">;

export async function readChunks(
  chunks: AsyncIterable<OpenAI.ChatCompletionChunk>,
  usage: Usage,
  mark: string,
  onText?: (delta: string) => void,
): Promise<Read> {
  const draft: Draft = { text: "", reasoning: {}, calls: [] };
  let reason: string | undefined;
  for await (const chunk of chunks) {
    const choice = chunk.choices?.[0];
    // Kimi reports usage inside the last choice.
    meter(usage, chunk.usage ?? (choice as { usage?: OpenAI.CompletionUsage } | undefined)?.usage);
    if (choice?.delta) extend(draft, choice.delta, onText);
    // Some gateways give no reason, but a chunk of usage alone is always the last.
    reason = choice?.finish_reason || reason || (chunk.usage && !choice ? "stop" : undefined);
  }
  // After a clean close or an abort, the SDK just ends the loop.
  if (!reason) throw new Error("The stream ended before the reply did.");
  return close(draft, reason, mark);
}

export function readCompletion(completion: OpenAI.ChatCompletion, usage: Usage, mark: string): Read {
  const choice = completion.choices?.[0];
  if (!choice) throw failureIn((completion as { error?: object }).error);
  meter(usage, completion.usage);
  const draft: Draft = { text: "", reasoning: {}, calls: [] };
  const tool_calls = choice.message.tool_calls?.map((call, index) => ({ ...call, index }));
  extend(draft, { ...choice.message, tool_calls });
  return close(draft, choice.finish_reason, mark);
}

function meter(
  usage: Usage,
  told: (OpenAI.CompletionUsage & { prompt_cache_hit_tokens?: number }) | null | undefined,
): void {
  if (!told) return;
  const cached = told.prompt_tokens_details?.cached_tokens ?? told.prompt_cache_hit_tokens;
  count(usage, told.prompt_tokens, cached ?? 0, told.completion_tokens);
}

function extend(draft: Draft, delta: Delta, onText?: (delta: string) => void): void {
  const text = delta.content || delta.refusal;
  if (text) {
    draft.text += text;
    onText?.(text);
  }
  for (const field of REASONING_FIELDS) {
    if (typeof delta[field] === "string")
      draft.reasoning[field] = (draft.reasoning[field] ?? "") + delta[field];
  }
  for (const piece of delta.tool_calls ?? (delta.function_call ? [{ function: delta.function_call }] : [])) {
    const { index, id, function: called }: CallPiece = piece;
    const { name, arguments: json } = called ?? {};
    let call = draft.calls.findLast((open) => index === undefined || open.index === index);
    // A new id opens a new call. So does a second name from a server that sends no ids.
    if (!call || (id && call.id && id !== call.id) || (!id && !call.id && name && call.json)) {
      call = { index, id: "", name: "", json: "" };
      draft.calls.push(call);
    }
    call.id ||= id ?? "";
    call.name ||= name ?? "";
    call.json += typeof json === "string" ? json : json ? JSON.stringify(json) : "";
  }
}

function close({ text, reasoning, calls }: Draft, reason: string, mark: string): Read {
  if (reason === "error" || reason === "insufficient_system_resource")
    throw new Error(`The reply ended with ${reason}.`);
  const content: ReplyBlock[] = [];
  // It is only ever wanted back together with calls.
  if (calls.length && Object.keys(reasoning).length)
    content.push({ type: "opaque", provider: mark, block: reasoning, unbound: true });
  if (text) content.push({ type: "text", text });
  for (const { id, name, json } of calls) content.push({ type: "call", id, name, ...parseArguments(json) });
  return { content, stop: STOPS[reason] ?? (calls.length ? "calls" : "end") };
}
