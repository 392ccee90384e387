// Opens a document by its name or link, a page of text at a time. Whatever may not be shown looks absent.

import { sql } from "drizzle-orm";
import {
  type DocumentContent,
  type DocumentSection,
  type LazyContent,
  type ListedDocument,
  type Tenant,
  Unavailable,
} from "../../sdk/index.ts";
import { rows } from "../../sdk/tables.ts";
import { head, messageOf } from "../../sdk/text.ts";
import { readContent } from "./content.ts";
import { knowledgeKey } from "./key.ts";
import { linkCall, readersOfLink, sourceOfLink } from "./links.ts";
import { prompt } from "./prompts.ts";
import { CONFIRMABLE, type Confirmable, readersPresent, withdrawn } from "./readers.ts";
import { readFile } from "./revisions.ts";
import { type DocumentRequest, settledAccess } from "./search.ts";
import { configured, linkKindOn, sourceOfDocument, sourcesOf } from "./sources.ts";
import { DOCUMENTS } from "./store.ts";

export const PAGE_CHARS = 16_000;

export interface DocumentPage {
  omitted?: string;
  text: string;
  /** The offset of what follows, if anything does. */
  next?: number;
}

interface StoredDocument extends Confirmable {
  name: string;
  url: string | null;
  sourceKey: string;
  file: string | null;
  shown: string | null;
  reason: string | null;
}

/** A document that everyone present may read. Its content is read from its source when it is asked for. */
export interface FoundDocument extends LazyContent {
  /** What its text must be cited by. */
  sources: string[];
  name: string;
  url?: string;
  page(offset: number): Promise<DocumentPage>;
}

export async function findDocument(
  tenant: Tenant,
  question: DocumentRequest,
  wanted: string,
): Promise<FoundDocument> {
  const linked = /^https?:\/\//i.test(wanted) && (await openLink(tenant, question, wanted));
  if (linked) return linked;
  const access = await settledAccess(tenant, question);
  // A model may leave out the folders, or change the case.
  const matches = await rows<StoredDocument & { exact: boolean }>(
    tenant.db,
    sql`select name, url, file, shown, reason, ${CONFIRMABLE},
        (select key from talaria.knowledge_sources where id = d.source_id) as "sourceKey", ${wanted} in (normalize(name), d.id::text) as exact
      from talaria.knowledge_documents d
      where ${access.allowed} and (d.id::text = ${wanted} or right('/' || lower(normalize(name)), length(${wanted}::text) + 1) = '/' || lower(${wanted}))
      order by exact desc, name, d.id limit 10`,
  );
  const { lost, unanswered, edited } = await withdrawn(tenant, access, matches, question.signal);
  // Its readers are now confirmed, so the second look makes no call and only waits for the new text.
  if (edited && !unanswered) return findDocument(tenant, question, wanted);
  if (unanswered) access.gap = "unreachable";
  const open = matches.filter(({ documentId }) => !lost.includes(documentId));
  const [document, ...others] = open.filter(({ exact }) => exact === open[0]?.exact);
  if (!document) throw new Error([prompt("not-found"), access.gap && prompt(access.gap)].join("\n").trim());
  if (others.length) {
    const choices = [document, ...others].map(
      ({ name, url, documentId }) => `- ${name}: ${url ?? documentId}`,
    );
    throw new Error(prompt("several", { choices: choices.join("\n") }));
  }
  const { documentId: id, key, name, version, file, shown, reason } = document;
  const url = document.url ?? undefined;
  if (!shown) throw new Error(reason ? prompt("unreadable", { reason }) : prompt("indexing"));
  const origin = sourcesOf(tenant, question.owner).find(({ key }) => key === document.sourceKey)?.origin;
  return {
    ...{ sources: [sourceOfDocument(id)], name, url, version: shown },
    content: async () =>
      origin
        ? origin.kind.read({ key, name, version, url }, origin.call(question.signal))
        : { name, bytes: await readFile(tenant.db, file) },
    async page(offset) {
      const sections = await rows<DocumentSection>(
        tenant.db,
        sql`select start, lead, text from talaria.knowledge_document_sections
          where revision = ${shown} and start <= ${offset + PAGE_CHARS}::bigint and start >= (
            select max(start) from talaria.knowledge_document_sections where revision = ${shown} and start <= ${offset}::bigint)
          order by start`,
      );
      return { omitted: reason ?? undefined, ...pageOf(sections, offset) };
    },
  };
}

/** Reads a link from its platform, if the platform says now that everyone present may read it. */
async function openLink(
  tenant: Tenant,
  question: DocumentRequest,
  link: string,
): Promise<FoundDocument | undefined> {
  const { owner, payer, conversation, signal } = question;
  const ofSources = knowledgeKey.of(owner).flatMap(({ channel }) => channel ?? []);
  for (const channel of new Set([conversation?.channel ?? "", ...ofSources])) {
    const kind = linkKindOn(tenant, channel);
    if (!kind || (tenant.channels.get(channel)?.shared && !ofSources.includes(channel))) continue;
    const call = linkCall(kind.type, channel, owner, signal);
    const findAllowed = async (): Promise<ListedDocument | undefined> => {
      const found = await kind.find?.(link, call);
      const readers = found
        ? await readersOfLink({ tenant, agent: owner, signal }, { channel, key: found.key }, 0)
        : [];
      return (await readersPresent(tenant, question, readers)).length ? found : undefined;
    };
    const document = await findAllowed().catch((error: unknown) => {
      tenant.log.warn({ channel }, `A link was not read: ${messageOf(error)}`);
      if (!(error instanceof Unavailable)) throw new Error(prompt("link-failed"));
    });
    if (!document) continue;
    const { key, name, url = link } = document;
    const [stored] = await rows<{ id: string; given: boolean }>(
      tenant.db,
      sql`select d.id, not missing and ${configured(tenant, owner)} as given from ${DOCUMENTS}
        where s.tenant = ${tenant.name} and s.agent = ${owner.path} and d.key = ${key} order by given desc limit 1`,
    );
    // A shared app can open other teams' documents too, so a link must be among the sources that the operator gave.
    if (tenant.channels.get(channel)?.shared && !stored?.given) continue;
    let reading: Promise<DocumentContent> | undefined;
    const content = (): Promise<DocumentContent> => {
      reading ??= kind.read(document, call);
      return reading;
    };
    return {
      sources: [sourceOfLink({ channel, key }), ...(stored ? [sourceOfDocument(stored.id)] : [])],
      ...{ name, url, content, version: JSON.stringify([channel, key, document.version]) },
      async page(offset) {
        const { sections, omitted } = await readContent(
          tenant,
          { ...payer, agent: owner },
          await content(),
          signal,
        );
        return { omitted, ...pageOf(sections, offset) };
      },
    };
  }
  return undefined;
}

/** `sections` include the one that holds `offset`, and all that start within a page of it. */
function pageOf(sections: DocumentSection[], offset: number): Pick<DocumentPage, "text" | "next"> {
  const near = sections.filter(
    ({ start, lead, text }) => start + lead.length + text.length > offset && start <= offset + PAGE_CHARS,
  );
  const [first] = near;
  if (!first) throw new Error(prompt("past-the-end"));
  const all = near.map(({ lead, text }) => lead + text).join("");
  const rest = all.slice(head(all, offset - first.start).length);
  const text = head(rest, PAGE_CHARS);
  return {
    text,
    next: text.length < rest.length ? first.start + all.length - rest.length + text.length : undefined,
  };
}
