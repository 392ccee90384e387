// The console's Knowledge page, and what its forms do.

import {
  BadFields,
  conflict,
  MAX_DOCUMENT_BYTES,
  type Page,
  type View,
  type Visit,
} from "../../sdk/index.ts";
import { MIB, sha256 } from "../../sdk/text.ts";
import { Card, formFor, type Html, idIn } from "../../sdk/ui.ts";
import { answersCard } from "./answers/pages.tsx";
import { documentsCard, type KnowledgeProps, sourcesCard } from "./document-cards.tsx";
import { knowledgeKey } from "./key.ts";
import { parseReaders } from "./reader-ids.ts";
import { pathOf, READER_KINDS } from "./readers-page.tsx";
import { chats, searchCard } from "./search-card.tsx";
import { ownerNamed, ownersIn } from "./sources.ts";
import { deletable, deleteDocuments, listSources, missingIn, upload } from "./store.ts";
import { t } from "./words.ts";

function UploadCard({ visit, owner }: KnowledgeProps): Html {
  const { locale } = visit;
  const { Form, Input, Picker } = formFor(visit, "/knowledge/upload");
  return (
    <Card title={t(locale, "upload.title")}>
      <Form withFiles>
        <input type="hidden" name="agent" value={owner.path} />
        <Input
          type="file"
          name="file"
          label={t(locale, "upload.files")}
          hint={t(locale, "upload.filesHint", { size: MAX_DOCUMENT_BYTES / MIB })}
          required
        />
        <Picker
          of={[...READER_KINDS]}
          name="readers"
          label={t(locale, "readers")}
          hint={t(locale, "upload.readersHint")}
        />
        <button type="submit" class="primary">
          {t(locale, "upload.submit")}
        </button>
      </Form>
    </Card>
  );
}

async function overview(visit: Visit): Promise<View> {
  const { tenant, locale, query, base } = visit;
  const owners = ownersIn(tenant);
  const first = owners.find((agent) => knowledgeKey.of(agent).length) ?? owners[0];
  const owner = ownerNamed(tenant, query.agent ?? first?.path);
  const props = { visit, owner };
  const sources = await listSources(tenant, owner);
  const others = owners.map(({ path }) => path).filter((path) => path !== owner.path);
  return {
    // A search calls a model, so a page that shows one is not made again and again.
    live: !query.q,
    lead: t(locale, "lead", { agent: owner.path }),
    actions: (
      <>
        {others.length > 0 && <span class="quiet">{t(locale, "otherAgents")}</span>}
        {others.map((name) => (
          <a href={base + pathOf(name)}>{name}</a>
        ))}
      </>
    ),
    body: (
      <>
        {await searchCard(props)}
        {await answersCard(visit, owner.id)}
        <UploadCard {...props} />
        {await sourcesCard(props, sources)}
        {await documentsCard(props, sources)}
      </>
    ),
  };
}

export const knowledgePages: Page[] = [
  {
    path: "/knowledge",
    role: "editor",
    nav: {
      name: t.inEveryLocale("title"),
      icon: "M12 6c-2-2-6-2-9-2v14c3 0 7 0 9 2 2-2 6-2 9-2V4c-3 0-7 0-9 2zv14",
    },
    get: overview,
  },
  { path: "/knowledge/chats", role: "editor", get: chats },
  {
    path: "/knowledge/upload",
    role: "editor",
    async post({ tenant, caller, locale, form, files }) {
      const owner = ownerNamed(tenant, form.agent);
      const readers = form.readers?.trim() ? await parseReaders(tenant, [form.readers], locale) : undefined;
      if (files.length === 0) throw new BadFields({ file: t(locale, "upload.noFile") });
      const empty = files.find(({ bytes }) => bytes.length === 0);
      if (empty) throw new BadFields({ file: t(locale, "upload.empty", { name: empty.name }) });
      for (const file of files) await upload(tenant, caller, owner, { ...file, readers });
      return { to: pathOf(owner.path), notice: t(locale, "upload.done", { count: files.length }) };
    },
  },
  {
    path: "/knowledge/:id/delete",
    role: "editor",
    async post(visit) {
      const owner = ownerNamed(visit.tenant, visit.query.agent);
      const { id } = await deletable(visit.tenant, idIn(visit, "document"), owner);
      await deleteDocuments(visit.tenant, visit.caller, [id]);
      return { to: pathOf(owner.path), notice: t(visit.locale, "delete.done") };
    },
  },
  {
    path: "/knowledge/missing",
    role: "editor",
    async post({ tenant, caller, locale, query, form }) {
      const owner = ownerNamed(tenant, query.agent);
      const ids = await missingIn(tenant, owner, query.source ?? "");
      if (form.seen !== sha256(ids.join())) throw conflict(t(locale, "missing.changed"));
      await deleteDocuments(tenant, caller, ids);
      return { to: pathOf(owner.path), notice: t(locale, "missing.done", { count: ids.length }) };
    },
  },
];
