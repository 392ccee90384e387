// Checks the readers of what a turn has read once more, just before the turn shows anything.

import { sql } from "drizzle-orm";
import { idsOf, type Turn, z } from "../../sdk/index.ts";
import { rows, uuidArray } from "../../sdk/tables.ts";
import { readersPresent } from "./readers.ts";
import { everySource } from "./sources.ts";
import { t } from "./words.ts";

export async function withhold(turn: Turn, sources: string[]): Promise<string | undefined> {
  const ids = [...idsOf("document", sources), ...idsOf("answer", sources)].filter(
    (id) => z.guid().safeParse(id).success,
  );
  if (ids.length === 0) return undefined;
  const { tenant, conversation, actor, messages } = turn;
  const read = await rows<{ agent: string; key: string | null; readers: string[] }>(
    tenant.db,
    sql`select s.agent, s.key, to_json(d.readers) as readers
        from talaria.knowledge_documents d join talaria.knowledge_sources s on s.id = d.source_id
        where s.tenant = ${tenant.name} and d.id = any (${uuidArray(ids)})
      union all select agent, null, to_json(readers) from talaria.approved_answers
        where tenant = ${tenant.name} and id = any (${uuidArray(ids)})`,
  );
  const configured = everySource(tenant);
  const lists = read.map(
    ({ agent, key, readers }) =>
      configured.find((source) => source.agent.path === agent && source.key === key)?.readers ?? readers,
  );
  const asker = { conversation, person: actor.person, messages };
  const present = await readersPresent(tenant, asker, [...new Set(lists.flat())]);
  const isOpen = lists.every((readers) => readers.some((reader) => present.includes(reader)));
  return isOpen ? undefined : t(tenant.locale, "withheld");
}
