import Anthropic from "@anthropic-ai/sdk";
import type { LlmConfig } from "../config/agent.ts";
import { type MessagesClient, messagesClient } from "./anthropic-client.ts";
import { readMessage, readStream } from "./anthropic-stream.ts";
import { brokenCall, classify } from "./faults.ts";
import {
  type CallResult,
  type Model,
  ModelError,
  type ModelRequest,
  noUsage,
  type Part,
  type ReplyBlock,
} from "./model.ts";
import { providerParameters } from "./parameters.ts";

const DEFAULT_MODEL = "claude-opus-5-6";
/** The clouds' SDKs report this as they do a broken connection, but waiting does not mend it. */
const NO_CREDENTIALS =
  /(could not|unable to) (load|resolve|find).{0,30}credentials|credential file.*does not exist|invalid_grant|No projectId/i;
const CACHED = { cache_control: { type: "ephemeral" } } as const;

export function anthropicModel(config: LlmConfig): Model {
  const name = config.model ?? DEFAULT_MODEL;
  let client: MessagesClient | undefined;
  const effort = config.reasoning?.effort;
  const withParameters = providerParameters({
    ...(effort ? { output_config: { effort } } : {}),
    ...config.parameters,
  });
  return {
    name,
    complete: (request, options) =>
      withParameters(options, async (parameters) => {
        client ??= await messagesClient(config);
        const { signal, onText } = options;
        const usage = noUsage();
        try {
          const body = {
            ...parameters,
            ...toWire(request),
            model: name,
            max_tokens: config.max_tokens ?? 16_000,
          };
          const reply = config.stream
            ? await readStream(
                await client.messages.create({ ...body, stream: true }, { signal }),
                usage,
                onText,
              )
            : readMessage(await client.messages.create(body, { signal }), usage);
          return { usage, model: name, ...reply };
        } catch (error) {
          const broken = brokenCall(error, usage);
          if (NO_CREDENTIALS.test(broken.message)) {
            // A cloud's SDK keeps a failure to find credentials, so the next call gets a new client.
            client = undefined;
            throw new ModelError("key", broken.message);
          }
          if (!(error instanceof Anthropic.APIError) || error instanceof Anthropic.APIConnectionError)
            throw broken;
          const { status, headers } = error;
          throw classify({ status, headers, body: error.error ?? error.message }, undefined, usage);
        }
      }),
  };
}

/** Breakpoints close the prefix, this request and the one before, which may be over 20 blocks back. */
function toWire(request: ModelRequest): Pick<Anthropic.MessageCreateParams, "system" | "tools" | "messages"> {
  const messages = request.messages.map(({ role, content }) => ({
    role,
    content: content.map(toBlock).filter((block) => block !== undefined),
  }));
  for (const message of messages.filter(({ role }) => role === "user").slice(-2)) {
    Object.assign(message.content.at(-1) ?? {}, CACHED);
  }
  const tools = request.tools.map(({ name, description, inputSchema }) => ({
    name,
    description,
    input_schema: { ...inputSchema, type: "object" as const },
  }));
  return {
    ...(request.system ? { system: [{ type: "text", text: request.system, ...CACHED }] } : {}),
    ...(tools.length ? { tools } : {}),
    messages,
  };
}

function toBlock(block: Part | CallResult | ReplyBlock): Anthropic.ContentBlockParam | undefined {
  switch (block.type) {
    case "call":
      return { type: "tool_use", id: block.id, name: block.name, input: block.input };
    case "result": {
      const content = block.content.map(toPart);
      return { type: "tool_result", tool_use_id: block.callId, content, is_error: block.isError };
    }
    case "opaque":
      return block.provider === "anthropic"
        ? (block.block as object as Anthropic.ContentBlockParam)
        : undefined;
    default:
      return toPart(block);
  }
}

function toPart(
  part: Part,
): Anthropic.TextBlockParam | Anthropic.ImageBlockParam | Anthropic.DocumentBlockParam {
  if (part.type === "text") return { type: "text", text: part.text };
  if (part.mediaType === "application/pdf") {
    return { type: "document", source: { type: "base64", media_type: part.mediaType, data: part.data } };
  }
  const media_type = part.mediaType as Anthropic.Base64ImageSource["media_type"];
  return { type: "image", source: { type: "base64", media_type, data: part.data } };
}
