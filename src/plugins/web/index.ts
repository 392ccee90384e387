// `web_search` and `web_fetch`.

import { posix } from "node:path";
import {
  baseUrl,
  defineAgentKey,
  definePlugin,
  defineTool,
  type ToolOutput,
  type Turn,
  trimmedString,
  UnreadableDocument,
  withinSeconds,
  z,
} from "../../sdk/index.ts";
import { cut, messageOf } from "../../sdk/text.ts";
import { prompt } from "./prompts.ts";

const DEADLINE_SECONDS = 30;
const MAX_PAGE_CHARS = 50_000;
const READABLE_TYPE =
  /^(text|image|audio)\/|json|xml|javascript|yaml|csv|pdf|ogg|rtf|epub|rfc822|opendocument|msword|vnd\.ms-|download|octet-stream/i;

const searchSettings = z
  .discriminatedUnion("provider", [
    z.strictObject({ provider: z.literal("searxng"), url: baseUrl }),
    z.strictObject({
      provider: z.literal("brave"),
      api_key: trimmedString,
      url: baseUrl.default("https://api.search.brave.com"),
    }),
  ])
  .optional();
type SearchSettings = z.infer<typeof searchSettings>;

const searchKey = defineAgentKey({
  name: "web_search",
  schema: searchSettings,
  inherit: (own, parent: SearchSettings) => own ?? parent,
});

const searchInput = z.object({
  query: z.string().min(1).describe("Search words."),
  num_results: z.number().min(1).optional().describe("Default 8, at most 20."),
});
const fetchInput = z.object({ url: z.string().describe("An http or https URL.") });

const hit = z.object({
  title: z.string().nullish(),
  url: z.string(),
  content: z.string().nullish(),
  description: z.string().nullish(),
});
const hits = z.object({ results: z.array(hit).default([]) });
const searchReply = hits.extend({ web: hits.optional() });

export default definePlugin({
  name: "web",
  toolNames: {
    web_search: ["google_web_search", "WebSearch"],
    web_fetch: ["web_read", "WebRead", "WebFetch"],
  },
  agentKeys: [searchKey],
  tools(turn) {
    const settings = searchKey.of(turn.agent);
    const traits = { parallel: true, repeatable: true, offer: settings ? "standard" : "listed" } as const;
    return [
      defineTool({
        name: "web_search",
        ...traits,
        description: prompt("tools/web_search"),
        input: searchInput,
        run: ({ query, num_results = 8 }, { signal }) =>
          inTime(signal, (limited) =>
            search(settings, query, Math.min(20, Math.floor(num_results)), limited),
          ),
      }),
      defineTool({
        name: "web_fetch",
        ...traits,
        description: prompt("tools/web_fetch"),
        input: fetchInput,
        run: ({ url }, { signal }) => readPage(turn, url, signal),
      }),
    ];
  },
});

async function inTime<Result>(
  signal: AbortSignal,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  try {
    return await withinSeconds(DEADLINE_SECONDS, `No answer within ${DEADLINE_SECONDS} s.`, work, signal);
  } catch (error) {
    // `fetch` says only that it failed.
    throw error instanceof TypeError && error.cause ? new Error(messageOf(error.cause)) : error;
  }
}

async function search(
  settings: SearchSettings,
  q: string,
  count: number,
  signal: AbortSignal,
): Promise<string> {
  if (!settings) {
    throw new Error(
      "Web search is not configured. The operator can set the agent's web_search to {provider: searxng, url: …} or {provider: brave, api_key: …}.",
    );
  }
  const brave = settings.provider === "brave";
  const query = new URLSearchParams(brave ? { q, count: String(count) } : { q, format: "json" });
  const path = brave ? "/res/v1/web/search" : "/search";
  const base = settings.url.endsWith(path) ? settings.url : settings.url + path;
  const headers = {
    accept: "application/json",
    ...(brave ? { "x-subscription-token": settings.api_key } : {}),
  };
  const response = await fetch(`${base}?${query}`, { headers, signal });
  if (!response.ok) {
    await response.body?.cancel();
    const hint = !brave && response.status === 403 ? " SearXNG must list json under search.formats." : "";
    throw new Error(`The search service answered ${response.status}.${hint}`);
  }
  const reply = searchReply.safeParse(await response.json().catch(() => undefined)).data;
  if (!reply) throw new Error("The search service's answer was not a list of results.");
  const lines = (reply.web ?? reply).results
    .slice(0, count)
    .map(({ title, url, content, description }, index) => {
      const snippet = cut(content ?? description ?? "", 1000).replace(/<\/?strong>/g, "");
      return `${index + 1}. ${title ?? url}\n${url}\n${snippet}`;
    });
  return lines.join("\n\n") || "Nothing was found.";
}

async function readPage(turn: Turn, given: string, signal: AbortSignal): Promise<ToolOutput> {
  const url = URL.canParse(given) ? new URL(given) : undefined;
  if (!url || !/^https?:$/.test(url.protocol))
    throw new Error("The URL must start with http:// or https://.");
  const { fetchPublic } = await import("./public-web.ts");
  const page = await inTime(signal, (limited) => fetchPublic(url, turn.tenant.server, limited));
  const name = posix.basename(new URL(page.url).pathname) || url.hostname;
  if (page.type && !READABLE_TYPE.test(page.type) && !/\.(pdf|docx|xlsx|pptx|csv)$/i.test(name))
    throw new Error(`The page is ${page.type}, not text or a document.`);
  const options = { name, contentType: page.type, url: page.url, signal };
  const markdown = await turn.tenant.documents
    .wordsOrMedia(turn, page.body, options)
    .catch((error: unknown) => {
      throw error instanceof UnreadableDocument
        ? new Error(`The page could not be read. ${error.message}`)
        : error;
    });
  if (typeof markdown !== "string") return [markdown];
  const notice =
    page.truncated || markdown.length > MAX_PAGE_CHARS ? "\n[The rest of the page is left out.]" : "";
  return cut(markdown, MAX_PAGE_CHARS) + notice || "The page has no text.";
}
