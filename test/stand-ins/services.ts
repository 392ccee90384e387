// Embeddings, reranking and transcription. Meaning is a small table of synonyms, so a test knows what is near.
import { serve } from "./http.ts";

export const SERVICES_KEY = "made-up-services-key";

const TOPICS = [
  /\b(pto|holiday|vacation|leave)\b|年假|休假/i,
  /\b(salary|pay|wages?)\b|工资/i,
  /\b(car|vehicle|parking)\b|停车/i,
  /\b(dog|puppy|pet)\b|宠物/i,
  /\b(expenses?|receipts?)\b|报销/i,
];
/** DashScope's limits, which are the tightest. */
const MAX_BATCH = 10;
const MAX_CHARS = 2048;

/** A text about no topic is near nothing. Each model puts the topics in another order. */
function vectorOf(text: string, model: string) {
  const about = TOPICS.map((topic) => (topic.test(text) ? 1 : 0));
  return [...about.splice(model.length % TOPICS.length), ...about];
}

export async function startModelServices() {
  const state = {
    /** The status that each path answers with, in place of working. */
    down: {} as Record<string, number>,
    embedded: [] as { model: string; text: string }[],
    reranked: [] as { query: string; documents: string[] }[],
    recordings: [] as { name: string; bytes: Buffer }[],
    transcript: "",
    /** Runs in place of an answer, which then never comes. */
    stall: undefined as (() => void) | undefined,
    relevance(query: string, document: string): number {
      return TOPICS.some((topic) => topic.test(query) && topic.test(document)) ? 0.9 : 0.1;
    },
  };
  const server = await serve(async ({ url, headers, body, json }) => {
    const refuse = (status: number, message: string) => json({ error: { message } }, status);
    const path = url.pathname.replace(/^\/v1/, "");
    if (headers.authorization !== `Bearer ${SERVICES_KEY}`) return refuse(401, "Incorrect API key provided.");
    if (state.stall) return state.stall();
    if (state.down[path]) return refuse(state.down[path], "The service is unavailable.");
    if (path === "/audio/transcriptions") {
      const form = await new Response(body, {
        headers: { "content-type": headers["content-type"]! },
      }).formData();
      const file = form.get("file") as File;
      if (!/\.(flac|m4a|mp3|mp4|oga|ogg|wav|webm)$/.test(file.name))
        return refuse(400, "Invalid file format.");
      state.recordings.push({ name: file.name, bytes: Buffer.from(await file.arrayBuffer()) });
      return json({ text: state.transcript });
    }
    const { model, input, query, documents } = JSON.parse(body.toString());
    if (path === "/rerank") {
      if (documents.length === 0) return refuse(400, "documents must not be empty.");
      state.reranked.push({ query, documents });
      const results = documents.map((text, index) => ({
        index,
        relevance_score: state.relevance(query, text),
      }));
      return json({ results: results.sort((a, b) => b.relevance_score - a.relevance_score) });
    }
    if (path !== "/embeddings") return refuse(404, "Not found.");
    if (input.length > MAX_BATCH || input.some((text) => !text || text.length > MAX_CHARS))
      return refuse(400, "The input is out of range.");
    state.embedded.push(...input.map((text) => ({ model, text })));
    json({
      data: input.map((text, index) => ({ index, embedding: vectorOf(text, model) })),
      usage: { prompt_tokens: input.length * 7 },
    });
  });
  /** The settings for `embeddings`, `reranker` or `transcription`. */
  const settings = (model: string) => ({ base_url: `${server.url}/v1`, api_key: SERVICES_KEY, model });
  return Object.assign(state, { settings, close: server.close });
}
