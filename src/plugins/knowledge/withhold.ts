// Checks the readers of what a conversation has read, each time that it might show it again.

import { sql } from "drizzle-orm";
import { idsOf, type Turn, type Withheld, z } from "../../sdk/index.ts";
import { rows, uuidArray } from "../../sdk/tables.ts";
import { messageOf } from "../../sdk/text.ts";
import { sourceOfAnswer } from "./answers/store.ts";
import { type Link, linkOf, readersOfLink, sourceOfLink } from "./links.ts";
import { CONFIRMABLE, type Confirmable, readersPresent, withdrawn } from "./readers.ts";
import { everySource, sourceOfDocument } from "./sources.ts";
import { t } from "./words.ts";

export async function withhold(turn: Turn, sources: string[]): Promise<Withheld | undefined> {
  const links = await closedLinks(turn, idsOf("link", sources).map(linkOf));
  const others = await Promise.all([closedDocuments(turn, sources, links), closedAnswers(turn, sources)]);
  const closed = [...links, ...others.flat()];
  return closed.length ? { sources: closed, notice: t(turn.tenant.locale, "withheld") } : undefined;
}

const uuidsOf = (kind: string, sources: string[]): string[] =>
  idsOf(kind, sources).filter((id) => z.guid().safeParse(id).success);

/** What has been deleted has no readers left to check, so callers count all but these as closed. */
async function openAmong<Read extends { readers: string[] }>(
  { tenant, conversation, actor, messages }: Turn,
  read: Read[],
): Promise<{ open: Read[]; present: string[] }> {
  const asker = { conversation, person: actor.person, messages };
  const present = await readersPresent(tenant, asker, [...new Set(read.flatMap(({ readers }) => readers))]);
  return { present, open: read.filter(({ readers }) => readers.some((one) => present.includes(one))) };
}

async function closedAnswers(turn: Turn, sources: string[]): Promise<string[]> {
  const ids = uuidsOf("answer", sources);
  if (ids.length === 0) return [];
  const read = await rows<{ id: string; readers: string[] }>(
    turn.tenant.db,
    sql`select id, to_json(readers) as readers from talaria.approved_answers
      where tenant = ${turn.tenant.name} and id = any (${uuidArray(ids)})`,
  );
  const { open } = await openAmong(turn, read);
  return ids.filter((id) => !open.some((row) => row.id === id)).map(sourceOfAnswer);
}

async function closedLinks(turn: Turn, links: Link[]): Promise<string[]> {
  if (links.length === 0) return [];
  const read = await Promise.all(
    links.map(async (link) => ({
      link,
      readers: await readersOfLink(turn, link).catch((error: unknown) => {
        turn.tenant.log.warn(
          { channel: link.channel },
          `A link's text is withheld, as its readers are unknown: ${messageOf(error)}`,
        );
        return [];
      }),
    })),
  );
  const { open } = await openAmong(turn, read);
  return links.filter((link) => !open.some((row) => row.link === link)).map(sourceOfLink);
}

async function closedDocuments(turn: Turn, sources: string[], closedLinks: string[]): Promise<string[]> {
  const { tenant, signal } = turn;
  const ids = uuidsOf("document", sources);
  if (ids.length === 0) return [];
  const stored = await rows<
    Confirmable & { agent: string; sourceKey: string; readers: string[]; missing: boolean }
  >(
    tenant.db,
    sql`select ${CONFIRMABLE}, s.agent, s.key as "sourceKey", to_json(d.readers) as readers, d.missing
      from talaria.knowledge_documents d join talaria.knowledge_sources s on s.id = d.source_id
      where s.tenant = ${tenant.name} and d.id = any (${uuidArray(ids)})`,
  );
  const configured = everySource(tenant);
  // A link's readers come from the platform, and so are newer than those stored for the same document.
  const linked = idsOf("link", sources)
    .map(linkOf)
    .filter((link) => !closedLinks.includes(sourceOfLink(link)));
  const openByLink = stored.filter((row) => linked.some(({ key }) => key === row.key));
  const read = stored
    .filter((row) => !openByLink.includes(row))
    .map((row) => {
      const source = configured.find(({ agent, key }) => agent.path === row.agent && key === row.sourceKey);
      return { ...row, origin: source?.origin, readers: row.missing ? [] : (source?.readers ?? row.readers) };
    });
  const { open, present } = await openAmong(turn, read);
  // A poll may not notice for months that a right has ended on the platform.
  const origins = new Map(open.map(({ sourceId: id, origin }) => [id, { id, origin }]));
  const { lost } = await withdrawn(tenant, { present, sources: [...origins.values()] }, open, signal);
  const shown = new Set([...openByLink, ...open].map(({ documentId }) => documentId));
  return [...ids.filter((id) => !shown.has(id)), ...lost].map(sourceOfDocument);
}
