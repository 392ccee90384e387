import { prompt } from "../text/prompts.ts";
import type { CallResult, Model, ModelMessage, Part, TextPart } from "./model.ts";

/** Text as it is, and in place of an image or a PDF its alternative or a marker. */
export function asText(part: Part): TextPart {
  if (part.type === "text") return part;
  return {
    type: "text",
    text: part.alternative ?? prompt("loop/media-left-out", { name: part.name, type: part.mediaType }),
  };
}

function withoutMedia(message: ModelMessage): ModelMessage {
  if (message.role === "assistant") return message;
  const content = message.content.map((block): Part | CallResult =>
    block.type === "result" ? { ...block, content: block.content.map(asText) } : asText(block),
  );
  return { role: "user", content };
}

export function textOnly(model: Model): Model {
  return {
    name: model.name,
    complete: (request, options) =>
      model.complete({ ...request, messages: request.messages.map(withoutMedia) }, options),
  };
}
