// A call or a result may quote anything that the model had read. Its place in the history says what that was, so work
// that goes elsewhere, or outlasts what it read, takes the sources along.

import { sql } from "drizzle-orm";
import { hiddenIn, type Step } from "../../agent/steps.ts";
import { inSight } from "../../agent/view.ts";
import { rows } from "../../db/database.ts";
import { extensionsOf, openSources } from "../../sdk/extension.ts";
import type { Tenant } from "../types.ts";

const MAX_STEPS_BACK = 5000;

/** Other kinds of source may name a person, and erasing them would not reach a list that was taken along. */
export function documentsAmong({ plugins }: Tenant, sources: string[]): string[] {
  const kinds = extensionsOf(plugins, openSources);
  return [...new Set(sources)].filter((source) => kinds.some((kind) => source.startsWith(`${kind}:`)));
}

/** Returns the sources that a turn's calls and results may quote, though a summary has since replaced them. */
export async function drawnOnBy(tenant: Tenant, conversationId: string, turnId: string): Promise<string[]> {
  const history = sql`from talaria.steps where conversation_id = ${conversationId} and parent_call is null
    and session = (select session from talaria.turns where id = ${turnId})`;
  const upToEnd = sql`${history} and id <= (select max(id) ${history} and turn_id = ${turnId})`;
  const found = await rows<{ own: boolean; body: Step; trimmed: Step | null }>(
    tenant.db,
    sql`select turn_id = ${turnId} as own, body, trimmed ${upToEnd} order by id desc limit least(${MAX_STEPS_BACK}::int, (
        select keep + (select count(*) ${upToEnd} and id >= summary.id) from (
          select id, (body->>'keep')::int as keep ${upToEnd} and body->>'kind' = 'summary' order by id desc limit 1) summary))`,
  );
  const hidden = found.flatMap(({ own, trimmed }) => (own && trimmed ? hiddenIn(trimmed) : []));
  // A turn that is not hidden itself came after the hiding, and never saw what that took away.
  const read = inSight(
    found.reverse().map(({ body, trimmed }) => (hidden.length ? body : (trimmed ?? body))),
  );
  return [...new Set([...hidden, ...documentsAmong(tenant, read)])];
}
