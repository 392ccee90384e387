// The platform's messages that Talaria holds, so that a channel can tell which of them the platform has removed.

import { sql } from "drizzle-orm";
import { plannedRows } from "../../db/database.ts";
import type { KeptMessage } from "../../sdk/receiving.ts";
import type { Tenant } from "../types.ts";

const PAGE = 1000;

export function keptMessages(
  { db, name }: Tenant,
  channel: string,
  sessionKey: string | undefined,
  after: string = "",
): Promise<KeptMessage[]> {
  const chat = sessionKey
    ? sql`conversation_id in (select id from talaria.conversations where tenant = ${name} and (session_key = ${sessionKey} or audience = ${sessionKey}))`
    : sql`true`;
  const ours = sql`tenant = ${name} and channel = ${channel} and ${chat}`;
  return plannedRows<KeptMessage>(
    db,
    sql`(select source_id as id, detail->'address' as address from talaria.messages
        where ${ours} and source_id > ${after} and detail->'address' is not null order by 1 limit ${PAGE})
      union all (select receipt, address from talaria.outbox where ${ours} and receipt > ${after} order by 1 limit ${PAGE})
      order by 1 limit ${PAGE}`,
  );
}
