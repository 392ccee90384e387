// Whom and what a picker offers: those that the platforms list, and those that the bot has heard from.

import { and, type SQL, sql } from "drizzle-orm";
import { definitionOf } from "../config/channels.ts";
import { stringArray } from "../db/arrays.ts";
import { plannedRows } from "../db/database.ts";
import { currentSpeakers } from "../kernel/conversations/speakers.ts";
import { listConversations } from "../kernel/conversations/transcripts.ts";
import { pause } from "../kernel/tasks.ts";
import type { Page, Tenant, Visit } from "../kernel/types.ts";
import type { Conversations, Named, NamedChat, People } from "../sdk/conversations.ts";
import { splitPerson, withoutEra } from "../sdk/turn.ts";
import type { Locale } from "../text/locale.ts";
import { namesOf } from "./names.ts";
import { t } from "./words.ts";

const MOST_FOUND = 30;
const MOST_CHATS = 5000;
/** A platform that takes longer goes on, and its list is there for the next search. */
const PLATFORM_MS = 3000;
const KINDS = ["person", "chat", "department"] as const;

type Wanted = Parameters<People["find"]>[0];

async function listed(tenant: Tenant, channel: string, fresh: boolean): Promise<Named[]> {
  const directory = tenant.open.get(channel)?.chat?.directory?.(fresh);
  if (!directory) return [];
  const answered = new AbortController();
  const entries = await Promise.race([
    directory.catch((error: unknown) => tenant.log.warn({ channel, error }, "a directory was not read")),
    pause(PLATFORM_MS, answered.signal),
  ]);
  answered.abort();
  return (entries ?? []).map((entry) => ({ ...entry, id: `${channel}:${entry.id}` }));
}

async function heardPeople(tenant: Tenant, channels: string[], { q = "", ids }: Wanted): Promise<Named[]> {
  const matches = ids
    ? sql`person = any (${stringArray(ids)})`
    : sql`strpos(lower(name || ' ' || person), lower(${q}::text)) > 0`;
  return plannedRows(
    tenant.db,
    sql`select person as id, 'person' as kind, name from (
        select person, name from ${await currentSpeakers(tenant)} s
        union select person, name from talaria.pairings where tenant = ${tenant.name} and name is not null) known
      where split_part(person, ':', 1) = any (${stringArray(channels)}) and ${matches}
      order by name, person limit ${ids ? 2 * ids.length : MOST_FOUND}::int`,
  );
}

async function heardChats(tenant: Tenant, channels: string[]): Promise<Named[]> {
  const found = await plannedRows<{ channel: string; audience: string; name: string | null }>(
    tenant.db,
    sql`select distinct on (audience) channel, audience, chat_name as name from talaria.conversations
      where tenant = ${tenant.name} and kind = 'group' and channel = any (${stringArray(channels)})
      order by audience, chat_name is null, last_turn_at desc nulls last limit ${MOST_CHATS}::int`,
  );
  return found.flatMap(({ channel, audience, name }): Named[] => {
    const config = tenant.channels.get(channel);
    const shape = config && definitionOf(config).ids?.chat;
    // An audience ends in the chat's sort and id, and a platform's lists take the id alone or both.
    const parts = withoutEra(audience).split(":");
    const id = [parts.slice(-1), parts.slice(-2)]
      .map((last) => last.join(":"))
      .find((one) => shape?.test(one) ?? true);
    return id ? [{ id: `${channel}:${id}`, kind: "chat", name: name ?? id }] : [];
  });
}

export async function findNamed(tenant: Tenant, wanted: Wanted): Promise<Named[]> {
  const { q = "", ids, kinds = KINDS, channel } = wanted;
  const asked = ids && new Set(ids);
  const among = ids?.map((id) => splitPerson(id).channel) ?? (channel ? [channel] : undefined);
  const channels = [...tenant.channels.keys()].filter(
    (name) => tenant.open.get(name)?.chat && (among?.includes(name) ?? true),
  );
  if (channels.length === 0) return [];
  const lists = await Promise.all([
    kinds.includes("person") ? heardPeople(tenant, channels, wanted) : [],
    kinds.includes("chat") ? heardChats(tenant, channels) : [],
    ...channels.map((name) => listed(tenant, name, !ids)),
  ]);
  const matches = ({ id, name, detail = "" }: Named): boolean =>
    asked?.has(id) ?? `${name} ${id} ${detail}`.toLowerCase().includes(q.toLowerCase());
  // The platform's entry comes last and wins, since it has the detail. One with no name counts only for want of another.
  const entries = lists
    .flat()
    .sort((a, b) => Number(b.id.endsWith(`:${b.name}`)) - Number(a.id.endsWith(`:${a.name}`)));
  const found = new Map(
    entries.flatMap((one) => (kinds.includes(one.kind) && matches(one) ? [[one.id, one]] : [])),
  );
  const sorted = [...found.values()].sort((a, b) => a.name.localeCompare(b.name) || a.id.localeCompare(b.id));
  return ids ? sorted : sorted.slice(0, MOST_FOUND);
}

/** A DM goes by its person's name, so it is found through them. Those of strangers who only asked to be let in are left out. */
export async function findChats(
  tenant: Tenant,
  { agent, q = "", audiences }: Parameters<Conversations["chats"]>[0],
): Promise<NamedChat[]> {
  const has = (text: SQL): SQL => sql`strpos(lower(${text}), lower(${q.trim()}::text)) > 0`;
  const matches = audiences
    ? sql`audience = any (${stringArray(audiences)})`
    : sql`(${has(sql`concat(chat_name, ' ', topic, ' ', session_key)`)}
        or id in (select unnest(dms) from ${await currentSpeakers(tenant)} s where ${has(sql`name`)}))`;
  const where = and(matches, sql`last_seq > 0`, agent ? sql`agent = ${agent}` : undefined);
  const found = await listConversations(tenant, {
    where,
    recent: true,
    limit: MOST_FOUND + (audiences?.length ?? 0),
  });
  const nameOf = await namesOf(
    tenant,
    found.map(({ audience }) => audience),
  );
  return found.map(({ agent, channel, kind, audience, sessionKey }) => ({
    agent,
    channel,
    kind,
    audience,
    sessionKey,
    name: nameOf(audience),
  }));
}

/** Returns what tells a chat from another of the same name. */
export function chatDetail(locale: Locale, { kind, channel, audience }: NamedChat): string {
  return [t(locale, kind === "group" ? "named.chat" : "named.dm"), channel, audience.split(":").at(-1)].join(
    " · ",
  );
}

/** Answers the picker's script. */
export const directoryPage: Page = { path: "/directory", role: "editor", get: directoryOf };

export async function directoryOf({
  tenant,
  locale,
  query: { of = "", channel, q = "", ids },
}: Pick<Visit, "tenant" | "locale" | "query">): Promise<Response> {
  const prefix = channel ? `${channel}:` : "";
  const given = ids?.split("\n");
  const kinds = KINDS.filter((kind) => of.includes(kind));
  const found = await findNamed(tenant, {
    q: q.trim(),
    kinds,
    channel,
    ids: given?.map((id) => prefix + id),
  });
  const everyone = { id: "*", name: t(locale, "named.everyone") };
  const offersEveryone = given?.includes("*") ?? `* ${everyone.name}`.toLowerCase().includes(q.toLowerCase());
  return Response.json([
    ...(of.includes("everyone") && offersEveryone ? [everyone] : []),
    ...found.map(({ id, kind, name, detail }) => ({
      name,
      id: id.slice(prefix.length),
      detail: [t(locale, `named.${kind}`), detail, id.slice(prefix.length)].filter(Boolean).join(" · "),
    })),
  ]);
}
