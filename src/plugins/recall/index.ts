// The search tools. The turn sets their scope, and no argument widens it.
import { z } from "zod";
import { defineTool } from "../../agent/tool.ts";
import type { Db } from "../../db/database.ts";
import type { Core } from "../../kernel/services.ts";
import type { Feature, Turn } from "../../sdk/plugin.ts";
import { keyTerms } from "../../search/terms.ts";
import { cut, head } from "../../text/clean.ts";
import { parseInstant } from "../../text/instants.ts";
import { DAY_MS, localTime } from "../../text/locale.ts";
import { element, prompt } from "../../text/prompts.ts";
import { refreshKnowledge, searchKnowledge } from "../knowledge/index.ts";
import { everyAgent } from "../memory/family.ts";
import { findNotes } from "../memory/find.ts";
import { notesElement } from "../memory/render.ts";
import { scopeOf } from "../memory/scope.ts";
import { eraseEntries, indexMessages, pruneEntries } from "./indexer.ts";
import { type Hit, type Line, searchMessages } from "./search.ts";

const HITS = 10;
const HIT_CHARS = 1200;
const CONTEXT_CHARS = 300;

const optional = z.string().optional();
const searchInput = z.object({ query: z.string(), speaker: optional, after: optional, before: optional });
const sessionSearch = defineTool("session_search", searchInput);
const knowledgeSearch = defineTool("knowledge_search", z.object({ query: z.string() }));

/** A date or time without an offset is in the tenant's zone. */
function instantOf(name: string, value: string | undefined, timeZone: string): Date | undefined {
  if (!value?.trim()) return undefined;
  const instant = parseInstant(value, timeZone) ?? parseInstant(`${value.trim()}T00:00`, timeZone);
  if (!instant) throw new Error(`${name} must be a date such as 2026-05-08.`);
  return instant;
}

/** The part of a long text where the query's first word is. */
function excerpt(text: string, terms: string[]): string {
  if (text.length <= HIT_CHARS) return text;
  const lower = text.toLowerCase();
  const first = terms.map((term) => lower.indexOf(term)).find((place) => place >= 0) ?? 0;
  const start = head(text, Math.max(0, first - CONTEXT_CHARS)).length;
  return cut((start ? "…" : "") + text.slice(start), HIT_CHARS);
}

function showHit(hit: Hit, terms: string[], timeZone: string): string {
  const who = ({ speaker, fromBot }: Line): string => speaker ?? (fromBot ? "assistant" : "unknown");
  const around = (line: Line | undefined): string[] =>
    line ? [`  ${who(line)}: ${cut(line.text, CONTEXT_CHARS)}`] : [];
  const lines = [...around(hit.previous), `> ${who(hit)}: ${excerpt(hit.text, terms)}`, ...around(hit.next)];
  return element("hit", { from: who(hit), time: localTime(new Date(hit.at), timeZone) }, lines.join("\n"));
}

async function searchSessions(
  turn: Turn,
  { query, speaker, after, before }: z.infer<typeof searchInput>,
): Promise<string> {
  const { core, tenant } = turn;
  const hits = await searchMessages(core, tenant, {
    audience: turn.conversation.audience,
    query,
    limit: HITS,
    speaker: speaker?.trim(),
    after: instantOf("after", after, tenant.timezone),
    before: instantOf("before", before, tenant.timezone),
    except: turn.messages.map(({ id }) => id),
  });
  const notes = await findNotes(core.db, scopeOf(turn), query, 5);
  const terms = keyTerms(query);
  const found = hits.map((hit) => showHit(hit, terms, tenant.timezone));
  if (notes.length) found.push(notesElement({ kind: "saved" }, notes));
  return found.join("\n") || prompt("memory/nothing-found");
}

async function searchDocuments({ core, tenant, agent }: Turn, query: string): Promise<string> {
  // A sub-agent without folders of its own reads those of the turn's agent.
  const own = everyAgent(tenant).find((known) => known.agent === agent && agent.knowledge.length);
  const sections = await searchKnowledge(core.db, tenant.name, own?.name ?? agent.id, query, 5);
  const found = sections.map(({ file, heading, text }) =>
    element("section", { file, heading: heading.replaceAll(" > ", " / ") }, text),
  );
  return found.join("\n") || prompt("memory/nothing-found");
}

export function searchFeature(core: Core): Feature {
  return {
    name: "search",
    tools: (turn) => [
      { tool: sessionSearch.bind<Db>((input) => searchSessions(turn, input)), standard: true },
      {
        tool: knowledgeSearch.bind<Db>(({ query }) => searchDocuments(turn, query)),
        standard: turn.agent.knowledge.length > 0,
        always: turn.agent.knowledge.length > 0,
      },
    ],
    configure: () => refreshKnowledge(core),
    erase: eraseEntries,
    jobs: [
      { name: "indexing messages", everyMs: 2000, run: (signal) => indexMessages(core, signal) },
      {
        name: "pruning the search index",
        everyMs: DAY_MS,
        exclusive: true,
        async run(signal) {
          for (const tenant of core.tenants.keys()) if (!signal.aborted) await pruneEntries(core.db, tenant);
        },
      },
    ],
  };
}
