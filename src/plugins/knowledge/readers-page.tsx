// A document's readers by name: a few in its row, and all of them on its own page, where an upload's can be changed.

import { sql } from "drizzle-orm";
import {
  type Agent,
  type Named,
  notFound,
  type Page,
  type Tenant,
  type View,
  type Visit,
} from "../../sdk/index.ts";
import { rows, stringArray } from "../../sdk/tables.ts";
import { Card, formFor, idIn, mergeForm, Table } from "../../sdk/ui.ts";
import { checkReaders, EVERYONE, parseReaders } from "./reader-ids.ts";
import { ownerNamed, UPLOADS } from "./sources.ts";
import { type DocumentSummary, listDocuments } from "./store.ts";
import { t } from "./words.ts";

export const READER_KINDS = ["everyone", "person", "chat", "department"] as const;

export const pathOf = (agent: string, under: string = ""): string =>
  `/knowledge${under}?${new URLSearchParams({ agent })}`;

export const readersPath = (owner: Agent, id: string): string => pathOf(owner.path, `/${id}/readers`);

/** Looks up all the readers that a page shows at once. One that nobody can name keeps its id. */
export async function readerNames(
  { tenant, locale }: Visit,
  ids: string[],
): Promise<(id: string) => Pick<Named, "name" | "detail">> {
  const found = new Map((await tenant.people.find({ ids: [...new Set(ids)] })).map((one) => [one.id, one]));
  return (id) => {
    if (id === EVERYONE) return { name: t(locale, "readers.everyone") };
    return id.endsWith(":*") ? { name: t(locale, "readers.organisation") } : (found.get(id) ?? { name: id });
  };
}

async function documentIn(visit: Visit, tenant: Tenant = visit.tenant): Promise<[Agent, DocumentSummary]> {
  const owner = ownerNamed(tenant, visit.query.agent);
  const [document] = await listDocuments(tenant, owner, {
    where: sql`d.id = ${idIn(visit, "document")}`,
    limit: 1,
  });
  if (!document) throw notFound("document");
  return [owner, document];
}

async function show(visit: Visit): Promise<View> {
  const { locale, base } = visit;
  const [owner, { id, name, source, readers }] = await documentIn(visit);
  const view = { title: name, actions: <a href={base + pathOf(owner.path)}>{t(locale, "readers.back")}</a> };
  if (source === UPLOADS) {
    const { Form, Picker } = formFor(visit, readersPath(owner, id));
    const body = (
      <Card>
        <Form>
          <Picker
            name="readers"
            label={t(locale, "readers")}
            hint={t(locale, "readers.hint")}
            of={[...READER_KINDS]}
            value={readers.join("\n")}
            required
          />
          <button type="submit" class="primary">
            {t(locale, "readers.save")}
          </button>
        </Form>
      </Card>
    );
    return { ...view, body };
  }
  const named = await readerNames(visit, readers);
  const body = (
    <Card title={t(locale, "readers")}>
      <p class="quiet">{t(locale, "readers.fromSource", { source })}</p>
      <Table
        head={[t(locale, "name"), t(locale, "readers.detail")]}
        rows={readers.map((reader) => [
          named(reader).name,
          [named(reader).detail, reader].filter(Boolean).join(" · "),
        ])}
        empty={t(locale, "readers.nobody")}
      />
    </Card>
  );
  return { ...view, body };
}

export const readersPage: Page = {
  path: "/knowledge/:id/readers",
  role: "editor",
  get: show,
  async post(visit) {
    if (visit.form.readers?.trim()) await parseReaders(visit.tenant, [visit.form.readers], visit.locale);
    return visit.tenant.transaction(async (tx) => {
      const id = idIn(visit, "document");
      await rows(tx.db, sql`select from talaria.knowledge_documents where id = ${id} for no key update`);
      const [owner, document] = await documentIn(visit, tx);
      if (document.source !== UPLOADS) throw notFound("upload");
      const { readers } = mergeForm(visit, { readers: document.readers.join("\n") });
      if (readers !== undefined) {
        const parsed = stringArray(checkReaders(tx, [readers], visit.locale));
        await rows(
          tx.db,
          sql`update talaria.knowledge_documents set readers = ${parsed}, updated_at = now() where id = ${id}`,
        );
        await tx.audit(visit.caller, "document.edit", id);
      }
      return { to: readersPath(owner, id), notice: t(visit.locale, "readers.saved") };
    });
  },
};
