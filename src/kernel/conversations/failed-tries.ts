// A turn that retries its model would look merely slow. So each failed try is noted on it, for the console to show.

import { and, eq, isNull } from "drizzle-orm";
import { providerWords } from "../../models/faults.ts";
import { isTransient, ModelError, type Reply } from "../../models/model.ts";
import { clean } from "../../text/clean.ts";
import type { Tenant } from "../types.ts";
import { turns } from "./tables.ts";

/** Returns what each try is passed through. A try that succeeds takes the note away, and otherwise writes nothing. */
export function failedTries(
  { db, services }: Tenant,
  turnId: string | undefined,
  stored?: () => Promise<void>,
): (attempt: Promise<Reply>) => Promise<Reply> {
  if (!turnId) return (attempt) => attempt;
  let noted: Promise<void> | undefined;
  const note = (error: string | null, earlier: typeof noted): Promise<void> =>
    services.tasks.run("noting a failed try", async () => {
      await earlier;
      // The turn itself deals with a failure to store it.
      await stored?.().catch(() => undefined);
      await db
        .update(turns)
        .set({ error })
        .where(and(eq(turns.id, turnId), eq(turns.status, "running"), isNull(turns.outageSince)));
    });
  return (attempt) =>
    attempt.then(
      (reply) => {
        if (noted) void note(null, noted);
        noted = undefined;
        return reply;
      },
      (error: unknown) => {
        if (error instanceof ModelError && isTransient(error))
          noted = note(clean(providerWords(error)), noted);
        throw error;
      },
    );
}
