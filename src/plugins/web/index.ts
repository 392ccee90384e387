import { z } from "zod";
import { toolTemplate } from "../../agent/tool.ts";
import type { AgentConfig } from "../../config/agent.ts";
import type { Plugin, Tenant } from "../../sdk/plugin.ts";
import { cut, messageOf } from "../../text/clean.ts";
import { htmlToMarkdown } from "../../threads/thread.ts";

const DEADLINE_SECONDS = 30;
const MAX_PAGE_CHARS = 50_000;

const webSearch = toolTemplate(
  "web_search",
  z.object({
    query: z.string().min(1).describe("Search words."),
    num_results: z.number().min(1).optional().describe("Default 8, at most 20."),
  }),
);
const webFetch = toolTemplate("web_fetch", z.object({ url: z.string().describe("An http or https URL.") }));

const hit = z.object({
  title: z.string().nullish(),
  url: z.string(),
  content: z.string().nullish(),
  description: z.string().nullish(),
});
const hits = z.object({ results: z.array(hit).default([]) });
const searchReply = hits.extend({ web: hits.optional() });

export const webPlugin: Plugin = {
  name: "web",
  tools: ({ agent, tenant }) =>
    [
      webSearch.bind<Tenant>(({ query, num_results = 8 }, { signal }) =>
        inTime(signal, (limited) =>
          search(agent.web_search, query, Math.min(20, Math.floor(num_results)), limited),
        ),
      ),
      webFetch.bind<Tenant>(({ url }, { signal }) =>
        inTime(signal, (limited) => readPage(url, tenant.deployment.network.allow_private, limited)),
      ),
    ].map((tool) => ({ ...tool, parallel: true, offer: agent.web_search ? "standard" : "listed" })),
};

async function inTime(signal: AbortSignal, work: (signal: AbortSignal) => Promise<string>): Promise<string> {
  const deadline = AbortSignal.timeout(DEADLINE_SECONDS * 1000);
  try {
    return await work(AbortSignal.any([signal, deadline]));
  } catch (error) {
    if (deadline.aborted) throw new Error(`No answer within ${DEADLINE_SECONDS} s.`);
    // `fetch` says only that it failed.
    throw error instanceof TypeError && error.cause ? new Error(messageOf(error.cause)) : error;
  }
}

async function search(
  settings: AgentConfig["web_search"],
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

async function readPage(given: string, allowed: string[], signal: AbortSignal): Promise<string> {
  const url = URL.canParse(given) ? new URL(given) : undefined;
  if (!url || !/^https?:$/.test(url.protocol))
    throw new Error("The URL must start with http:// or https://.");
  const page = await (await import("./public-web.ts")).fetchPublic(url, allowed, signal);
  if (page.type && !/^text\/|json|xml|javascript|yaml/i.test(page.type))
    throw new Error(`The page is ${page.type}, not text.`);
  const text = new TextDecoder(/charset="?([\w-]+)/i.exec(page.type)?.[1]).decode(page.body);
  const markdown = /html/i.test(page.type) ? await htmlToMarkdown(text, page.url, signal) : text;
  const notice =
    page.truncated || markdown.length > MAX_PAGE_CHARS ? "\n[The rest of the page is left out.]" : "";
  return cut(markdown, MAX_PAGE_CHARS) + notice;
}
