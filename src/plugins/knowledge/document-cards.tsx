// The Knowledge page's lists of sources and documents.

import { sql } from "drizzle-orm";
import type { Agent, Visit } from "../../sdk/index.ts";
import { sha256, translate } from "../../sdk/text.ts";
import { Action, Card, type Html, paged, Table, When } from "../../sdk/ui.ts";
import { EVERYONE } from "./reader-ids.ts";
import { readerNames, readersPath } from "./readers-page.tsx";
import { sourceOfDocument, UPLOADS } from "./sources.ts";
import { type DocumentSummary, listDocuments, missingIn, type SourceSummary, STATUSES } from "./store.ts";
import { t } from "./words.ts";

const TONES = { indexed: "good", pending: "warn", failed: "bad", missing: "warn", hidden: "warn" };
const READERS_SHOWN = 4;

export type KnowledgeProps = { visit: Visit; owner: Agent };

export function Name({ name, url }: { name: string; url: string | null }): Html {
  return url && /^https?:/.test(url) ? (
    <a href={url} rel="noreferrer">
      {name}
    </a>
  ) : (
    <span>{name}</span>
  );
}

export async function documentsCard(
  { visit, owner }: KnowledgeProps,
  sources: SourceSummary[],
): Promise<Html> {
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

export async function sourcesCard(
  { visit, owner }: KnowledgeProps,
  sources: SourceSummary[],
): Promise<Html | null> {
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
