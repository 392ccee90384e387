// What Chat Completions and Responses share: the client, its deadlines and its errors.
import OpenAI from "openai";
import type { LlmConfig } from "../config/agent.ts";
import { messageOf } from "../text/clean.ts";
import { sha256 } from "../text/secrets.ts";
import { modelFetch, quietMsOf } from "./fetch.ts";
import {
  type CallResult,
  type MediaPart,
  ModelError,
  type ModelFault,
  noUsage,
  type Reply,
  type Usage,
} from "./model.ts";
import { retryAfterMs } from "./retry.ts";

const DEFAULT_MODEL = "gpt-5.4";
const OPENAI_URL = "https://api.openai.com/v1";

const OVERFLOW =
  /context[ _](length|window|size)|prompt is too long|input is too long|too many (input )?tokens|token limit|range of input length/i;
const MEDIA = /image|\bpdf\b|file_data|multimodal|\bvision|invalid_file|unknown variant `file`/i;
const BINDING = /encrypted[ _]content|reasoning.* without its required/i;

export interface Exchange {
  client: OpenAI;
  signal: AbortSignal;
  /** Filled in as the reply arrives. */
  usage: Usage;
}

export interface Provider {
  name: string;
  /** Marks the reasoning that it wrote, which no other may be sent. */
  mark: string;
  isOpenAi: boolean;
  call(
    signal: AbortSignal,
    exchange: (with_: Exchange) => Promise<Pick<Reply, "content" | "stop">>,
  ): Promise<Reply>;
}

export function openProvider(config: LlmConfig): Provider {
  const name = config.model ?? DEFAULT_MODEL;
  const baseURL = config.base_url ?? OPENAI_URL;
  const isOpenAi = baseURL === OPENAI_URL;
  const quietMs = quietMsOf(config);
  // Every credential is explicit, or the SDK would take one from the environment.
  const client = new OpenAI({
    // A local server such as Ollama wants no key, but the SDK does.
    apiKey: config.api_key || "none",
    adminAPIKey: null,
    organization: null,
    project: null,
    baseURL,
    defaultHeaders: config.headers,
    maxRetries: 0,
    timeout: quietMs,
    logLevel: "off",
    fetch: modelFetch(quietMs),
  });
  return {
    name,
    isOpenAi,
    mark: `${config.api_type}:${sha256(`${baseURL} ${name}`).slice(0, 12)}`,
    async call(signal, exchange) {
      if (isOpenAi && !config.api_key)
        throw new ModelError("unconfigured", "No model key: set OPENAI_API_KEY or llm_config.api_key.");
      const usage = noUsage();
      // The SDK leaves its listener on the signal that it is given.
      const own = AbortSignal.any([signal]);
      try {
        return { ...(await exchange({ client, signal: own, usage })), usage, model: name };
      } catch (error) {
        throw classify(error, usage);
      }
    },
  };
}

function classify(error: unknown, usage: Usage): ModelError {
  if (!(error instanceof OpenAI.APIError)) return new ModelError("transient", messageOf(error), { usage });
  const { status, message, code, param } = error;
  const told = param && !message.includes(param) ? `${message} (${param})` : message;
  const detail = { status, retryAfterMs: retryAfterMs(error.headers), usage };
  return new ModelError(faultOf(status, `${code ?? ""} ${message}`), told, detail);
}

function faultOf(status: number | undefined, text: string): ModelFault {
  if (text.includes("insufficient_quota")) return "permanent";
  if (status && ([408, 409, 429].includes(status) || status >= 500)) return "transient";
  if (status && ![400, 413, 415, 422].includes(status)) return "permanent";
  if (status === 413 || OVERFLOW.test(text)) return "overflow";
  if (BINDING.test(text)) return "binding";
  if (MEDIA.test(text)) return "media";
  // An error inside a stream has no status, and neither has a broken connection.
  return status ? "permanent" : "transient";
}

/** A failure reported inside a successful response. */
export function failureIn(error: object | null | undefined): Error {
  return new OpenAI.APIError(undefined, error ?? undefined, "The response failed.", undefined);
}

/** Cached tokens are a part of the prompt's here, and apart from it in `Usage`. */
export function count(usage: Usage, prompt: number = 0, cached: number = 0, output: number = 0): void {
  Object.assign(usage, { input: Math.max(0, prompt - cached), cacheRead: cached, output });
}

export function dataUrl({ mediaType, data }: MediaPart): string {
  return `data:${mediaType};base64,${data}`;
}

/** Neither protocol has a flag for a failed call, and a result's media follow in a user message. */
export function resultText({ content, isError }: CallResult): string {
  const text = content.map((part) => (part.type === "text" ? part.text : `[${part.name}]`)).join("\n");
  return isError ? `Error: ${text}` : text;
}
