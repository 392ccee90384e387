import { sql } from "drizzle-orm";
import { boolean, index, integer, json, primaryKey, text, uniqueIndex, uuid } from "drizzle-orm/pg-core";
import type { Place } from "../../sdk/index.ts";
import { conversationId, createdAt, instant, talaria } from "../../sdk/tables.ts";

/** One person's tokens. It names no person or tenant, so it can outlive either until the provider has revoked it. */
export const grants = talaria.table(
  "grants",
  {
    id: uuid().primaryKey(),
    /** A digest of where its tokens may be sent. */
    binding: text().notNull(),
    /** A digest of that and the person, by which another tenant finds a shared one. */
    sharedAs: text(),
    sealed: text().notNull(),
    scopes: text().array().notNull(),
    /** Rises with each refresh. */
    version: integer().notNull().default(0),
    lapsed: boolean().notNull().default(false),
    /** One process is refreshing or revoking it. */
    leaseUntil: instant(),
    /** The grant that took its place. Revoking this one might end that one too, so they are revoked together. */
    successor: uuid(),
    /** When to see whether anything still needs it, and if not to revoke it. */
    checkAt: instant(),
    tries: integer().notNull().default(0),
  },
  (t) => [
    uniqueIndex("grants_shared").on(t.sharedAs),
    index("grants_due").on(t.checkAt).where(sql`check_at is not null`),
    index("grants_successor").on(t.successor).where(sql`successor is not null`),
  ],
);

/** A person lets one tenant use a grant. */
export const connections = talaria.table(
  "connections",
  {
    id: uuid().primaryKey().defaultRandom(),
    tenant: text().notNull(),
    person: text().notNull(),
    name: text().notNull(),
    grantId: uuid()
      .notNull()
      .references(() => grants.id, { onDelete: "cascade" }),
    createdAt: createdAt(),
  },
  (t) => [
    uniqueIndex("connections_person").on(t.tenant, t.person, t.name),
    index("connections_grant").on(t.grantId),
  ],
);

/** A sign-in that is under way. */
export const connectionLinks = talaria.table(
  "connection_links",
  {
    id: uuid().primaryKey(),
    tenant: text().notNull(),
    person: text().notNull(),
    name: text().notNull(),
    binding: text().notNull(),
    /** The person's DM. */
    place: json().$type<Place>().notNull(),
    /** A digest of the secret in its address. The callback clears it, which spends the link. */
    digest: text(),
    /** What is needed to finish, such as the PKCE verifier or the device code. */
    sealed: text(),
    opened: boolean().notNull().default(false),
    /** The grant that becomes the person's once they send `code`. */
    grantId: uuid().references(() => grants.id, { onDelete: "cascade" }),
    code: text(),
    pollSeconds: integer(),
    /** When to poll, or else when it expires. */
    dueAt: instant().notNull(),
    expiresAt: instant().notNull(),
  },
  (t) => [
    uniqueIndex("connection_links_digest").on(t.digest),
    index("connection_links_person").on(t.tenant, t.person),
    index("connection_links_due").on(t.dueAt),
  ],
);

/** Work that was asked for in a shared chat, and runs in a child conversation in the asker's DM. */
export const movedWork = talaria.table(
  "moved_work",
  {
    conversationId: conversationId().primaryKey(),
    tenant: text().notNull(),
    person: text().notNull(),
    originId: conversationId(),
    originAddress: json().$type<Place["address"]>().notNull(),
    /** The turn that has its latest answer, and the code that shares it. */
    turnId: uuid(),
    code: text(),
    /** The Share button has yet to be posted. */
    offerDue: boolean().notNull().default(false),
    shared: boolean().notNull().default(false),
    /** Whether a later turn has been told of it, in the person's DM and in the chat that it came from. */
    knownInDm: boolean().notNull().default(false),
    knownInOrigin: boolean().notNull().default(false),
    createdAt: createdAt(),
  },
  (t) => [
    index("moved_work_person").on(t.tenant, t.person),
    index("moved_work_origin").on(t.originId),
    index("moved_work_offers").on(t.tenant).where(sql`offer_due`),
  ],
);

/** A DM in which its person's token has been used. The row outlasts the connection, as what was fetched does. */
export const personalChats = talaria.table(
  "personal_chats",
  { tenant: text().notNull(), audience: text().notNull(), person: text().notNull() },
  (t) => [primaryKey({ columns: [t.tenant, t.audience] })],
);

export type GrantRow = typeof grants.$inferSelect;
export type Link = typeof connectionLinks.$inferSelect;
