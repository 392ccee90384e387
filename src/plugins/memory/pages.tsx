// The console's list of notes, and its form for a new one.

import { and, desc, eq, getTableColumns, sql } from "drizzle-orm";
import { type Page, type View, type Visit, z } from "../../sdk/index.ts";
import { snippet } from "../../sdk/search.ts";
import { Card, chatDetail, formFor, Headline, paged, parseForm, Search, Table, When } from "../../sdk/ui.ts";
import { locationOf } from "./api-fields.ts";
import { memoryKey } from "./key.ts";
import { NoteFields, type NoteOwner, Strength, scopeLabel, showNotePage } from "./note-page.tsx";
import { checkText, NOTE_PATH, noteFields } from "./operations.ts";
import type { NoteLocation } from "./scope.ts";
import { notesInSight } from "./sight.ts";
import { addNote } from "./store.ts";
import { strengthAt } from "./strength.ts";
import { memories, WRITTEN_MS } from "./tables.ts";
import { t } from "./words.ts";

type Offered = NoteOwner & { detail: string };

/** A location as one option of a list: the target, the agent and the owner. */
const place = z
  .string()
  .trim()
  .regex(/^(memory \S+|(audience|user) \S+ .)/)
  .transform((option) => {
    const [target, agent = "", ...owner] = option.split(" ");
    const field = target === "memory" ? "session_key" : (target as "audience" | "user");
    return { target: target as NoteLocation["target"], agent, [field]: owner.join(" ") || undefined };
  });

export const memoryPages: Page[] = [
  {
    path: "/memory",
    role: "editor",
    nav: { name: t.inEveryLocale("title"), icon: "M6 3h12v18l-6-4-6 4z" },
    get: list,
  },
  { path: "/memory/new", role: "editor", get: newNote, post: add },
  { path: "/memory/new/places", role: "editor", get: places },
  { path: NOTE_PATH, role: "editor", get: showNotePage },
];

async function list(visit: Visit): Promise<View> {
  const { tenant, locale, base } = visit;
  const match = await tenant.search.filter(visit.query.q, {
    text: sql`content`,
    terms: sql`terms`,
    key: sql`owner`,
  });
  const { found: notes, pager } = await paged(visit, ({ limit, offset }) =>
    tenant.db
      .select({ ...getTableColumns(memories), strength: strengthAt(tenant.now()), writtenMs: WRITTEN_MS })
      .from(memories)
      .where(and(eq(memories.tenant, tenant.name), notesInSight(tenant), match?.where))
      .orderBy(...(match ? [desc(match.score)] : []), desc(memories.touchedAt), memories.id)
      .limit(limit)
      .offset(offset),
  );
  const nameOf = await tenant.people.names(notes.map(({ owner }) => owner));
  await tenant.audit(visit.caller, "memory.list", "all");
  return {
    lead: t(locale, "lead"),
    actions: (
      <>
        <Search visit={visit} placeholder={t(locale, "search")} />
        <a class="button primary" href={`${base}/memory/new`}>
          {t(locale, "add")}
        </a>
      </>
    ),
    body: (
      <Card>
        <Table
          head={(["note", "belongsTo", "strength", "lastUsed"] as const).map((key) => t(locale, key))}
          empty={t(locale, match ? "noMatch" : "none")}
          rows={notes.map((note) => [
            <Headline href={`${base}/memory/${note.id}`} title={snippet(note.content, match?.words)} />,
            scopeLabel(locale, note, nameOf),
            <Strength locale={locale} note={note} />,
            <When visit={visit} at={note.touchedAt} />,
          ])}
        />
        {pager}
      </Card>
    ),
  };
}

/** Answers the picker with each agent's global notes, and the locations of the chats and people that match. */
async function places({ tenant, locale, query: { q = "", ids } }: Visit): Promise<Response> {
  const byThread = new Map([...tenant.agents].map(([id, agent]) => [id, memoryKey.of(agent).thread_scoped]));
  const chats = ids
    ? []
    : (await tenant.conversations.chats({ q })).filter(({ agent }) => byThread.has(agent));
  const people = ids || tenant.sight.limited ? [] : await tenant.people.find({ q, kinds: ["person"] });
  const at = (target: NoteOwner["target"], agent: string, owner: string, detail: string = ""): Offered => ({
    target,
    agent,
    owner,
    detail,
  });
  const given = place.safeParse(ids).data && ids?.trim().split(" ");
  const offered = given
    ? [
        at(
          given[0] as NoteOwner["target"],
          given[1] ?? "",
          given.slice(2).join(" "),
          given.at(-1)?.split(":").at(-1),
        ),
      ]
    : [
        // An agent whose notes are by thread reads no global ones.
        ...[...byThread].flatMap(([agent, scoped]) => (scoped || ids ? [] : at("memory", agent, ""))),
        ...chats.map((chat) => at("audience", chat.agent, chat.audience, chatDetail(locale, chat))),
        ...chats.flatMap((chat) =>
          byThread.get(chat.agent) ? at("memory", chat.agent, chat.sessionKey, chatDetail(locale, chat)) : [],
        ),
        ...people.flatMap(({ id, detail }) =>
          [...byThread.keys()].map((agent) =>
            at("user", agent, id, [detail, id].filter(Boolean).join(" · ")),
          ),
        ),
      ];
  // An editor may not learn the name of a private chat by asking for its key.
  const nameOf = await tenant.people.names(
    given && tenant.sight.limited ? [] : offered.map(({ owner }) => owner),
  );
  const named = (key: string): string => people.find(({ id }) => id === key)?.name ?? nameOf(key);
  const entries = offered.map((one) => ({
    id: `${one.target} ${one.agent} ${one.owner}`.trim(),
    name: scopeLabel(locale, one, named),
    detail: one.owner && [one.detail, tenant.agents.size > 1 && one.agent].filter(Boolean).join(" · "),
  }));
  const matching = entries.filter(
    ({ name, detail }) => detail || name.toLowerCase().includes(q.toLowerCase()),
  );
  return Response.json([...new Map(matching.map((entry) => [entry.id, entry])).values()]);
}

function newNote(visit: Visit): View {
  const { locale } = visit;
  const form = formFor(visit, "/memory/new");
  return {
    title: t(locale, "add"),
    lead: t(locale, "add.lead"),
    body: (
      <Card>
        <form.Form>
          <form.Picker
            name="place"
            label={t(locale, "belongsTo")}
            hint={t(locale, "add.hint")}
            source="/memory/new/places"
            one
            required
          />
          <NoteFields locale={locale} form={form} />
        </form.Form>
      </Card>
    ),
  };
}

async function add(visit: Visit): Promise<{ to: string; notice: string }> {
  const { tenant, caller, locale } = visit;
  const { place: chosen, ...given } = parseForm(visit, noteFields.extend({ place }));
  const location = locationOf(tenant, chosen);
  checkText(visit, location, given.content);
  return tenant.transaction(async (tx) => {
    const { note, added } = await addNote(tx, location, given, { author: caller });
    await tx.audit(caller, "memory.add", note.id);
    return { to: `/memory/${note.id}`, notice: t(locale, added ? "added" : "known") };
  });
}
