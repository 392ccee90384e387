// Confines one tenant's channel of a shared app to what is routed to it. A tenant has no other way to the app.
//
// Each address that the tenant gets is stamped with its group or its person, and whatever takes an address checks
// that stamp against today's routes. Members are passed on by name, so a new one is closed until it is listed here.

import { z } from "zod";
import { definitionOf } from "../../config/channels.ts";
import { EVERYONE } from "../../config/shared.ts";
import type { Db } from "../../db/database.ts";
import type { Attachment, Channel, ChatCapabilities } from "../../sdk/channel.ts";
import type { Named } from "../../sdk/conversations.ts";
import type { ChatTarget } from "../../sdk/receiving.ts";
import { type Button, type Outgoing, SendError } from "../../sdk/sending.ts";
import { audiencePair, splitPerson, withoutEra } from "../../sdk/turn.ts";
import { isBlank } from "../../text/clean.ts";
import type { JsonObject } from "../../text/json.ts";
import { forbidden, type Refusal } from "../../text/refusal.ts";
import type { OpenChannel } from "../types.ts";
import { formerChatAt } from "./adopt.ts";
import { codeKeys, holdersOf, recordOwner } from "./owners.ts";
import { chatIdOf, isOpenTo, type Person, type RouteTable, type Routing } from "./routing.ts";

/** A message that was accepted before its route changed still gets its answer, for this long. */
const ANSWER_MS = 3600_000;

const stampShape = z.object({
  chat: z.string().optional(),
  person: z.object({ id: z.string(), aliases: z.array(z.string()).optional() }).optional(),
  /** When the message that it answers was accepted. */
  at: z.number().optional(),
});

export interface Confinement {
  /** Whether any route names the tenant. */
  isRouted(): boolean;
  /** Whether the tenant may post and work at an address. It belongs in no transaction. */
  reaches(address: JsonObject): Promise<boolean>;
  /** Whether a chat, a person or a department is routed to the tenant. */
  routes(id: string): Promise<boolean>;
  /** Whether the app has a long-lived connection. */
  listens: boolean;
}

export interface Confining {
  tenant: string;
  name: string;
  db: Db;
  routing: Routing;
  /** Takes on the newest stored routes. */
  sync(): Promise<void>;
  /** The app's own channel, whose lists are fetched once for all tenants. */
  app(): Channel | undefined;
  now(): Date;
}

export function stamped<Target extends ChatTarget>(target: Target, person: Person, at?: Date): Target {
  const whose =
    target.scope.kind === "dm"
      ? { person: { id: person.id, aliases: person.aliases } }
      : { chat: chatIdOf(target) };
  return { ...target, address: { ...target.address, routed: { ...whose, at: at?.getTime() } } };
}

type Stamp = z.infer<typeof stampShape>;

const stampOf = (address: JsonObject): Stamp => stampShape.safeParse(address.routed).data ?? {};

/** An address from before the channel was shared goes by its conversation. */
async function stampAt({ db, tenant, name, routing }: Confining, address: JsonObject): Promise<Stamp> {
  if (address.routed) return stampOf(address);
  const { kind, audience = "", person, aliases } = (await formerChatAt(db, tenant, name, address)) ?? {};
  if (kind === "dm" && person) return { person: { id: splitPerson(person).id, aliases: aliases ?? [] } };
  const [sort, id] = audiencePair(withoutEra(audience));
  return kind === "group" ? { chat: routing.of(name)?.tenantOfChat.has(id) ? id : `${sort}:${id}` } : {};
}

const notRouted = (): Refusal => forbidden("The operator has not routed this chat or person to this tenant.");

function confinementOf(channel: Channel, context: Confining): Confinement {
  const { tenant, name, routing, sync, now } = context;
  const isOpen = async (table: RouteTable, person: Person): Promise<boolean> => {
    if (isOpenTo(table, tenant, person) === undefined) await routing.learn(table, person.id);
    return isOpenTo(table, tenant, person) === true;
  };
  return {
    listens: !!channel.listen,
    isRouted: () => routing.of(name)?.tenants.has(tenant) === true,
    async reaches(address) {
      const { chat = "", person, at } = await stampAt(context, address);
      if (at && !address.detached && now().getTime() - at < ANSWER_MS) return true;
      const holds = (table = routing.of(name)): boolean | Promise<boolean> =>
        !!table && (person ? isOpen(table, person) : table.tenantOfChat.get(chat) === tenant);
      // A refusal is final, and a route that was added a moment ago may not have reached this process.
      return (await holds()) || sync().then(() => holds());
    },
    async routes(id) {
      const table = routing.of(name);
      if (!table?.tenants.has(tenant)) return false;
      const { ids } = definitionOf(table.settings.channel);
      if (ids?.chat.test(id)) return table.tenantOfChat.get(id) === tenant;
      if (isOpenTo(table, tenant, { id })) return true;
      return !!ids?.own?.test(id) && isOpen(table, { id, aliases: await channel.chat?.aliasesOf?.(id) });
    },
  };
}

/** In a DM, each reply starts with its team's name. */
function labelled(tenant: string, isDm: boolean, text: string): string {
  return isDm && !isBlank(text) ? `**[${tenant}]**\n\n${text}` : text;
}

/** An address from before the channel was shared has no stamp, so its session key has to tell. */
function goesToDm(
  { routing, name }: Confining,
  { address, sessionKey }: Pick<Outgoing, "address" | "sessionKey">,
): boolean {
  if (address.routed) return !!stampOf(address).person;
  const pair = audiencePair(sessionKey.split(":thread:")[0] ?? "");
  const channel = routing.of(name)?.settings.channel;
  const kindOf = channel && definitionOf(channel).kindOf;
  return (kindOf ? kindOf(pair) : pair[0]) === "dm";
}

export function confine(channel: Channel, context: Confining): OpenChannel {
  const { tenant, name, db } = context;
  const confinement = confinementOf(channel, context);
  const { copies } = channel;
  /** On some platforms a click only types its command. One with no code to show whose it is has to say so. */
  const owned = ({ command, ...button }: Button): Button => ({
    ...button,
    command: codeKeys(command, "").length ? command : `/team ${tenant} ${command}`,
  });
  return {
    confinement,
    render({ markdown, buttons, ...rest }) {
      const isDm = goesToDm(context, rest);
      return channel.render({
        ...rest,
        markdown: labelled(tenant, isDm, markdown),
        buttons: isDm ? buttons?.map(owned) : buttons,
      });
    },
    async send(delivery) {
      if (!delivery.amends && !(await confinement.reaches(delivery.address)))
        throw new SendError(notRouted().message, { final: true });
      const { person } = await stampAt(context, delivery.address);
      // The codes come first, since one may be typed as soon as it is seen.
      if (person)
        await recordOwner(
          db,
          name,
          codeKeys(JSON.stringify(delivery.payload).replace(/\\n|["\\]/g, " "), person.id),
          tenant,
        );
      const receipt = await channel.send(delivery);
      if (receipt) await recordOwner(db, name, [receipt], tenant);
      return receipt;
    },
    copies:
      copies &&
      (async (delivery) => {
        const found = await copies(delivery);
        const others = await ofOthers(context, found, context.tenant);
        return found.filter((id) => !others.has(id));
      }),
    retract: channel.retract,
    isInternal: channel.isInternal,
    memberships: channel.memberships,
    calls: channel.calls,
    api: channel.api,
    chat: channel.chat && confinedChat(channel.chat, confinement, context),
  };
}

/** In a DM every message was said to one team, even if its owner is not known yet, or no longer. */
function usualOwner(tenant: string, address: JsonObject): string | undefined {
  return stampOf(address).chat ? tenant : undefined;
}

/** Returns those of the messages that were said to another tenant, by one, or to none. `usual` owns the unknown. */
async function ofOthers(context: Confining, ids: string[], usual: string | undefined): Promise<Set<string>> {
  const holders = ids.length ? await holdersOf(context.db, context.name, ids) : [];
  const owners = new Map(
    holders.filter(({ reader }) => reader === "").map(({ key, tenant }) => [key, tenant]),
  );
  return new Set(ids.filter((id) => (owners.get(id) ?? usual) !== context.tenant));
}

type Threads = Parameters<NonNullable<ChatCapabilities["locate"]>>[1];

function confinedChat(
  chat: ChatCapabilities,
  confinement: Confinement,
  context: Confining,
): ChatCapabilities {
  const { tenant, name, db } = context;
  const { preview, read, members, earlier, locate, follow } = chat;
  /** What is carried keeps its new address, and nothing is sent to one that is not stamped. */
  const stamping = ({ store, carry }: Threads): Threads => ({
    store,
    carry: (from, to, how) => carry(from, stamped(to, { id: "" }), how),
  });
  const expectReached = async (address: JsonObject): Promise<void> => {
    if (!(await confinement.reaches(address))) throw notRouted();
  };
  /** If the platform deletes one of these messages, this tenant must hear of it too. */
  const noting = async <Item extends { sourceId?: string }>(items: Item[]): Promise<Item[]> => {
    await recordOwner(
      db,
      name,
      items.flatMap(({ sourceId }) => sourceId ?? []),
      tenant,
      tenant,
    );
    return items;
  };
  const { acknowledge, describe, nameOf, aliasesOf, isUnknown, mentions, amend, upload } = chat;
  return {
    ...{ acknowledge, describe, nameOf, aliasesOf, isUnknown, mentions, amend, upload },
    preview:
      preview &&
      ((turn) => {
        const shown = preview({ ...turn, posted: (id) => recordOwner(db, name, [id], tenant) });
        return {
          show: (text, tool) => shown.show?.(labelled(tenant, !!stampOf(turn.address).person, text), tool),
          end: (how) => shown.end(how),
        };
      }),
    // Whoever forwards a message hands it over, as if they had pasted it. A thread or a quote hands over nothing.
    read:
      read &&
      (async (refs, first, address) => {
        const items = await read(refs, first, address);
        const others = await ofOthers(
          context,
          items.flatMap((item) => (item.kind === "quoted" && item.sourceId) || []),
          usualOwner(tenant, address),
        );
        const withheld: Attachment[] = others.size
          ? [{ kind: "quoted", text: "[This was not said to you.]" }]
          : [];
        // A quoted message may be a bundle, whose parts follow it under ids of their own.
        let isWithheld = false;
        const shown = items.filter(({ kind, sourceId }) => {
          if (kind === "quoted") isWithheld = others.has(sourceId ?? "");
          return !(sourceId && isWithheld);
        });
        return [...withheld, ...(await noting(shown))];
      }),
    members: members && ((address) => expectReached(address).then(() => members(address))),
    earlier:
      earlier &&
      (async (address, options) => {
        await expectReached(address);
        const said = await earlier(address, options);
        const others = await ofOthers(
          context,
          said.map(({ sourceId }) => sourceId),
          usualOwner(tenant, address),
        );
        return noting(said.filter(({ sourceId }) => !others.has(sourceId)));
      }),
    follow:
      follow &&
      (async (address, intake) => {
        if (await confinement.reaches(address)) await follow(address, stamping(intake));
      }),
    locate:
      locate &&
      (async (destination, intake) => {
        const { person, chat: chatId, stream } = destination;
        // A chat is checked first, since locating one may store a thread for it.
        if (!person && !(await confinement.routes(chatId ?? `stream:${stream}`))) throw notRouted();
        // A routed chat is a group, so a second target, which would take it for a DM, is left out.
        const [target] = await locate(destination, stamping(intake));
        // A person may have been named by an alias, and their DM's audience has their own id.
        const id = target.scope.audience[1];
        if (person && !(await confinement.routes(id))) throw notRouted();
        return [stamped(target, { id, aliases: person ? await aliasesOf?.(id) : undefined })];
      }),
    directory: async (fresh) => routedAmong(context, (await context.app()?.chat?.directory?.(fresh)) ?? []),
  };
}

function routedAmong({ routing, name, tenant }: Confining, entries: Named[]): Named[] {
  const table = routing.of(name);
  const isOurs = ({ id, kind, detail }: Named): boolean =>
    kind === "chat"
      ? table?.tenantOfChat.get(id) === tenant
      : [EVERYONE, id, detail?.toLowerCase() ?? ""].some((one) => table?.openTo.get(one)?.has(tenant));
  // A person's detail may be the name of a chat that they are in.
  const hidden = new Set(
    entries.flatMap((entry) => (entry.kind === "chat" && !isOurs(entry) ? entry.name : [])),
  );
  return entries
    .filter(isOurs)
    .map((entry) => (hidden.has(entry.detail ?? "") ? { ...entry, detail: undefined } : entry));
}
