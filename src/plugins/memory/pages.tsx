import { and, desc, eq, getTableColumns, sql } from "drizzle-orm";
import { type Context, Hono } from "hono";
import { z } from "zod";
import { Page } from "../../console/layout.tsx";
import { paged } from "../../console/paging.tsx";
import {
  Action,
  Badge,
  Card,
  Facts,
  Form,
  Headline,
  type Html,
  Search,
  shortKey,
  Table,
  When,
} from "../../console/parts.tsx";
import { type ConsoleEnv, idIn, type Pages } from "../../console/visit.ts";
import type { Db } from "../../db/database.ts";
import { agentOf } from "../../http/api/endpoint.ts";
import { contains } from "../../kernel/conversations/transcripts.ts";
import { recordAudit } from "../../kernel/tenants/audit.ts";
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

function SenderStatus({ note }: { note: Note }): Html {
  const label = note.removed ? "removed" : note.archived ? "archived" : note.tier === "core" && "core";
  return label ? <Badge label={label} /> : <span>{note.strength.toFixed(2)}</span>;
}

/** Runs one audited change to the note that the path names. */
async function change(
  c: Context<ConsoleEnv>,
  action: string,
  apply: (tx: Db, note: Memory, source: Source) => Promise<unknown>,
): Promise<string> {
  const { core, tenant, by, base } = c.var.visit;
  const id = idIn(c, "memory");
  await core.db.transaction(async (tx) => {
    const note = await getNote(tx, tenant.name, id, core.now());
    await apply(tx, note, { author: by.actor, now: core.now() });
    await recordAudit(tx, by, action, id);
  });
  return `${base}/memory/${id}`;
}

export const memoryPages: Pages = new Hono<ConsoleEnv>()
  .get("/memory", async (c) => {
    const { visit } = c.var;
    const text = visit.query.q?.trim();
    const { found: notes, pager } = await paged(visit, ({ limit, offset }) =>
      visit.core.db
        .select({ ...getTableColumns(memories), strength: strengthAt(visit.core.now()) })
        .from(memories)
        .where(and(eq(memories.tenant, visit.tenant.name), contains(sql`content || ' ' || owner`, text)))
        .orderBy(desc(memories.touchedAt), memories.id)
        .limit(limit)
        .offset(offset),
    );
    await recordAudit(visit.core.db, visit.by, "memory.list", "all");
    return c.html(
      <Page
        visit={visit}
        section="Memory"
        lead="What the agents remember, and for whom"
        actions={<Search value={text} placeholder="Words, person or session key" />}
      >
        <Card>
          <Table
            head={["Note", "Belongs to", "Strength", "Last used"]}
            empty={text ? "Nothing matches." : "Nothing yet. Ask the bot to remember something."}
            rows={notes.map((note) => [
              <Headline href={`${visit.base}/memory/${note.id}`} title={cut(note.content, 140)} />,
              scopeOf(note),
              <SenderStatus note={note} />,
              <When visit={visit} at={note.touchedAt} />,
            ])}
          />
          {pager}
        </Card>
      </Page>,
    );
  })
  .get("/memory/:id", async (c) => {
    const { visit } = c.var;
    const note = await getNote(visit.core.db, visit.tenant.name, idIn(c, "memory"), visit.core.now());
    await recordAudit(visit.core.db, visit.by, "memory.read", note.id);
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
    return c.html(
      <Page visit={visit} section="Memory" title="Note" lead={scopeOf(note)} actions={actions}>
        <Card>
          <Facts
            facts={{
              Agent: note.agent,
              Strength: <SenderStatus note={note} />,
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
            rows={(await noteHistory(visit.core.db, note)).map(({ version, content, author, createdAt }) => [
              version,
              <span class="text">{content}</span>,
              author ?? "several people",
              <When visit={visit} at={createdAt} />,
              version === note.version ? (
                <Badge label="current" />
              ) : (
                <Action visit={visit} to={`${path}/restore/${version}`} label="Restore" />
              ),
            ])}
          />
        </Card>
      </Page>,
    );
  })
  .post("/memory/:id", async (c) => {
    const given = expectShape(edit, c.var.form);
    return c.redirect(
      await change(c, "memory.edit", (tx, note, source) =>
        editNote(tx, agentOf(c.var.visit.tenant, note.agent), note, given, source),
      ),
      303,
    );
  })
  .post("/memory/:id/restore/:version", async (c) => {
    const version = Number(c.req.param("version"));
    return c.redirect(
      await change(c, "memory.restore", (tx, note, source) =>
        restoreNote(tx, agentOf(c.var.visit.tenant, note.agent), note, version, source),
      ),
      303,
    );
  })
  .post("/memory/:id/erase", async (c) => {
    await change(c, "memory.erase", (tx, note) => eraseNotes(tx, note.tenant, [note.id]));
    return c.redirect(`${c.var.visit.base}/memory`, 303);
  });
