// How skills are put before the model: the list in the prefix, and hints in the user turn.

import type { SQL } from "drizzle-orm";
import { type Addition, type Agent, incomingText, type Turn } from "../../sdk/index.ts";
import { phraseFinder, termsOf } from "../../sdk/search.ts";
import { sql, textArray } from "../../sdk/tables.ts";
import { cut, element, head, withoutTags } from "../../sdk/text.ts";
import { withheld } from "../memory/index.ts";
import { fixedNames, folderSkills } from "./folders.ts";
import { prompt } from "./prompts.ts";
import { ACTIVE_ABOVE, ETA, STATUS } from "./score.ts";
import type { SkillFile } from "./skill-file.ts";
import { IN_USE, locationOf, type SkillLocation, sourceOfSkill, visibleFrom } from "./store.ts";

const LIST_CHARS = 8000;
const LINE_CHARS = 1200;
const MAX_LISTED = 100;
const MAX_HINTS = 3;
/** How much of a message is searched for keywords. */
export const SEARCHED_CHARS = 4000;

export interface SkillSummary extends Pick<SkillFile, "name" | "description" | "keywords"> {
  eta: number;
  /** Only a stored skill has one. */
  versionId?: string;
  /** How many stored skills are on offer, those left out of the rows included. */
  total?: number;
}

/** As `entriesQuery`, but it reads the text's words only where there are more skills than a list holds. */
export async function entriesFor(turn: Turn): Promise<SkillSummary[]> {
  const location = locationOf(turn);
  const best = await turn.query<SkillSummary>(entriesQuery(location));
  return best.length < MAX_LISTED ? best : turn.query(entriesQuery(location, incomingText(turn)));
}

/** The best skills on offer to an audience, and any other with a keyword that `text` may hold. */
export function entriesQuery(location: SkillLocation, text: string = ""): SQL {
  const terms = [...new Set(termsOf(head(text, SEARCHED_CHARS)))];
  return sql`select name, description, keywords, eta, total, "versionId" from (
      select *, row_number() over (order by eta desc, name) as place, count(*) over () as total from (
        select distinct on (name) name, description, keywords, terms, skill_versions.id as "versionId", (${ETA})::float8 as eta
        from talaria.skills join talaria.skill_versions on ${IN_USE}
        where ${visibleFrom(location)} and ${STATUS} <> 'retired' order by name, skills.audience desc) offered) ranked
    where place <= ${sql.raw(String(MAX_LISTED))} or terms && ${textArray(terms)} order by place`;
}

/** Folder skills have no score. They follow the active ones. */
function ranked(agent: Agent, stored: SkillSummary[]): SkillSummary[] {
  const taken = new Set(fixedNames(agent));
  return [
    ...folderSkills(agent).map((skill) => ({ ...skill, eta: ACTIVE_ABOVE })),
    ...stored.filter(({ name }) => !taken.has(name)),
  ].sort((a, b) => b.eta - a.eta);
}

function lineOf({ name, description, keywords, total }: SkillSummary): string {
  const text = cut(
    keywords.length ? `${description} (keywords: ${keywords.join(", ")})` : description,
    LINE_CHARS,
  );
  // Only stored skills have a total. A folder's are the operator's own, and are not screened.
  return `- ${name}: ${(total && withheld(text)) || withoutTags(text, ["message", "notes", "skill"])}`;
}

/** The list is empty if there are no skills. */
export function skillList(agent: Agent, stored: SkillSummary[]): string {
  const entries = ranked(agent, stored);
  const lines: string[] = [];
  let room = LIST_CHARS;
  for (const entry of entries.slice(0, MAX_LISTED)) {
    const line = lineOf(entry);
    room -= line.length + 1;
    if (room < 0) break;
    lines.push(line);
  }
  const count = entries.length - lines.length + (stored[0]?.total ?? 0) - stored.length;
  return [...lines, ...(count ? [prompt("more", { count })] : [])].join("\n");
}

export function hintFor(agent: Agent, stored: SkillSummary[], text: string): Addition | undefined {
  const keyed = ranked(agent, stored).filter(({ keywords }) => keywords.length);
  if (keyed.length === 0) return undefined;
  const holds = phraseFinder(head(text, SEARCHED_CHARS));
  const hinted = keyed.filter(({ keywords }) => keywords.some(holds)).slice(0, MAX_HINTS);
  if (hinted.length === 0) return undefined;
  const hint = element("skill-hint", {}, prompt("hint", { skills: hinted.map(lineOf).join("\n") }));
  const sources = hinted.flatMap(({ versionId }) => (versionId ? sourceOfSkill(versionId) : []));
  return { content: [{ type: "text", text: hint, sources }] };
}
