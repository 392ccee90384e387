// Checks the readers of what a conversation has read, each time that it might show it again.

import { sql } from "drizzle-orm";
import { idsOf, type Turn, type Withheld, z } from "../../sdk/index.ts";
import { rows, uuidArray } from "../../sdk/tables.ts";
import { readersPresent } from "./readers.ts";
import { everySource } from "./sources.ts";
import { t } from "./words.ts";

export async function withhold(turn: Turn, sources: string[]): Promise<Withheld | undefined> {
  const ids = [...idsOf("document", sources), ...idsOf("answer", sources)].filter(
    (id) => z.guid().safeParse(id).success,
  );
  if (ids.length === 0) return undefined;
  const { tenant, conversation, actor, messages } = turn;
  const read = await rows<{
    source: string;
    agent: string;
    key: string | null;
    readers: string[];
    missing: boolean;
  }>(
    tenant.db,
    sql`select 'document:' || d.id as source, s.agent, s.key, to_json(d.readers) as readers, d.missing
        from talaria.knowledge_documents d join talaria.knowledge_sources s on s.id = d.source_id
        where s.tenant = ${tenant.name} and d.id = any (${uuidArray(ids)})
      union all select 'answer:' || id, agent, null, to_json(readers), false from talaria.approved_answers
        where tenant = ${tenant.name} and id = any (${uuidArray(ids)})`,
  );
  const configured = everySource(tenant);
  const readersOf = ({ agent, key, readers, missing }: (typeof read)[number]): string[] =>
    missing
      ? []
      : (configured.find((source) => source.agent.path === agent && source.key === key)?.readers ?? readers);
  const asker = { conversation, person: actor.person, messages };
  const present = await readersPresent(tenant, asker, [...new Set(read.flatMap(readersOf))]);
  const closed = read.filter((row) => !readersOf(row).some((reader) => present.includes(reader)));
  return closed.length
    ? { sources: closed.map(({ source }) => source), notice: t(tenant.locale, "withheld") }
    : undefined;
}
