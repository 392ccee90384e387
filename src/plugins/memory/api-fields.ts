// How the API names a note's location, and how it shows a note. The routes of skills share some of this.
import { type SQL, sql } from "drizzle-orm";
import { agentOf, BadInput, byAgent, keyField, type Tenant, z } from "../../sdk/index.ts";
import type { NoteLocation } from "./scope.ts";
import { expectTargetInSight } from "./sight.ts";
import type { Note } from "./store.ts";
import type { MemoryVersion } from "./tables.ts";

export const versionNumber = z
  .int()
  .min(1)
  .max(2 ** 31 - 2);
export const tier = z.enum(["normal", "core"]);
const target = z.enum(["memory", "audience", "user"]);

export const placeFields = z.object({
  ...byAgent,
  session_key: keyField.optional(),
  audience: keyField.optional(),
  user: keyField.optional(),
  target: target.optional(),
});

export const provenanceShape = z.object({
  version: z.number(),
  author: z.string().nullable(),
  audience: z.string().nullable(),
  turn_id: z.string().nullable(),
  created_at: z.string(),
});

export function showProvenance(
  kept: Pick<MemoryVersion, "version" | "author" | "audience" | "turnId" | "createdAt">,
): z.infer<typeof provenanceShape> {
  const { version, author, audience, turnId, createdAt } = kept;
  return { version, author, audience, turn_id: turnId, created_at: createdAt.toISOString() };
}

export const noteShape = z.object({
  id: z.string(),
  agent: z.string(),
  target,
  session_key: z.string().nullable(),
  audience: z.string().nullable(),
  user: z.string().nullable(),
  content: z.string(),
  tags: z.array(z.string()),
  version: z.number(),
  quality: z.number(),
  tier,
  recall_count: z.number(),
  degree: z.number(),
  decay_rate: z.number(),
  strength: z.number(),
  archived: z.boolean(),
  removed: z.boolean(),
  superseded_by: z
    .string()
    .nullable()
    .describe("The note that took its place. Restoring this one undoes that."),
  author: z.string().nullable(),
  written_at: z.string(),
  created_at: z.string(),
});

export function showNote(note: Note): z.infer<typeof noteShape> {
  const { target, owner } = note;
  // The schema drops the columns that the API does not show.
  return noteShape.parse({
    ...note,
    session_key: (target === "memory" && owner) || null,
    user: target === "user" ? owner : null,
    recall_count: note.recallCount,
    decay_rate: note.decayRate,
    superseded_by: note.supersededBy,
    written_at: new Date(note.writtenMs).toISOString(),
    created_at: note.createdAt.toISOString(),
  });
}

/** The cursor holds all that paging needs, so it still works once its note is erased. */
export function cursorOf({ createdAt, id }: Note): string {
  return `${createdAt.toISOString()}_${id}`;
}

export function afterCursor(cursor: string | undefined): SQL | undefined {
  if (!cursor) return undefined;
  const [, at = "", id] =
    /^(2[\d-]{9}T[\d:.]{12}Z)_([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})$/.exec(cursor) ?? [];
  if (new Date(at).toJSON() !== at) throw new BadInput("cursor must be the `next` of the page before.");
  return sql`(created_at, id) > (${at}::timestamptz, ${id}::uuid)`;
}

/** Returns the id of the agent that an audience names, which `agent` must not contradict. */
export function agentFor(tenant: Tenant, agent: string | undefined, audience: string | undefined): string {
  const named = audience && tenant.conversations.parse(audience, "audience").agent;
  if (named && agent && named !== agent)
    throw new BadInput(`That belongs to the agent ${named}, not ${agent}.`);
  return agentOf(tenant, named || agent).id;
}

export function locationOf(tenant: Tenant, given: z.infer<typeof placeFields>): NoteLocation {
  const { session_key, user } = given;
  const conversation =
    session_key === undefined ? undefined : tenant.conversations.parse(session_key, "sessionKey");
  const audience = given.audience ?? conversation?.audience;
  const target = given.target ?? (user ? "user" : given.audience && !conversation ? "audience" : "memory");
  expectTargetInSight(tenant, target);
  const common = { tenant: tenant.name, agent: agentFor(tenant, given.agent, audience), target };
  if (conversation && audience !== conversation.audience)
    throw new BadInput("session_key is not in that audience.");
  if (target === "user") {
    if (!user || !/^[^:]+:./.test(user))
      throw new BadInput("user must name a person, such as lark:ou_1 or api:alice.");
    return { ...common, owner: user, audience: null };
  }
  if (user) throw new BadInput("user goes only with the target user.");
  if (target === "audience") {
    if (!audience) throw new BadInput("The target audience needs audience.");
    return { ...common, owner: audience, audience };
  }
  // A note meant for one audience must never become global.
  if (audience && !conversation && tenant.conversations.parse(audience, "audience").kind !== "api")
    throw new BadInput("The target memory takes session_key, not audience.");
  return { ...common, owner: session_key ?? audience ?? "", audience: audience ?? null };
}
