import { z } from "zod";
import type { Db } from "../../db/database.ts";
import {
  type ApiCall,
  agentOf,
  byId,
  type Endpoint,
  endpoint,
  listOf,
  pageOf,
  paging,
} from "../../http/api/endpoint.ts";
import { homeOfKey } from "../../kernel/ingress/parse-keys.ts";
import type { Tenant } from "../../kernel/services.ts";
import { recordAudit } from "../../kernel/tenants/audit.ts";
import { BadInput } from "../../text/refusal.ts";
import { agentFor, byAgent, key, provenanceShape, sourceOfCall, versionNumber } from "./api-fields.ts";
import { eraseNotes } from "./erase.ts";
import { cursorOf, listNotes } from "./list.ts";
import type { NoteLocation } from "./scope.ts";
import { addNote, editNote, getNote, type Note, noteHistory, restoreNote } from "./store.ts";
import type { Target } from "./tables.ts";

const target = z.enum(["memory", "audience", "user"]);
const tier = z.enum(["normal", "core"]);
const quality = z
  .number()
  .min(0)
  .max(1)
  .transform((value) => Math.round(value * 1e6) / 1e6);
const place = { ...byAgent, session_key: key.optional(), audience: key.optional(), user: key.optional() };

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
  author: z.string().nullable(),
  created_at: z.string(),
});

export function showNote(note: Note): z.infer<typeof noteShape> {
  const { id, agent, target, owner, audience, content, tags, version, author } = note;
  const { quality, tier, degree, strength, archived, removed } = note;
  return {
    id,
    agent,
    target,
    audience,
    content,
    tags,
    version,
    author,
    quality,
    tier,
    degree,
    strength,
    archived,
    removed,
    session_key: (target === "memory" && owner) || null,
    user: target === "user" ? owner : null,
    recall_count: note.recallCount,
    decay_rate: note.decayRate,
    created_at: note.createdAt.toISOString(),
  };
}

function shelfOf(
  tenant: Tenant,
  given: z.infer<z.ZodObject<typeof place>> & { target?: Target },
): NoteLocation {
  const { session_key, user } = given;
  const home = session_key === undefined ? undefined : homeOfKey(tenant, session_key);
  const audience = given.audience ?? home?.audience;
  const target = given.target ?? (user ? "user" : given.audience && !home ? "audience" : "memory");
  const common = { tenant: tenant.name, agent: agentFor(tenant, given.agent, audience).id, target };
  if (home && audience !== home.audience) throw new BadInput("session_key is not in that audience.");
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
  if (audience && !home) throw new BadInput("The target memory takes session_key, not audience.");
  return { ...common, owner: session_key ?? "", audience: audience ?? null };
}

/** Runs an audited change to one note. */
function change(
  call: ApiCall<{ id: string }, unknown, unknown>,
  action: string,
  work: (tx: Db, note: Note) => Promise<Note>,
): Promise<z.infer<typeof noteShape>> {
  const { core, tenant, by, params } = call;
  return core.db.transaction(async (tx) => {
    const note = await work(tx, await getNote(tx, tenant.name, params.id, core.now()));
    await recordAudit(tx, by, action, note.id);
    return showNote(note);
  });
}

export const memoryEndpoints: Endpoint[] = [
  endpoint({
    method: "get",
    path: "/memories",
    summary: "List the notes of a conversation, an audience or a person, or the global ones",
    query: z.object({
      ...place,
      ...paging,
      target: target.optional(),
      q: z.string().optional(),
      tag: z.string().optional(),
      archived: z.stringbool().optional(),
      removed: z.stringbool().optional(),
    }),
    reply: listOf(noteShape),
    async handle({ core, tenant, by, query }) {
      const shelf = shelfOf(tenant, query);
      const notes = await listNotes(core.db, shelf, core.now(), { ...query, limit: query.limit + 1 });
      await recordAudit(core.db, by, "memory.list", shelf.owner || shelf.agent);
      return pageOf(notes, query.limit, cursorOf, showNote);
    },
  }),
  endpoint({
    method: "post",
    path: "/memories",
    summary: "Add a note",
    query: z.object(byAgent),
    body: z.strictObject({
      ...place,
      target: target.optional(),
      content: z.string(),
      quality: quality.optional(),
      tier: tier.optional(),
    }),
    status: 201,
    reply: noteShape,
    handle(call) {
      const { core, tenant, by, query, body } = call;
      const shelf = shelfOf(tenant, { ...query, ...body });
      return core.db.transaction(async (tx) => {
        const { note, added } = await addNote(
          tx,
          agentOf(tenant, shelf.agent),
          shelf,
          body,
          sourceOfCall(call),
        );
        if (added) await recordAudit(tx, by, "memory.add", note.id);
        return showNote(note);
      });
    },
  }),
  endpoint({
    method: "get",
    path: "/memories/{id}",
    summary: "Read a note",
    params: byId,
    reply: noteShape,
    handle: (call) => change(call, "memory.read", async (_, note) => note),
  }),
  endpoint({
    method: "patch",
    path: "/memories/{id}",
    summary: "Edit a note; a stale version is 409",
    params: byId,
    body: z.object({
      version: versionNumber,
      content: z.string().optional(),
      quality: quality.optional(),
      tier: tier.optional(),
      archived: z.boolean().optional(),
    }),
    reply: noteShape,
    handle: (call) =>
      change(call, "memory.edit", (tx, note) =>
        editNote(tx, agentOf(call.tenant, note.agent), note, call.body, sourceOfCall(call)),
      ),
  }),
  endpoint({
    method: "delete",
    path: "/memories/{id}",
    summary: "Erase a note and its old versions",
    params: byId,
    reply: z.object({ id: z.string(), deleted: z.literal(true) }),
    async handle(call) {
      const { id } = await change(call, "memory.erase", (tx, note) =>
        eraseNotes(tx, note.tenant, [note.id]).then(() => note),
      );
      return { id, deleted: true as const };
    },
  }),
  endpoint({
    method: "get",
    path: "/memories/{id}/versions",
    summary: "List a note's versions, newest first",
    params: byId,
    reply: listOf(z.object({ ...provenanceShape, content: z.string() })),
    async handle({ core, tenant, by, params }) {
      const versions = await noteHistory(core.db, await getNote(core.db, tenant.name, params.id, core.now()));
      await recordAudit(core.db, by, "memory.read", params.id);
      const items = versions.map(({ version, content, author, audience, turnId, createdAt }) => ({
        version,
        content,
        author,
        audience,
        turn_id: turnId,
        created_at: createdAt.toISOString(),
      }));
      return { items, next: null };
    },
  }),
  endpoint({
    method: "post",
    path: "/memories/{id}/restore",
    summary: "Take a note out of the archive, or bring back one of its versions",
    params: byId,
    body: z.object({ version: versionNumber.optional() }),
    reply: noteShape,
    handle: (call) =>
      change(call, "memory.restore", (tx, note) =>
        restoreNote(tx, agentOf(call.tenant, note.agent), note, call.body.version, sourceOfCall(call)),
      ),
  }),
];
