// The client for the Messages API: Anthropic's own, or that of a cloud which serves Claude.
import Anthropic from "@anthropic-ai/sdk";
import type { ClientOptions as VertexOptions } from "@anthropic-ai/vertex-sdk";
import type { LlmConfig } from "../config/agent.ts";
import { endpointOf } from "./endpoint.ts";
import { modelFetch, quietMsOf } from "./fetch.ts";
import { ModelError } from "./model.ts";
import { PROVIDERS, type Provider } from "./providers.ts";

export interface MessagesClient {
  messages: Pick<Anthropic["messages"], "create">;
}

export async function messagesClient(config: LlmConfig): Promise<MessagesClient> {
  const { api_key, bedrock, vertex } = config;
  const quietMs = quietMsOf(config);
  const endpoint = config.base_url ? endpointOf(config.base_url) : undefined;
  const options = {
    baseURL: endpoint?.root,
    defaultQuery: endpoint?.query,
    maxRetries: 0,
    fetch: modelFetch(quietMs),
    defaultHeaders: config.headers,
    timeout: quietMs,
    // The fetch times a silent body already, without a timer for each chunk.
    streamIdleTimeout: null,
    openTelemetry: false,
    logLevel: "off",
  } as const;
  if (bedrock) {
    const { AnthropicBedrock } = await import("@anthropic-ai/bedrock-sdk").catch(missing(PROVIDERS.bedrock));
    return new AnthropicBedrock({ ...options, awsRegion: bedrock.region, apiKey: api_key || undefined });
  }
  if (vertex) {
    const { AnthropicVertex } = await import("@anthropic-ai/vertex-sdk").catch(missing(PROVIDERS.vertex));
    const authClient = api_key ? withToken(api_key) : undefined;
    return new AnthropicVertex({ ...options, region: vertex.region, projectId: vertex.project, authClient });
  }
  if (!api_key)
    throw new ModelError("unconfigured", "No model key: set ANTHROPIC_API_KEY or llm_config.api_key.");
  // Every credential is explicit, or the SDK would look for one in the environment and on disk.
  const baseURL = options.baseURL ?? PROVIDERS.anthropic.base_url;
  return new Anthropic({ ...options, baseURL, apiKey: api_key, authToken: null });
}

/** The SDK has an option for a token, but ignores it and looks for the machine's credentials. */
function withToken(token: string): VertexOptions["authClient"] {
  const getRequestHeaders = async (): Promise<Headers> => new Headers({ authorization: `Bearer ${token}` });
  return { getRequestHeaders } as VertexOptions["authClient"];
}

function missing({ sdk }: Provider): (error: NodeJS.ErrnoException) => never {
  return (error) => {
    if (error.code !== "ERR_MODULE_NOT_FOUND") throw error;
    throw new ModelError("unconfigured", `The package ${sdk} is not installed. Run: npm install ${sdk}`);
  };
}
