import type { LlmConfig } from "../config/agent.ts";
import { type Model, ModelError } from "./model.ts";

const opened = new WeakMap<LlmConfig, Promise<Model>>();

/** The client for these settings, without retries or metering. Its SDK loads on first use. */
export function openModel(config: LlmConfig): Promise<Model> {
  const model = opened.get(config) ?? create(config);
  opened.set(config, model);
  return model;
}

async function create(config: LlmConfig): Promise<Model> {
  if (config.api_type !== "anthropic_chat_completion") {
    throw new ModelError("unconfigured", `The api_type ${config.api_type} is not supported.`);
  }
  return (await import("./anthropic.ts")).anthropicModel(config);
}
