import { and, desc, eq, getTableColumns, sql } from "drizzle-orm";
import { z } from "zod";
import { paged } from "../../console/paging.tsx";
import {
  Action,
  Badge,
  Card,
  Facts,
  Form,
  Headline,
  type Html,
  idIn,
  Search,
  shortKey,
  Table,
  When,
} from "../../console/parts.tsx";
import { agentOf } from "../../http/api/fields.ts";
import { contains, recordAudit } from "../../kernel/index.ts";
import type { Page, Visit } from "../../sdk/http.ts";
import type { Tenant } from "../../sdk/plugin.ts";
import { cut } from "../../text/clean.ts";
import { expectShape } from "../../text/shape.ts";
import { eraseNotes } from "./erase.ts";
import type { Source } from "./scope.ts";
import { editNote, getNote, type Note, noteHistory, restoreNote } from "./store.ts";
import { strengthAt } from "./strength.ts";
import { type Memory, memories } from "./tables.ts";

const edit = z.object({
  version: z.coerce.number().int(),
  content: z.string(),
  tier: z.enum(["normal", "core"]),
});

function scopeOf({ target, owner }: Memory): string {
  if (target === "user") return `profile of ${owner}`;
  return owner ? `${target === "audience" ? "house rules of " : ""}${shortKey(owner)}` : "global";
}

function Strength({ note }: { note: Note }): Html {
  const label = note.removed ? "removed" : note.archived ? "archived" : note.tier === "core" && "core";
  return label ? <Badge label={label} /> : <span>{note.strength.toFixed(2)}</span>;
}

/** Runs one audited change to the note that the path names. */
async function change(
  visit: Visit,
  action: string,
  apply: (tx: Tenant, note: Memory, source: Source) => Promise<unknown>,
): Promise<string> {
  const { tenant, caller } = visit;
  const id = idIn(visit, "memory");
  await tenant.transaction(async (tx) => {
    const note = await getNote(tx.db, tenant.name, id, tenant.now());
    await apply(tx, note, { author: caller, now: tenant.now() });
    await recordAudit(tx, caller, action, id);
  });
  return `/memory/${id}`;
}

export const memoryPages: Page[] = [
  {
    path: "/memory",
    nav: { name: "Memory", icon: "M6 3h12v18l-6-4-6 4z" },
    async get(visit) {
      const text = visit.query.q?.trim();
      const { found: notes, pager } = await paged(visit, ({ limit, offset }) =>
        visit.tenant.db
          .select({ ...getTableColumns(memories), strength: strengthAt(visit.tenant.now()) })
          .from(memories)
          .where(and(eq(memories.tenant, visit.tenant.name), contains(sql`content || ' ' || owner`, text)))
          .orderBy(desc(memories.touchedAt), memories.id)
          .limit(limit)
          .offset(offset),
      );
      await recordAudit(visit.tenant, visit.caller, "memory.list", "all");
      return {
        lead: "What the agents remember, and for whom",
        actions: <Search value={text} placeholder="Words, person or session key" />,
        body: (
          <Card>
            <Table
              head={["Note", "Belongs to", "Strength", "Last used"]}
              empty={text ? "Nothing matches." : "Nothing yet. Ask the bot to remember something."}
              rows={notes.map((note) => [
                <Headline href={`${visit.base}/memory/${note.id}`} title={cut(note.content, 140)} />,
                scopeOf(note),
                <Strength note={note} />,
                <When visit={visit} at={note.touchedAt} />,
              ])}
            />
            {pager}
          </Card>
        ),
      };
    },
  },
  {
    path: "/memory/:id",
    async get(visit) {
      const note = await getNote(
        visit.tenant.db,
        visit.tenant.name,
        idIn(visit, "memory"),
        visit.tenant.now(),
      );
      await recordAudit(visit.tenant, visit.caller, "memory.read", note.id);
      const path = `/memory/${note.id}`;
      const actions = (
        <>
          {note.archived && (
            <Action
              visit={visit}
              to={`${path}/restore/${note.version}`}
              label={note.removed ? "Bring back" : "Take out of the archive"}
            />
          )}
          <Action
            visit={visit}
            to={`${path}/erase`}
            label="Erase"
            confirm="Erase this note and all its versions?"
          />
        </>
      );
      return {
        title: "Note",
        lead: scopeOf(note),
        actions: actions,
        body: (
          <>
            <Card>
              <Facts
                facts={{
                  Agent: note.agent,
                  Strength: <Strength note={note} />,
                  Quality: note.quality,
                  Recalled: note.recallCount,
                  Version: note.version,
                }}
              />
              <Form visit={visit} to={path} id="editor">
                <input type="hidden" name="version" value={note.version} />
                <textarea name="content" rows={5} aria-label="Content" required>
                  {note.content}
                </textarea>
                <select name="tier" aria-label="Tier">
                  <option value="normal">Fades if unused</option>
                  <option value="core" selected={note.tier === "core"}>
                    Core: never fades
                  </option>
                </select>
                <button type="submit" class="primary">
                  Save
                </button>
              </Form>
            </Card>
            <Card title="History">
              <Table
                head={["Version", "Text", "By", "Written", ""]}
                empty="No versions are kept."
                rows={(await noteHistory(visit.tenant.db, note)).map(
                  ({ version, content, author, createdAt }) => [
                    version,
                    <span class="text">{content}</span>,
                    author ?? "several people",
                    <When visit={visit} at={createdAt} />,
                    version === note.version ? (
                      <Badge label="current" />
                    ) : (
                      <Action visit={visit} to={`${path}/restore/${version}`} label="Restore" />
                    ),
                  ],
                )}
              />
            </Card>
          </>
        ),
      };
    },
    post: (visit) =>
      change(visit, "memory.edit", (tx, note, source) =>
        editNote(tx.db, agentOf(tx, note.agent), note, expectShape(edit, visit.form), source),
      ),
  },
  {
    path: "/memory/:id/restore/:version",
    post: (visit) =>
      change(visit, "memory.restore", (tx, note, source) =>
        restoreNote(tx.db, agentOf(tx, note.agent), note, Number(visit.params.version), source),
      ),
  },
  {
    path: "/memory/:id/erase",
    post: (visit) =>
      change(visit, "memory.erase", (tx, note) => eraseNotes(tx, [note.id])).then(() => "/memory"),
  },
];
