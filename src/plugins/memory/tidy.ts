// The daily pass that retires repeated and outdated notes. A model only picks which note gives way to which, within
// one location and audience. It writes no text, so every note keeps the sources by which it is erased.

import { and, eq, type SQL, sql } from "drizzle-orm";
import pLimit from "p-limit";
import {
  type Agent,
  BudgetSpent,
  defineTool,
  type Job,
  mayRunUnattended,
  runLoop,
  type Tenant,
  z,
} from "../../sdk/index.ts";
import { json, rows } from "../../sdk/tables.ts";
import { DAY_MS, element, sum } from "../../sdk/text.ts";
import { memoryKey } from "./key.ts";
import { prompt } from "./prompts.ts";
import { lineOf } from "./render.ts";
import type { NoteLocation } from "./scope.ts";
import { atLocation, editNote, type Note, noteHistory, selectNotes } from "./store.ts";
import { memories, WRITTEN_MS } from "./tables.ts";

/** The bounds of one day: for each agent, for each location's list, and for the work on that list. */
const MAX_LOCATIONS = 100;
const MAX_READ = 2000;
const LIST_CHARS = 30_000;
const MAX_REPLIES = 4;
const MAX_CHANGES = 50;
const TENANTS_AT_ONCE = 4;
/** A note's number and date take about this many characters. */
const LINE_CHARS = 30;

const AUTHOR = "talaria";

const input = z.object({
  note: z.int().describe("The number of the note that goes."),
  by: z.int().describe("The number of the note that stays."),
  reason: z.enum(["outdated", "repeat"]).describe("Why it goes."),
});

export const tidyingJob: Job = {
  name: "tidying",
  everyMs: DAY_MS,
  exclusive: true,
  run: ({ tenants, signal }) =>
    pLimit(TENANTS_AT_ONCE).map(tenants, (tenant) =>
      tenant.background("tidying", () => tidyTenant(tenant, signal)),
    ),
};

async function tidyTenant(tenant: Tenant, signal: AbortSignal): Promise<void> {
  for (const agent of tenant.agents.values()) {
    if (!memoryKey.of(agent).tidy || !mayRunUnattended(tenant, agent, "memory")) continue;
    const changed = await rows<NoteLocation>(
      tenant.db,
      sql`select tenant, agent, target, owner, audience from talaria.memories
        where tenant = ${tenant.name} and agent = ${agent.id} and not removed group by 1, 2, 3, 4, 5
        having count(*) > 1 and not bool_and(tidied) order by max(${WRITTEN_MS}) desc limit ${MAX_LOCATIONS}::int`,
    );
    for (const location of changed) {
      try {
        await tidy(tenant, agent, location, signal);
      } catch (error) {
        if (signal.aborted || error instanceof BudgetSpent) return;
        tenant.log.warn(
          { agent: agent.id, error },
          "some notes were not tidied; they are tried again tomorrow",
        );
      }
    }
  }
}

/** Picks the notes to compare, oldest first: the newest of those not yet tidied, and the others that are most like them. */
function listFrom(notes: Note[], room: number): Note[] {
  const newestFirst = notes.toSorted((a, b) => b.writtenMs - a.writtenMs);
  let left = room;
  const fitting = (among: Note[], reserved: number): Note[] =>
    among.filter(({ content }) => {
      const fits = left - content.length - LINE_CHARS >= reserved;
      if (fits) left -= content.length + LINE_CHARS;
      return fits;
    });
  const fresh = new Set(
    fitting(
      newestFirst.filter(({ tidied }) => !tidied),
      room / 2,
    ),
  );
  const holders = new Map<string, number>();
  for (const term of notes.flatMap(({ terms }) => terms)) holders.set(term, (holders.get(term) ?? 0) + 1);
  const wanted = new Set([...fresh].flatMap(({ terms }) => terms));
  const others = newestFirst
    .filter((note) => !fresh.has(note))
    .map((note) => ({
      note,
      likeness: sum(note.terms.map((term) => (wanted.has(term) ? 1 / (holders.get(term) ?? 1) : 0))),
    }))
    .sort((a, b) => b.likeness - a.likeness);
  const taken = new Set([
    ...fresh,
    ...fitting(
      others.map(({ note }) => note),
      0,
    ),
  ]);
  // One that only fills the list has not been compared with those left off it.
  const whole = taken.size === notes.length;
  return notes
    .filter((note) => taken.has(note))
    .map((note) => ({ ...note, tidied: note.tidied || whole || fresh.has(note) }))
    .sort((a, b) => a.writtenMs - b.writtenMs);
}

function liveAt(location: NoteLocation): SQL {
  return sql`${atLocation(location)} and audience is not distinct from ${location.audience}::text and not removed`;
}

async function tidy(
  tenant: Tenant,
  agent: Agent,
  location: NoteLocation,
  signal: AbortSignal,
): Promise<void> {
  const newest = sql`select id from talaria.memories where ${liveAt(location)} order by tidied, ${WRITTEN_MS} desc limit ${MAX_READ}::int`;
  const notes = listFrom(
    await selectNotes(tenant, sql`id in (${newest})`),
    Math.min(LIST_CHARS, agent.contextTokens),
  );
  if (notes.length < 2) return;
  const gone = new Set<Note>();
  const tool = defineTool({
    name: "supersede",
    description: prompt("tools/supersede"),
    input,
    repeatable: true,
    run: (given) => async (tx) => {
      const [note, by] = [notes[given.note - 1], notes[given.by - 1]];
      if (!note || !by || note === by || gone.has(note) || gone.has(by))
        throw new Error(prompt("tidy/unknown"));
      if (gone.size === MAX_CHANGES) throw new Error(prompt("tidy/enough"));
      await supersede(tx, note, by, given.reason);
      gone.add(note);
      return prompt("removed");
    },
  });
  const lines = notes.map(
    (note, index) =>
      `${index + 1}.${note.tier === "core" ? " [core]" : ""}${lineOf({ tenant }, note).slice(1)}`,
  );
  await runLoop({
    ...{ tenant, signal, tools: [tool], maxReplies: MAX_REPLIES },
    model: tenant.model("tidy", agent.id),
    system: prompt("tidy"),
    steps: [{ kind: "user", content: [{ type: "text", text: element("notes", {}, lines.join("\n")) }] }],
  });
  if (gone.size === MAX_CHANGES) return;
  // A note that was written again meanwhile is compared again tomorrow.
  const seen = notes.filter(({ tidied }) => tidied).map(({ id, writtenMs }) => ({ id, writtenMs }));
  await rows(
    tenant.db,
    sql`update talaria.memories set tidied = true where id in (
      select m.id from talaria.memories m join json_to_recordset(${json(seen)}) as seen(id uuid, "writtenMs" float8) using (id)
      where not tidied and ${WRITTEN_MS} <= seen."writtenMs" for no key update of m skip locked)`,
  );
}

/** Throws if either note has changed since it was listed. */
async function supersede(
  tx: Tenant,
  note: Note,
  by: Note,
  reason: z.infer<typeof input>["reason"],
): Promise<void> {
  if (note.tier === "core") throw new Error(prompt("tidy/core"));
  const said = reason === "repeat" ? Math.max(note.writtenMs, by.writtenMs) : by.writtenMs;
  if (said < note.writtenMs || said <= (note.restoredAt?.getTime() ?? 0))
    throw new Error(prompt("tidy/not-later"));
  // Retention drops old versions, so this one must name everyone whose words the note holds.
  const people = (await noteHistory(tx.db, note)).flatMap(({ author, people }) => [
    ...people,
    ...(author ? [author] : []),
  ]);
  const edit = {
    version: note.version,
    archived: true,
    removed: true,
    supersededBy: by.id,
    supersededAs: reason,
  } as const;
  const gone = await editNote(tx, note, edit, { author: AUTHOR, people: [...new Set(people)] });
  const unchanged = and(eq(memories.id, by.id), eq(memories.version, by.version));
  const [stays] = await tx.db.select().from(memories).where(unchanged).for("update");
  if (!stays || (reason === "outdated" && gone.writtenMs > said)) throw new Error(prompt("tidy/unknown"));
  await tx.db.update(memories).set({ supersededBy: by.id }).where(eq(memories.supersededBy, note.id));
  if (by.tier === "core") return;
  // The note that stays is as fresh as the one that it stands for.
  by.writtenMs = Math.max(by.writtenMs, said);
  await tx.db
    .update(memories)
    .set({
      writtenAt: new Date(Math.max(by.writtenMs, stays.writtenAt?.getTime() ?? 0)),
      touchedAt: new Date(Math.max(stays.touchedAt.getTime(), note.touchedAt.getTime())),
      archived: stays.archived && note.archived,
    })
    .where(unchanged);
}
