// The console's Knowledge page: each document's status, uploads, and what a chosen chat would find.

import { sql } from "drizzle-orm";
import {
  type Agent,
  BadFields,
  conflict,
  MAX_DOCUMENT_BYTES,
  type Page,
  type View,
  type Visit,
} from "../../sdk/index.ts";
import { MIB, sha256, translate } from "../../sdk/text.ts";
import { Action, Card, chatDetail, formFor, type Html, idIn, paged, Table, When } from "../../sdk/ui.ts";
import { knowledgeKey } from "./key.ts";
import { EVERYONE, parseReaders } from "./reader-ids.ts";
import { pathOf, READER_KINDS, readerNames, readersPath } from "./readers-page.tsx";
import { searchAs } from "./routes.ts";
import { placeOf } from "./search.ts";
import { ownerNamed, ownersIn, sourceOfDocument, UPLOADS } from "./sources.ts";
import {
  type DocumentSummary,
  deletable,
  deleteDocuments,
  listDocuments,
  listSources,
  missingIn,
  type SourceSummary,
  STATUSES,
  upload,
} from "./store.ts";
import { t } from "./words.ts";

const TONES = { indexed: "good", pending: "warn", failed: "bad", missing: "warn", hidden: "warn" };
const READERS_SHOWN = 4;

type KnowledgeProps = { visit: Visit; owner: Agent };

function Name({ name, url }: { name: string; url: string | null }): Html {
  return url && /^https?:/.test(url) ? (
    <a href={url} rel="noreferrer">
      {name}
    </a>
  ) : (
    <span>{name}</span>
  );
}

/** Answers the picker with the agent's chats, each by its audience. */
async function chats({ tenant, locale, query }: Visit): Promise<Response> {
  const { id: agent } = ownerNamed(tenant, query.agent);
  const found = await tenant.conversations.chats({ agent, q: query.q, audiences: query.ids?.split("\n") });
  const byAudience = new Map(found.map((chat) => [chat.audience, chat]));
  return Response.json(
    [...byAudience].map(([id, chat]) => ({ id, name: chat.name, detail: chatDetail(locale, chat) })),
  );
}

async function searchCard({ visit, owner }: KnowledgeProps): Promise<Html> {
  const { locale, query } = visit;
  const [q, audience] = [query.q?.trim(), query.audience?.trim() || undefined];
  const { Input, Picker } = formFor(visit, "/knowledge", "get");
  const found = q ? await searchAs(visit, { q, audience, agent: owner.path, limit: 5 }) : undefined;
  return (
    <Card title={t(locale, "search.title")}>
      <form method="get" class="fields">
        <input type="hidden" name="agent" value={owner.path} />
        <Input name="q" label={t(locale, "search.query")} value={q} required />
        <Picker
          name="audience"
          label={t(locale, "search.chat")}
          hint={t(locale, "search.anywhere")}
          value={audience}
          source={pathOf(owner.path, "/chats")}
          one
        />
        <button type="submit">{t(locale, "search.submit")}</button>
      </form>
      {found?.gap && <p class="problem">{t(locale, `search.${found.gap}`)}</p>}
      {found?.fallback && <p class="problem">{t(locale, "search.fallback")}</p>}
      {found?.hits.length === 0 && <p class="empty">{t(locale, "search.nothing")}</p>}
      {found?.hits.map((hit) => (
        <article>
          <div class="headline">
            <Name {...hit} />
            <div class="quiet">{placeOf(hit)}</div>
          </div>
          <p class="bubble text">{hit.text}</p>
        </article>
      ))}
    </Card>
  );
}

async function documentsCard({ visit, owner }: KnowledgeProps, sources: SourceSummary[]): Promise<Html> {
  const { locale, tenant } = visit;
  const order = sql`status <> 'failed', status <> 'missing', status <> 'pending', name, d.id`;
  const { found, pager } = await paged(visit, (range) => listDocuments(tenant, owner, { ...range, order }));
  const badgeOf = ({ source, status }: DocumentSummary): Html => {
    const isHidden =
      status === "indexed" && sources.some((one) => one.source === source && one.state === "unreachable");
    const shown = isHidden ? "hidden" : status;
    return <span class={`badge ${TONES[shown]}`}>{t(locale, shown)}</span>;
  };
  const named = await readerNames(
    visit,
    found.flatMap(({ readers }) => readers.slice(0, READERS_SHOWN)),
  );
  const readersOf = ({ id, readers, status, source }: DocumentSummary): Html | "" => {
    if (readers.length === 0 && status !== "indexed" && source !== UPLOADS) return "";
    const wide =
      readers.find((reader) => reader === EVERYONE) ?? readers.find((reader) => reader.endsWith(":*"));
    const names = (wide ? [wide] : readers.slice(0, READERS_SHOWN)).map((reader) => named(reader).name);
    if (!wide && readers.length > READERS_SHOWN)
      names.push(t(locale, "readers.more", { count: readers.length - READERS_SHOWN }));
    return (
      <a href={visit.base + readersPath(owner, id)}>{names.join(", ") || t(locale, "readers.nobody")}</a>
    );
  };
  const questions = new Map<string, string>();
  for (const { id, name, source, status } of found)
    if (source === UPLOADS || status === "missing")
      questions.set(
        id,
        t(locale, "delete.confirm", { name }) + (await tenant.erasureWarning([sourceOfDocument(id)], locale)),
      );
  return (
    <Card title={t(locale, "documents")}>
      <Table
        head={[t(locale, "name"), t(locale, "status"), t(locale, "readers"), t(locale, "updated"), ""]}
        empty={t(locale, "documents.empty")}
        rows={found.map((document) => [
          <div class="headline">
            <Name {...document} />
            {document.reason && <p class="quiet text">{translate(locale, document.reason)}</p>}
          </div>,
          badgeOf(document),
          readersOf(document),
          <When visit={visit} at={document.updatedAt} />,
          questions.has(document.id) && (
            <Action
              visit={visit}
              to={`/knowledge/${document.id}/delete?${new URLSearchParams({ agent: owner.path })}`}
              label={t(locale, "delete")}
              confirm={questions.get(document.id)}
            />
          ),
        ])}
      />
      {pager}
    </Card>
  );
}

async function missingAction({ visit, owner }: KnowledgeProps, source: string): Promise<Html> {
  const ids = await missingIn(visit.tenant, owner, source);
  return (
    <Action
      visit={visit}
      to={`/knowledge/missing?${new URLSearchParams({ agent: owner.path, source })}`}
      label={t(visit.locale, "missing.delete")}
      confirm={
        t(visit.locale, "missing.confirm", { count: ids.length }) +
        (await visit.tenant.erasureWarning(ids.map(sourceOfDocument), visit.locale))
      }
      seen={sha256(ids.join())}
    />
  );
}

async function sourcesCard({ visit, owner }: KnowledgeProps, sources: SourceSummary[]): Promise<Html | null> {
  const { locale } = visit;
  const actions = await Promise.all(
    sources.map(({ source, missing }) => missing > 0 && missingAction({ visit, owner }, source)),
  );
  return sources.length === 0 ? null : (
    <Card title={t(locale, "sources")}>
      <Table
        head={[t(locale, "source"), ...STATUSES.map((status) => t(locale, status)), ""]}
        empty=""
        rows={sources.map((source, index) => [
          <div class="headline">
            <span class="text">{source.source === UPLOADS ? t(locale, "uploads") : source.source}</span>
            {source.state !== "current" && <p class="problem">{t(locale, `source.${source.state}`)}</p>}
            {source.problem && <p class="problem text">{translate(locale, source.problem)}</p>}
          </div>,
          ...STATUSES.map((status) => String(source[status])),
          actions[index],
        ])}
      />
      {actions.some(Boolean) && <p class="quiet">{t(locale, "missing.hint")}</p>}
    </Card>
  );
}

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
