// The routes that crystallise, execute and score skills.
import { and, eq } from "drizzle-orm";
import { z } from "zod";
import { agentOf, type Endpoint, endpoint, listOf, pageOf, paging } from "../../http/api/endpoint.ts";
import { awaitAnswer } from "../../kernel/ingress/answers.ts";
import { recordAudit } from "../../kernel/tenants/audit.ts";
import type { JsonObject } from "../../text/json.ts";
import { Refusal } from "../../text/refusal.ts";
import { sourceOfCall } from "../memory/api-fields.ts";
import { afterCursor, cursorOf } from "../memory/list.ts";
import { noteShape, showNote } from "../memory/routes.ts";
import { getNote, selectNotes } from "../memory/store.ts";
import { memories } from "../memory/tables.ts";
import { candidatesOf, crystallise } from "./crystallise.ts";
import { execute } from "./execute.ts";
import { byName, keyOfCall, place, shelfOfCall, showSkill, skillShape } from "./routes.ts";
import { findSkill, getSkill } from "./store.ts";
import { recordTrial } from "./trials.ts";

/** After this long the caller gets the turn's id, and the turn goes on. */
const WAIT_MS = 10 * 60_000;

/** These come before the other routes, where `candidates` would be read as a name. */
export const skillUseEndpoints: Endpoint[] = [
  endpoint({
    method: "get",
    path: "/skills/candidates",
    summary: "List the notes that are ripe to become skills, of one audience or of all",
    query: place.extend(paging),
    reply: listOf(noteShape),
    async handle(call) {
      const { core, by, query } = call;
      const shelf = shelfOfCall(call);
      const where = and(
        candidatesOf(shelf, query.audience),
        query.cursor ? afterCursor(query.cursor) : undefined,
      );
      const notes = await selectNotes(core.db, where, core.now(), query.limit + 1);
      await recordAudit(core.db, by, "memory.list", shelf.audience || shelf.agent);
      return pageOf(notes, query.limit, cursorOf, showNote);
    },
  }),
  endpoint({
    method: "post",
    path: "/skills/crystallize",
    summary: "Turn one ripe note into a skill, or the oldest twenty",
    query: place,
    body: z.strictObject({ memory_id: z.guid().optional(), ...place.shape }),
    reply: listOf(skillShape).extend({
      skipped: z.array(z.object({ memory_id: z.string(), reason: z.string() })),
    }),
    async handle({ core, tenant, by, query, body, signal }) {
      const note = body.memory_id
        ? await getNote(core.db, tenant.name, body.memory_id, core.now())
        : undefined;
      const given = { agent: note?.agent, ...query, ...body };
      const shelf = shelfOfCall({ tenant, query: given });
      const where = and(candidatesOf(shelf, given.audience), note && eq(memories.id, note.id));
      const { made, skipped } = await crystallise(
        { core, tenant, by, signal, agent: agentOf(tenant, shelf.agent) },
        where,
      );
      if (note && made.length + skipped.length === 0)
        throw new Refusal(409, "conflict", "That memory is not among the candidates.");
      return {
        items: made.map(showSkill),
        next: null,
        skipped: skipped.map(({ memoryId, reason }) => ({ memory_id: memoryId, reason })),
      };
    },
  }),
  endpoint({
    method: "post",
    path: "/skills/{name}/trial",
    summary: "Record one trial of the version in use",
    params: byName,
    query: place,
    body: z.object({ success: z.boolean() }),
    reply: skillShape,
    handle: (call) =>
      recordTrial(call.core.db, keyOfCall(call), call.body.success, sourceOfCall(call), (tx, { id }) =>
        recordAudit(tx, call.by, "skill.trial", id),
      ).then(showSkill),
  }),
  endpoint({
    method: "post",
    path: "/skills/{name}/execute",
    summary: "Fill a skill's template and run it in a fresh conversation; a retired skill is 409",
    params: byName,
    query: place,
    body: z.strictObject({
      params: z.record(z.string(), z.unknown()).default({}),
      context: z.unknown().optional(),
    }),
    reply: z.object({
      status: z.string(),
      output: z.string(),
      skill: skillShape,
      turn_id: z.string().nullable(),
    }),
    async handle(call) {
      const { core, tenant, by, body, signal } = call;
      const skill = await getSkill(core.db, keyOfCall(call));
      const given = body.context ?? undefined;
      const context = given === undefined || typeof given === "string" ? given : JSON.stringify(given);
      const runner = { tenant, agent: agentOf(tenant, skill.agent) };
      const message = await execute(core, runner, skill, body.params as JsonObject, context);
      await recordAudit(core.db, by, "skill.execute", skill.id);
      const answer = await awaitAnswer(core, message, WAIT_MS, signal);
      return {
        status: answer?.status ?? "cancelled",
        output: answer?.reply ?? "",
        skill: showSkill((await findSkill(core.db, skill)) ?? skill),
        turn_id: answer?.turnId ?? null,
      };
    },
  }),
];
