import type { Step } from "../../agent/steps.ts";
import { contentOf, viewOf } from "../../agent/view.ts";
import { type Db, json, rows } from "../../db/database.ts";
import { sql } from "../../db/sql.ts";
import { textOf } from "../../models/model.ts";
import type { Conversation } from "../types.ts";
import type { StoredStep } from "./journal.ts";
import { holdsCurrent, lockHeld } from "./lease.ts";

/** A step is worth a second form if a trim takes this many characters from it. */
const WORTH_TRIMMING = 4000;

/** Stores the short form of each step that a trim has made much smaller, so that later turns load only that. */
export async function saveTrimmed(db: Db, conversation: Conversation, stored: StoredStep[]): Promise<void> {
  if (!stored.some(({ body }) => body.kind === "trim")) return;
  const size = (step: Step): number =>
    contentOf(step).reduce(
      (sum, block) => sum + (block.type === "media" ? block.data.length : textOf([block]).length),
      0,
    );
  const shown = viewOf(stored.map(({ body }) => body)).steps;
  const smaller = stored.slice(stored.length - shown.length).flatMap(({ id, body }, index) => {
    const trimmed = shown[index] ?? body;
    return size(body) - size(trimmed) > WORTH_TRIMMING ? { id, trimmed } : [];
  });
  if (smaller.length === 0) return;
  await rows(
    db,
    sql`with held as (${lockHeld(conversation, holdsCurrent)})
      update talaria.steps s set trimmed = t.trimmed from held, json_to_recordset(${json(smaller)}) as t(id bigint, trimmed json)
      where s.id = t.id`,
  );
}
