// The console's page of one note: its editor and its history.

import type { Locale, View, Visit } from "../../sdk/index.ts";
import { cut } from "../../sdk/text.ts";
import {
  Action,
  Badge,
  Card,
  Facts,
  type FormParts,
  formFor,
  type Html,
  idIn,
  Table,
  When,
} from "../../sdk/ui.ts";
import { type NoteLocation, sourceOfNote } from "./scope.ts";
import { getNoteInSight } from "./sight.ts";
import { type Note, noteHistory } from "./store.ts";
import { t } from "./words.ts";

export type NoteOwner = Pick<NoteLocation, "target" | "agent" | "owner">;

export function scopeLabel(
  locale: Locale,
  { target, agent, owner }: NoteOwner,
  nameOf: (key: string) => string,
): string {
  return owner ? t(locale, `scope.${target}`, { name: nameOf(owner) }) : t(locale, "scope.global", { agent });
}

export function Strength({ locale, note }: { locale: Locale; note: Note }): Html {
  if (note.supersededAs)
    return <Badge label="archived" text={t(locale, `superseded.${note.supersededAs}`)} />;
  const label = note.removed ? "removed" : note.archived ? "archived" : note.tier === "core" && "core";
  return label ? (
    <Badge label={label} text={t(locale, label)} />
  ) : (
    <span class="name">{note.strength.toFixed(2)}</span>
  );
}

export function NoteFields({
  locale,
  form: { TextArea, Select },
  note,
}: {
  locale: Locale;
  form: FormParts;
  note?: Note;
}): Html {
  const tiers = (["normal", "core"] as const).map((tier) => [tier, t(locale, `tier.${tier}`)] as const);
  return (
    <>
      <TextArea name="content" label={t(locale, "content")} rows={5} value={note?.content} required />
      <Select name="tier" label={t(locale, "tier")} value={note?.tier} options={tiers} />
      <button type="submit" class="primary">
        {t(locale, "save")}
      </button>
    </>
  );
}

export async function showNotePage(visit: Visit): Promise<View> {
  const { tenant, locale } = visit;
  const note = await getNoteInSight(tenant, idIn(visit, "memory"));
  const successor = note.supersededBy ? await getNoteInSight(tenant, note.supersededBy) : undefined;
  const history = await noteHistory(tenant.db, note);
  const nameOf = await tenant.people.names([note.owner, ...history.map(({ author }) => author)]);
  await tenant.audit(visit.caller, "memory.read", note.id);
  const path = `/memory/${note.id}`;
  const form = formFor(visit, path);
  const action = { visit, seen: note.version };
  return {
    title: t(locale, "note"),
    lead: scopeLabel(locale, note, nameOf),
    actions: (
      <>
        {note.archived && (
          <Action
            {...action}
            to={`${path}/restore/${note.version}`}
            label={t(locale, note.removed ? "bringBack" : "unarchive")}
          />
        )}
        <Action
          {...action}
          to={`${path}/erase`}
          label={t(locale, "erase")}
          confirm={t(locale, "erase.confirm") + (await tenant.erasureWarning([sourceOfNote(note)], locale))}
        />
      </>
    ),
    body: (
      <>
        <Card>
          <Facts
            facts={{
              [t(locale, "agent")]: note.agent,
              [t(locale, "strength")]: <Strength locale={locale} note={note} />,
              [t(locale, "quality")]: note.quality,
              [t(locale, "recalled")]: note.recallCount,
              [t(locale, "version")]: note.version,
              ...(successor && {
                [t(locale, "supersededBy")]: (
                  <a href={`${visit.base}/memory/${successor.id}`}>{cut(successor.content, 200)}</a>
                ),
              }),
            }}
          />
          <form.Form>
            <input type="hidden" name="version" value={note.version} />
            <NoteFields {...{ locale, form, note }} />
          </form.Form>
        </Card>
        <Card title={t(locale, "history")}>
          <Table
            head={[t(locale, "version"), t(locale, "text"), t(locale, "by"), t(locale, "written"), ""]}
            empty=""
            rows={history.map(({ version, content, author, createdAt }) => [
              version,
              <div class="text long">{content}</div>,
              author ? nameOf(author) : t(locale, "several"),
              <When visit={visit} at={createdAt} />,
              version === note.version ? (
                <Badge label="current" text={t(locale, "current")} />
              ) : (
                <Action {...action} to={`${path}/restore/${version}`} label={t(locale, "restore")} />
              ),
            ])}
          />
        </Card>
      </>
    ),
  };
}
