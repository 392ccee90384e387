// Runs a skill as a turn of its own. Each run is also an audience of its own, so no run sees another.

import { randomUUID } from "node:crypto";
import { sql } from "drizzle-orm";
import {
  type Addition,
  type Asked,
  type JsonObject,
  Refusal,
  type Tenant,
  type Turn,
} from "../../sdk/index.ts";
import { rows, uuidArray } from "../../sdk/tables.ts";
import { element, isBlank } from "../../sdk/text.ts";
import {
  hiddenNotes,
  markRecalled,
  type NoteSummary,
  notesElement,
  SUMMARY,
  sourceOfNote,
} from "../memory/index.ts";
import type { Skill } from "./store.ts";
import { fillTemplate } from "./template.ts";
import { beginTrial } from "./trials.ts";

const MAX_NOTES = 50;

/** It is stored in the message's `extra.skill`. It holds no note's text, so that erasing a note need not look here. */
type Execution = { versionId: string; memoryIds: string[]; context?: string };

export function executionOf({ conversation, messages }: Turn): Execution | undefined {
  return conversation.channel === "api" ? (messages[0]?.extra.skill as Execution | undefined) : undefined;
}

/** Queues the turn. `context` takes the place of the linked notes. */
export async function execute(
  tenant: Tenant,
  skill: Skill,
  params: JsonObject,
  context: string | undefined,
  keyName: string,
): Promise<Asked> {
  if (skill.status === "retired")
    throw new Refusal(409, "retired", `${skill.name} is retired. Give it a new version, or roll it back.`);
  const text = fillTemplate(skill.current.body, params);
  // A shared skill may be linked to notes of the chat that it came from.
  const hidden = await hiddenNotes(tenant, skill.memoryIds);
  const memoryIds = context === undefined ? skill.memoryIds.filter((id) => !hidden.includes(id)) : [];
  const execution: Execution = { versionId: skill.current.id, memoryIds, context };
  const extra = { skill: execution, caller: { key: keyName } };
  return tenant.conversations.query({
    agent: skill.agent,
    user: `skill-${randomUUID()}`,
    session: skill.name,
    text,
    extra,
  });
}

/** Returns the `context` that the caller gave. It is stored with the message, so erasing a note leaves it. */
export function executionContext(turn: Turn): string | undefined {
  const context = executionOf(turn)?.context ?? "";
  return isBlank(context) ? undefined : element("context", {}, context);
}

export async function executionNotes(turn: Turn, { versionId, memoryIds }: Execution): Promise<Addition> {
  const notes = await rows<NoteSummary>(
    turn.tenant.db,
    sql`select ${SUMMARY} from talaria.memories where tenant = ${turn.tenant.name} and id = any (${uuidArray(memoryIds)}) and not removed
      order by touched_at desc, id limit ${MAX_NOTES}`,
  );
  return {
    content: notes.length
      ? [
          {
            type: "text",
            text: notesElement(turn, { kind: "linked" }, notes),
            sources: notes.map(sourceOfNote),
          },
        ]
      : [],
    async commit(tx) {
      await beginTrial(tx.db, turn, versionId);
      await markRecalled(tx, turn.id, notes);
    },
  };
}
