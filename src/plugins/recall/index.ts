// `session_search`, over all that was said in an audience. The turn sets their scope, and no argument widens it.

import {
  type CallContext,
  definePlugin,
  defineTool,
  idsOf,
  sourceOf,
  type Turn,
  z,
} from "../../sdk/index.ts";
import { keyTerms } from "../../sdk/search.ts";
import { cut, element, head, localTime, parseInstant } from "../../sdk/text.ts";
import { findNotes, notesElement, scopeOf, sourceOfNote } from "../memory/index.ts";
import { embedMessages, eraseEntries, indexMessages } from "./indexer.ts";
import { prompt } from "./prompts.ts";
import type { Line, MessageHit } from "./rank.ts";
import { searchRoutes } from "./routes.ts";
import { searchMessages } from "./search.ts";

const HITS = 10;
const HIT_CHARS = 1200;
const CONTEXT_CHARS = 300;

const date = z.string().optional().describe("A date, such as 2026-05-08.");
const searchInput = z.object({
  query: z.string().describe("Keywords that the message would hold | other wordings."),
  speaker: z.string().optional().describe("A name."),
  after: date,
  before: date,
});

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

function showHit(hit: MessageHit, terms: string[], timeZone: string): string {
  const who = ({ speaker, fromBot }: Line): string => speaker ?? (fromBot ? "assistant" : "unknown");
  const around = (line: Line | undefined): string[] =>
    line ? [`  ${who(line)}: ${cut(line.text, CONTEXT_CHARS)}`] : [];
  const lines = [...around(hit.previous), `> ${who(hit)}: ${excerpt(hit.text, terms)}`, ...around(hit.next)];
  return element("hit", { from: who(hit), time: localTime(new Date(hit.at), timeZone) }, lines.join("\n"));
}

async function searchSessions(
  turn: Turn,
  { query, speaker, after, before }: z.infer<typeof searchInput>,
  { cite, signal }: CallContext,
): Promise<string> {
  const { tenant } = turn;
  const meaning = tenant.search.meaning(turn, query, { signal });
  const search = {
    audience: turn.conversation.audience,
    query,
    limit: HITS,
    speaker: speaker?.trim(),
    after: instantOf("after", after, tenant.timezone),
    before: instantOf("before", before, tenant.timezone),
    except: turn.messages.map(({ id }) => id),
  };
  const hits = await searchMessages(tenant, search, meaning);
  const notes = await findNotes(scopeOf(turn), query, 5, meaning);
  const lines = hits.flatMap((hit) => [hit.previous ?? [], hit, hit.next ?? []].flat());
  cite(...lines.map(({ id }) => sourceOf.message(id)), ...notes.map(sourceOfNote));
  const terms = keyTerms(query);
  const found = hits.map((hit) => showHit(hit, terms, tenant.timezone));
  if (notes.length) found.push(notesElement(turn, { kind: "saved" }, notes));
  return [found.join("\n") || prompt("nothing-found"), meaning.notice() ?? []].flat().join("\n");
}

export default definePlugin({
  name: "recall",
  toolNames: { session_search: [] },
  migrations: [],
  tools: (turn) => [
    defineTool({
      name: "session_search",
      description: `${prompt("tools/session_search")} ${turn.tenant.search.matchingNote(turn.agent)}`,
      input: searchInput,
      offer: "standard",
      repeatable: true,
      run: (input, context) => searchSessions(turn, input, context),
    }),
  ],
  routes: searchRoutes,
  hooks: {
    async onErase(tx, erasure) {
      const ids = erasure.kind === "sources" ? idsOf("message", erasure.sources) : [];
      const known = ids.filter((id) => z.guid().safeParse(id).success);
      if (known.length) await eraseEntries(tx, known);
    },
  },
  jobs: [{ name: "indexing", everyMs: 2000, run: indexMessages }, embedMessages],
});
