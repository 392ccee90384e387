import type { SQL } from "drizzle-orm";
import { boolean, integer, json, primaryKey, text, uniqueIndex, uuid } from "drizzle-orm/pg-core";
import { createdAt, instant, talaria } from "../../db/columns.ts";
import { sql } from "../../db/sql.ts";
import type { Json, JsonObject } from "../../text/json.ts";
import { conversations } from "../conversations/tables.ts";

/** A channel's health, and the lease on its long-lived connection. */
export const channelState = talaria.table(
  "channel_state",
  {
    tenant: text().notNull(),
    channel: text().notNull(),
    leaseEpoch: integer().notNull().default(0),
    leaseUntil: instant(),
    /** Null while all is well. */
    problem: text(),
    /** When the connection's present owner saw it work. */
    connectedAt: instant(),
    /** Why the last send failed. Null once one has been delivered, or was refused only for its own chat. */
    sendProblem: text(),
    lastMessageAt: instant(),
  },
  (t) => [primaryKey({ columns: [t.tenant, t.channel] })],
);

/** What a channel keeps for itself, such as cursors and topic names. */
export const channelData = talaria.table(
  "channel_data",
  {
    tenant: text().notNull(),
    channel: text().notNull(),
    key: text().notNull(),
    /** Wrapped, because drivers disagree on a JSON string at the top level. */
    entry: json().$type<{ value: Json }>().notNull(),
    expiresAt: instant(),
  },
  (t) => [primaryKey({ columns: [t.tenant, t.channel, t.key] })],
);

/** A stranger who asked to talk to the bot. Once approved, they count as listed under `allow`. */
export const pairings = talaria.table(
  "pairings",
  {
    tenant: text().notNull(),
    channel: text().notNull(),
    person: text().notNull(),
    name: text(),
    code: text().notNull(),
    status: text().$type<"pending" | "approved" | "denied">().notNull().default("pending"),
    /** Where to tell them that they are in. */
    conversationId: uuid().references(() => conversations.id, { onDelete: "set null" }),
    address: json().$type<JsonObject>().notNull(),
    toldAt: instant().notNull(),
    /** The end of the code, or of a denial. An approval does not end. */
    expiresAt: instant().notNull(),
    decidedAt: instant(),
    createdAt: createdAt(),
  },
  (t) => [primaryKey({ columns: [t.tenant, t.person] }), uniqueIndex("pairings_code").on(t.tenant, t.code)],
);

/** The people who get no answers, whatever `allow` says. A row outlives its person's erasure, or that would let them in. */
export const deactivations = talaria.table(
  "deactivations",
  {
    tenant: text().notNull(),
    person: text().notNull(),
    /** A platform can undo only its own deactivation, and not an admin's. */
    byPlatform: boolean().notNull(),
    createdAt: createdAt(),
  },
  (t) => [primaryKey({ columns: [t.tenant, t.person] })],
);

/** A condition that a statement about `person` can carry, so that the check costs no round trip. */
export function isDeactivated(tenant: string | SQL, person: string | null | SQL): SQL {
  return sql`exists (select from talaria.deactivations d where d.tenant = ${tenant} and d.person = ${person}::text)`;
}
