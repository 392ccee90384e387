import type { LlmConfig } from "../config/agent.ts";
import { withoutEnvelope } from "./envelope.ts";
import { textOnly } from "./media.ts";
import { type Model, textOf } from "./model.ts";
import { withoutThinkTags } from "./think-tags.ts";
import { withEstimatedUsage } from "./tokens.ts";
import { withXmlTools } from "./xml.ts";

const opened = new WeakMap<LlmConfig, Promise<Model>>();

const PROTOCOLS: Record<LlmConfig["api_type"], (config: LlmConfig) => Promise<Model>> = {
  anthropic_chat_completion: async (config) => (await import("./anthropic.ts")).anthropicModel(config),
  openai_chat_completion: async (config) => (await import("./openai-chat.ts")).chatModel(config),
  openai_responses: async (config) => (await import("./openai-responses.ts")).responsesModel(config),
};

/** The client for these settings, without retries or metering. Its SDK loads on first use. */
export function openModel(config: LlmConfig): Promise<Model> {
  const model = opened.get(config) ?? create(config);
  opened.set(config, model);
  return model;
}

async function create(config: LlmConfig): Promise<Model> {
  let model = withEstimatedUsage(await PROTOCOLS[config.api_type](config));
  if (!config.stream) model = inOnePiece(model);
  if (config.api_type !== "anthropic_chat_completion") model = withoutThinkTags(model);
  if (config.xml) model = withXmlTools(model);
  model = withoutEnvelope(model);
  return config.media ? model : textOnly(model);
}

/** Gives listeners the text of a reply that was not streamed. */
function inOnePiece(model: Model): Model {
  return {
    name: model.name,
    async complete(request, options) {
      const reply = await model.complete(request, { ...options, onText: undefined });
      const text = textOf(reply.content);
      if (text) options.onText?.(text);
      return reply;
    },
  };
}
