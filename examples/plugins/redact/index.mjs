// Keeps e-mail addresses and phone numbers from the model. To use it, list it in talaria.yaml:
//
//   plugins: [./redact/index.mjs]
//
// It changes each request on its way out, so it covers messages, notes, tool results and summaries alike.
// The stored history keeps the real text. It cannot look into pictures or PDFs.
// `wrapModel` does not see embedding, rerank or transcription calls, so those services get the real text and sound.
import { definePlugin } from "talaria/plugin";

const EMAIL = /[\p{L}\p{N}._%+'-]{1,64}[@＠][\p{L}\p{N}-]{1,63}(?:\.[\p{L}\p{N}-]{1,63}){1,8}/gu;
/** Dates and UUIDs look like phone numbers, so they are matched first and kept. */
const KEPT = /(?:19|20)\d\d[-/.]\d\d?[-/.]\d\d?(?!\d)|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/;
/** Seven digits or more, with the spaces, dots, dashes and brackets that people put between them. */
const PHONE = /(?<![A-Za-z_\p{Nd}])[+＋]?[(（]?\p{Nd}(?:[\p{Zs}\p{Pd}()（）./]{0,3}\p{Nd}){6,}/u;
const NUMBER = new RegExp(`(${KEPT.source})|${PHONE.source}`, "gu");

const redact = (text) => text.replace(EMAIL, "[e-mail]").replace(NUMBER, (_, kept) => kept ?? "[phone]");

function redactJson(value) {
  if (typeof value === "string") return redact(value);
  if (Array.isArray(value)) return value.map(redactJson);
  if (value === null || typeof value !== "object") return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, redactJson(item)]));
}

/** Any other block, such as the model's own thinking, must go back as it came. */
function redactBlock(block) {
  if (block.type === "text") return { ...block, text: redact(block.text) };
  if (block.type === "media") return { ...block, name: redact(block.name) };
  if (block.type === "call") return { ...block, input: redactJson(block.input) };
  if (block.type === "result") return { ...block, content: block.content.map(redactBlock) };
  return block;
}

export default definePlugin({
  name: "redact",
  wrapModel(call, next) {
    const { system, tools, messages } = call.request;
    const request = {
      system: redact(system),
      tools: tools.map((tool) => ({ ...tool, description: redact(tool.description) })),
      messages: messages.map((message) => ({ ...message, content: message.content.map(redactBlock) })),
    };
    return next({ ...call, request });
  },
});
