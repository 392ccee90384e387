// Embeddings, reranking and transcription, in the shapes that OpenAI-compatible servers share.
import { z } from "zod";
import type {
  EmbeddingsConfig,
  RerankerConfig,
  ServiceConfig,
  TranscriptionConfig,
} from "../config/agent-services.ts";
import { endpointOf, keyHeaders } from "./endpoint.ts";
import { brokenCall, classify } from "./faults.ts";
import { ModelError, noUsage, type Usage } from "./model.ts";
import { providerAt } from "./providers.ts";
import { tokensIn } from "./tokens.ts";

export interface Served<Value> {
  value: Value;
  usage: Usage;
}

const count = z.number().int().min(0).optional().catch(undefined);
const usageShape = z
  .object({ prompt_tokens: count, input_tokens: count, output_tokens: count, total_tokens: count })
  .optional()
  .catch(undefined);

/** What a server does not count is estimated from the text, so that budgets still hold. */
function usageOf(told: z.infer<typeof usageShape>, input: string[], output: string = ""): Usage {
  return {
    ...noUsage(),
    input: told?.prompt_tokens || told?.input_tokens || told?.total_tokens || tokensIn(input.join("")),
    output: told?.output_tokens ?? tokensIn(output),
  };
}

/** `path` is a route under the root, or a whole URL. */
async function post<Reply>(
  config: ServiceConfig,
  path: string,
  body: object | FormData,
  shape: z.ZodType<Reply>,
  signal: AbortSignal,
): Promise<Reply> {
  signal.throwIfAborted();
  const endpoint = endpointOf(config.base_url);
  const url = new URL(path.startsWith("/") ? endpoint.root + path : path);
  url.search = String(new URLSearchParams(endpoint.query));
  const deadline = AbortSignal.timeout(Math.ceil(config.timeout * 1000));
  const isForm = body instanceof FormData;
  const headers = {
    ...(isForm ? {} : { "content-type": "application/json" }),
    ...keyHeaders(endpoint, config.api_key),
    ...config.headers,
  };
  const { response, text } = await fetch(url, {
    method: "POST",
    headers,
    body: isForm ? body : JSON.stringify(body),
    redirect: "error",
    signal: AbortSignal.any([signal, deadline]),
  })
    .then(async (response) => ({ response, text: await response.text() }))
    .catch((error: unknown) => {
      // A server charges for what it was sent, though nobody waits for its answer.
      const sent = (signal.aborted || deadline.aborted) && !isForm ? [JSON.stringify(body)] : [];
      throw brokenCall(
        deadline.aborted ? `No answer within ${config.timeout} s.` : error,
        usageOf(undefined, sent),
      );
    });
  const answer = jsonOrText(text);
  if (!response.ok)
    throw classify(
      { status: response.status, headers: response.headers, body: answer },
      providerAt(config.base_url),
    );
  const reply = shape.safeParse(answer);
  if (!reply.success) throw new ModelError("invalid", `The answer to POST ${path} has an unknown shape.`);
  return reply.data;
}

function jsonOrText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** Which form of a request each server last took, so that only the first call meets a refusal. */
const taken = new Map<string, number>();

/** Servers differ in their routes and fields, and a gateway hides which it is. So each form is tried in turn. */
async function inAnyForm<Reply>(config: ServiceConfig, forms: (() => Promise<Reply>)[]): Promise<Reply> {
  const key = `${config.base_url} ${config.model} ${forms.length}`;
  const first = taken.get(key) ?? 0;
  let refusal: ModelError | undefined;
  for (const form of [...forms.slice(first), ...forms.slice(0, first)]) {
    try {
      const reply = await form();
      taken.set(key, forms.indexOf(form));
      return reply;
    } catch (error) {
      if (!(error instanceof ModelError) || !["parameter", "invalid", "model"].includes(error.fault))
        throw error;
      // A route that exists says more of what is wrong than one that does not.
      if (!refusal || refusal.detail.status === 404) refusal = error;
    }
  }
  throw refusal;
}

/** One vector for each text, in their order. */
export async function embed(
  config: EmbeddingsConfig,
  texts: string[],
  signal: AbortSignal,
): Promise<Served<number[][]>> {
  const { model, dimensions } = config;
  const item = z.object({ index: count, embedding: z.array(z.number()).min(1).max(16_000) });
  const shape = z.object({ data: z.array(item).length(texts.length), usage: usageShape });
  // Floats are every server's default, and Voyage refuses to be asked for them. It has its own name for the size.
  const sizes = dimensions ? [{ dimensions }, { output_dimension: dimensions }] : [{}];
  const { data, usage } = await inAnyForm(
    config,
    sizes.map((size) => () => post(config, "/embeddings", { model, input: texts, ...size }, shape, signal)),
  );
  const value = data.toSorted((a, b) => (a.index ?? 0) - (b.index ?? 0)).map(({ embedding }) => embedding);
  return { value, usage: usageOf(usage, texts) };
}

/** One score from 0 to 1 for each document, in their order. One that the server leaves out scores 0. */
export async function rerank(
  config: RerankerConfig,
  query: string,
  documents: string[],
  signal: AbortSignal,
): Promise<Served<number[]>> {
  const { model } = config;
  const index = z.int().min(0).lt(documents.length);
  const scores = z.array(z.object({ index, relevance_score: z.number() }));
  const shape = z.union([
    z.object({ results: scores, usage: usageShape }),
    // These are the answers of Voyage, DashScope's own API and TEI.
    z.object({ data: scores, usage: usageShape }).transform(({ data, usage }) => ({ results: data, usage })),
    z
      .object({ output: z.object({ results: scores }), usage: usageShape })
      .transform(({ output, usage }) => ({ ...output, usage })),
    z
      .array(
        z
          .object({ index, score: z.number() })
          .transform(({ index, score }) => ({ index, relevance_score: score })),
      )
      .transform((results) => ({ results, usage: undefined })),
  ]);
  const { root, route = "/rerank" } = endpointOf(config.base_url);
  const usual = { model, query, documents };
  const forms: [path: string, body: object][] = root.endsWith("/text-rerank")
    ? [[root, { model, input: { query, documents } }]]
    : [
        [route, { ...usual, top_n: documents.length }],
        [route, { ...usual, top_k: documents.length }],
        // DashScope reranks under another root than its other models.
        [`${root.replace("/compatible-mode/", "/compatible-api/")}/reranks`, usual],
        [`${root.replace(/\/v1$/, "")}/rerank`, { query, texts: documents, truncate: true }],
      ];
  const { results, usage } = await inAnyForm(
    config,
    forms.map(
      ([path, body]) =>
        () =>
          post(config, path, body, shape, signal),
    ),
  );
  // llama.cpp gives the model's logits, where hosted services give probabilities.
  const logits = results.some(({ relevance_score: score }) => score < 0 || score > 1);
  const value = documents.map(() => 0);
  for (const { index, relevance_score: score } of results)
    value[index] = logits ? 1 / (1 + Math.exp(-score)) : score;
  return {
    value,
    usage: usageOf(
      usage,
      documents.map((document) => query + document),
    ),
  };
}

/** Servers tell the format by the extension of `name`. */
export async function transcribe(
  config: TranscriptionConfig,
  audio: { name: string; mediaType: string; bytes: Uint8Array },
  signal: AbortSignal,
): Promise<Served<string>> {
  const form = new FormData();
  form.set("model", config.model);
  if (config.language) form.set("language", config.language);
  form.set("file", new Blob([audio.bytes], { type: audio.mediaType }), audio.name);
  const shape = z.object({ text: z.string(), usage: usageShape });
  const { text, usage } = await post(config, "/audio/transcriptions", form, shape, signal);
  return { value: text.trim(), usage: usageOf(usage, [], text) };
}
