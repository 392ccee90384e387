import { sql } from "drizzle-orm";
import { bigint, date, index, integer, json, primaryKey, text, uuid } from "drizzle-orm/pg-core";
import { createdAt, talaria } from "../../db/columns.ts";
import type { Json } from "../../text/json.ts";

/** One row for each model call. No foreign keys, so that totals survive erasure. */
export const usage = talaria.table(
  "usage",
  {
    id: bigint({ mode: "number" }).primaryKey().generatedByDefaultAsIdentity(),
    tenant: text().notNull(),
    agent: text().notNull(),
    channel: text(),
    person: text(),
    conversationId: uuid(),
    purpose: text().notNull(),
    model: text().notNull(),
    inputTokens: integer().notNull(),
    outputTokens: integer().notNull(),
    cacheReadTokens: integer().notNull(),
    cacheWriteTokens: integer().notNull(),
    /** Set in a row that sums this many old calls. */
    calls: integer(),
    createdAt: createdAt(),
  },
  (t) => [index("usage_time").on(t.tenant, t.createdAt)],
);

/** A tenant's tokens by local day, spread over shards so that turns do not queue on one row. */
export const dailyTokens = talaria.table(
  "daily_tokens",
  {
    tenant: text().notNull(),
    day: date().notNull(),
    shard: integer().notNull(),
    tokens: bigint({ mode: "number" }).notNull(),
  },
  (t) => [primaryKey({ columns: [t.tenant, t.day, t.shard] })],
);

/** Who read or changed what. Append-only, and it holds ids, never content. */
export const audit = talaria.table(
  "audit",
  {
    id: bigint({ mode: "number" }).primaryKey().generatedByDefaultAsIdentity(),
    tenant: text().notNull(),
    /** An API key's name, `admin_token`, or the person who acted in chat. */
    actor: text().notNull(),
    /** Such as `memory.edit`. */
    action: text().notNull(),
    target: text().notNull(),
    createdAt: createdAt(),
  },
  (t) => [index("audit_order").on(t.tenant, t.id)],
);

/** What plug-ins keep through `tenant.storage`. */
export const pluginData = talaria.table(
  "plugin_data",
  {
    tenant: text().notNull(),
    plugin: text().notNull(),
    key: text().notNull(),
    /** Wrapped, because drivers disagree on a JSON string at the top level. */
    entry: json().$type<{ value: Json }>().notNull(),
    sources: text().array().notNull(),
  },
  (t) => [
    primaryKey({ columns: [t.tenant, t.plugin, t.key] }),
    index("plugin_data_sources").using("gin", t.sources).where(sql`sources <> '{}'`),
  ],
);
