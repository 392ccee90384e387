// What the Messages API refuses.
import { createHash } from "node:crypto";

export const blocksOf = (content): any[] =>
  typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []);

const isThinking = (block) => block.type === "thinking" || block.type === "redacted_thinking";

const bound = (value) => JSON.stringify(value, (key, item) => (key === "cache_control" ? undefined : item));

/** Binds a thinking block to the system prompt, the tools and the messages before it. It reads each message once. */
function signer(body) {
  const hash = createHash("sha256").update(`[${bound(blocksOf(body.system))},${bound(body.tools ?? [])},[`);
  let read = 0;
  return (before: any[]): string => {
    for (const { role, content } of before.slice(read))
      hash.update(
        (read++ ? "," : "") + bound([role, blocksOf(content).filter((block) => !isThinking(block))]),
      );
    return hash.copy().update("]]").digest("base64");
  };
}

export const signatureFor = (body, before: any[]): string => signer(body)(before);

export function violation(body, raw: string): string | undefined {
  if (/(?<!\\)\\ud[89ab][0-9a-f]{2}(?!\\ud[c-f])/i.test(raw))
    return "invalid JSON: no low surrogate in string";
  for (const key of ["model", "max_tokens", "messages"]) if (!body[key]) return `${key}: Field required`;
  for (const key of ["temperature", "top_p", "top_k"]) if (key in body) return `${key} is not supported`;
  if (body.thinking && body.thinking.type !== "adaptive")
    return `thinking.type ${body.thinking.type} is not supported`;
  if (["any", "tool"].includes(body.tool_choice?.type)) return "forced tool use is not supported";
  if (raw.split('"cache_control":{').length > 5) return "at most 4 blocks may have cache_control";
  const names = (body.tools ?? []).map((tool) => tool.name);
  if (new Set(names).size < names.length) return "tools: names must be unique";
  for (const tool of body.tools ?? []) {
    if (!/^[\w-]{1,64}$/.test(tool.name)) return `tools: bad name ${tool.name}`;
    if (tool.input_schema?.type !== "object") return "tools: input_schema.type must be object";
  }
  if (blocksOf(body.system).some((block) => !block.text.trim()))
    return "system: text blocks must not be blank";
  if (body.messages[0]?.role !== "user") return "messages: the first must be the user's";
  const last = body.messages.at(-1);
  const paused = blocksOf(last.content).at(-1)?.type === "server_tool_use";
  if (last.role !== "user" && !paused) return "This model does not support assistant message prefill";
  return messageViolation(body);
}

function messageViolation(body): string | undefined {
  const seen = new Set();
  const sign = signer(body);
  let open: string[] = [];
  for (const [index, message] of body.messages.entries()) {
    const blocks = blocksOf(message.content);
    const at = `messages.${index}`;
    if (blocks.length === 0) return `${at}: content must not be empty`;
    const nested = blocks.flatMap((block) =>
      block.type === "tool_result" ? blocksOf(block.content) : [block],
    );
    if (nested.some((block) => block.type === "text" && !block.text.trim()))
      return `${at}: text blocks must not be blank`;
    const results = blocks.filter((block) => block.type === "tool_result").map((block) => block.tool_use_id);
    if ([...results].sort().join() !== [...open].sort().join())
      return `${at}: tool_use and tool_result ids must pair up`;
    if (blocks.slice(0, results.length).some((block) => block.type !== "tool_result"))
      return `${at}: results must come first`;
    open = blocks.filter((block) => block.type === "tool_use").map((block) => block.id);
    for (const id of open) {
      if (seen.has(id) || !/^[\w-]+$/.test(id)) return `${at}: tool_use ids must be unique and plain`;
      seen.add(id);
    }
    for (const block of blocks.filter(isThinking)) {
      if (block.cache_control) return `${at}: thinking takes no cache_control`;
      if ((block.signature ?? block.data) !== sign(body.messages.slice(0, index))) {
        return `${at}: Invalid \`signature\` in \`thinking\` block. The block is bound to a different conversation.`;
      }
    }
  }
  return undefined;
}
