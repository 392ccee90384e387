// Tools for a model that has no native calls. The journal holds ordinary calls, and never the markup.
import { prompt } from "../text/prompts.ts";
import {
  type CallResult,
  type Model,
  type ModelMessage,
  type ModelRequest,
  type Part,
  type ReplyBlock,
  textOf,
} from "./model.ts";
import { parseCalls, proseLength, writeCalls } from "./xml-calls.ts";

export function withXmlTools(model: Model): Model {
  return {
    name: model.name,
    async complete(request, options) {
      let held = "";
      let inCall = false;
      const onText = (delta: string): void => {
        if (inCall) return;
        held += delta;
        inCall = proseLength(held, true) < held.length;
        const length = proseLength(held, false);
        if (length) options.onText?.(held.slice(0, length));
        held = held.slice(length);
      };
      const reply = await model.complete(toPlain(request), { ...options, onText });
      if (held && !inCall) options.onText?.(held);
      const text = textOf(reply.content);
      const length = proseLength(text, true);
      if (length === text.length) return reply;
      // Text after the calls is dropped: it could only guess at their results.
      const calls = parseCalls(text.slice(length), request.tools);
      const content: ReplyBlock[] = [
        ...reply.content.filter((block) => block.type === "opaque"),
        { type: "text", text: text.slice(0, length).trimEnd() },
        ...calls,
      ];
      return { ...reply, content, stop: reply.stop === "end" && calls.length ? "calls" : reply.stop };
    },
  };
}

function toPlain({ system, tools, messages }: ModelRequest): ModelRequest {
  const names = new Map<string, string>();
  const plain = messages.map((message): ModelMessage => {
    if (message.role === "user") {
      const content = message.content.flatMap((block) =>
        block.type === "result" ? writeResult(block, names.get(block.callId) ?? "") : [block],
      );
      return { role: "user", content };
    }
    const calls = message.content.filter((block) => block.type === "call");
    if (calls.length === 0) return message;
    for (const { id, name } of calls) names.set(id, name);
    const text = `${textOf(message.content)}\n\n${writeCalls(calls)}`.trim();
    return {
      role: "assistant",
      content: [...message.content.filter((block) => block.type === "opaque"), { type: "text", text }],
    };
  });
  const described = tools.map(
    ({ name, description, inputSchema }) => `## ${name}\n${description}\n${JSON.stringify(inputSchema)}`,
  );
  const guide = tools.length ? `\n\n${prompt("loop/xml-tools", { tools: described.join("\n\n") })}` : "";
  return { system: system + guide, tools: [], messages: plain };
}

function writeResult({ content, isError }: CallResult, name: string): Part[] {
  const tag = isError ? "error" : "result";
  // A result can neither close its element nor pose as another call's.
  const body = content
    .flatMap((part) => (part.type === "text" ? part.text : []))
    .join("\n")
    .replace(/<(?=\/?(tool_result|tool_name|result|error)>)/g, "&lt;");
  const text = `<tool_result>\n<tool_name>${name}</tool_name>\n<${tag}>${body}</${tag}>\n</tool_result>`;
  return [{ type: "text", text }, ...content.filter((part) => part.type === "media")];
}
