// Chat Completions, as OpenAI and the many compatible servers speak it.
import type OpenAI from "openai";
import type { LlmConfig } from "../config/agent.ts";
import type { JsonObject } from "../text/json.ts";
import {
  type Model,
  ModelError,
  type ModelMessage,
  type ModelRequest,
  type Part,
  type Reply,
  textOf,
} from "./model.ts";
import { dataUrl, openProvider, resultText } from "./openai.ts";
import { readChunks, readCompletion } from "./openai-chat-reply.ts";
import { providerParameters } from "./parameters.ts";

type WireMessage = OpenAI.ChatCompletionMessageParam;

/** What this server has shown that it wants. */
interface Dialect {
  mark: string;
  limitName: string;
  /** DeepSeek and Kimi refuse a message with calls and no `reasoning_content`, whoever wrote it. */
  needsReasoning: boolean;
}

export function chatModel(config: LlmConfig): Model {
  const provider = openProvider(config);
  const { name, mark } = provider;
  const dialect: Dialect = {
    mark,
    limitName: config.max_tokens_name ?? (provider.isOpenAi ? "max_completion_tokens" : "max_tokens"),
    needsReasoning: /deepseek|kimi/i.test(name),
  };
  const withParameters = providerParameters({
    ...(config.stream ? { stream_options: { include_usage: true } } : {}),
    ...(config.reasoning?.effort ? { reasoning_effort: config.reasoning.effort } : {}),
    ...config.parameters,
  });
  return {
    name,
    complete(request, options) {
      const send = (parameters: JsonObject, sent: Dialect): Promise<Reply> =>
        provider
          .call(options.signal, async ({ client, signal, usage }) => {
            const body = {
              [sent.limitName]: config.max_tokens,
              ...parameters,
              ...toWire(request, sent),
              model: name,
            };
            const { completions } = client.chat;
            if (!config.stream)
              return readCompletion(await completions.create(body, { signal }), usage, mark);
            return readChunks(
              await completions.create({ ...body, stream: true }, { signal }),
              usage,
              mark,
              options.onText,
            );
          })
          .catch((error: unknown) => {
            const lesson = lessonIn(error, sent);
            if (!lesson) throw error;
            Object.assign(dialect, lesson);
            return send(parameters, { ...sent, ...lesson });
          });
      return withParameters(options, (parameters) => send(parameters, { ...dialect }));
    },
  };
}

function lessonIn(error: unknown, sent: Dialect): Partial<Dialect> | undefined {
  if (!(error instanceof ModelError) || error.detail.status !== 400) return undefined;
  if (!sent.needsReasoning && error.message.includes("reasoning_content")) return { needsReasoning: true };
  if (sent.limitName === "max_tokens" && error.message.includes("max_completion_tokens"))
    return { limitName: "max_completion_tokens" };
  return undefined;
}

function toWire(
  { system, tools, messages }: ModelRequest,
  dialect: Dialect,
): Pick<OpenAI.ChatCompletionCreateParams, "messages" | "tools"> {
  const opening: WireMessage[] = system ? [{ role: "system", content: system }] : [];
  const functions = tools.map(({ name, description, inputSchema }) => ({
    type: "function" as const,
    function: { name, description, parameters: { properties: {}, ...inputSchema } },
  }));
  return {
    messages: [...opening, ...messages.flatMap((message) => toMessages(message, dialect))],
    ...(functions.length ? { tools: functions } : {}),
  };
}

function toMessages(message: ModelMessage, { mark, needsReasoning }: Dialect): WireMessage[] {
  if (message.role === "user") {
    const results = message.content.filter((block) => block.type === "result");
    const parts = message.content.flatMap((block) =>
      block.type === "result" ? block.content.filter((part) => part.type === "media") : [block],
    );
    const answers = results.map(
      (result): WireMessage => ({ role: "tool", tool_call_id: result.callId, content: resultText(result) }),
    );
    return parts.length ? [...answers, { role: "user", content: toContent(parts) }] : answers;
  }
  const text = textOf(message.content);
  const calls = message.content.filter((block) => block.type === "call");
  if (calls.length === 0) return text ? [{ role: "assistant", content: text }] : [];
  const reasoning = message.content.flatMap((block) =>
    block.type === "opaque" && block.provider === mark ? [block.block] : [],
  );
  return [
    {
      ...Object.assign(needsReasoning ? { reasoning_content: " " } : {}, ...reasoning),
      role: "assistant",
      content: text || null,
      tool_calls: calls.map(({ id, name, input }) => ({
        id,
        type: "function",
        function: { name, arguments: JSON.stringify(input) },
      })),
    },
  ];
}

/** Text alone goes as one string, which is all that some servers take. */
function toContent(parts: Part[]): string | OpenAI.ChatCompletionContentPart[] {
  if (parts.every((part) => part.type === "text")) return parts.map(({ text }) => text).join("\n\n");
  return parts.map((part) => {
    if (part.type === "text") return { type: "text", text: part.text };
    return part.mediaType === "application/pdf"
      ? { type: "file", file: { filename: part.name, file_data: dataUrl(part) } }
      : { type: "image_url", image_url: { url: dataUrl(part) } };
  });
}
