// Who may still be served. A deactivation overrides the settings, and work that waited is admitted again before it runs.

import { and, eq, sql } from "drizzle-orm";
import { definitionOf } from "../../config/channels.ts";
import { rows } from "../../db/database.ts";
import type { Incoming } from "../../sdk/receiving.ts";
import { isChat, splitPerson } from "../../sdk/turn.ts";
import { BadInput, notFound } from "../../text/refusal.ts";
import { actorOf } from "../chat.ts";
import { lockAcrossConversations, lockConversation } from "../conversations/control.ts";
import { stopPerson } from "../conversations/stop.ts";
import { recordAudit } from "../tenants/audit.ts";
import type { Conversation, Message, Tenant } from "../types.ts";
import { withdrawWaits } from "../waits/settle.ts";
import { type Asker, isAllowed, rightsOf, type SenderStatus } from "./admit.ts";
import { commandsOf, parseCommand } from "./commands.ts";
import { personOf } from "./keys.ts";
import { deactivations, isDeactivated } from "./tables.ts";

export type Standing = Pick<SenderStatus, "paired" | "deactivated">;

export async function standingOf({ db, name }: Tenant, person: string): Promise<Standing> {
  const [standing = { paired: false, deactivated: true }] = await rows<Standing>(
    db,
    sql`select ${isDeactivated(name, person)} as deactivated, exists (
      select from talaria.pairings where tenant = ${name} and person = ${person} and status = 'approved') as paired`,
  );
  return standing;
}

/**
 * Work that was asked for in a group may go on in the asker's DM. So a command there that follows it up counts as
 * coming from the groups in which they have lately addressed the bot.
 */
export async function withGroups(tenant: Tenant, channel: string, incoming: Incoming): Promise<Incoming> {
  const { scope, text, sender, chatIds } = incoming;
  if (scope.kind !== "dm" || !parseCommand(text, commandsOf(tenant))?.command.followsUp) return incoming;
  const groups = await rows<{ id: string }>(
    tenant.db,
    sql`select distinct json_array_elements_text((m.detail->'chatIds')::json) as id
      from talaria.messages m join talaria.conversations c on c.id = m.conversation_id
      where m.tenant = ${tenant.name} and m.person = ${personOf(channel, sender.id)} and c.kind = 'group'
        and m.created_at > now() - interval '30 days'`,
  );
  return { ...incoming, chatIds: [...chatIds, ...groups.map(({ id }) => id)] };
}

/** Returns the sender of an earlier message as today's settings know them, or nothing if those would not admit them. */
export async function admitted(
  tenant: Tenant,
  channel: string,
  person: string,
  { aliases, chatIds = [] }: Message["detail"],
): Promise<Asker | undefined> {
  const config = tenant.channels.get(channel);
  if (!config) return undefined;
  const { id } = splitPerson(person);
  const asker: Asker = { sender: { id, aliases }, chatIds };
  if (isAllowed(config, asker) || (await standingOf(tenant, person)).paired) return asker;
  asker.sender.aliases = await tenant.open.get(channel)?.chat?.aliasesOf?.(id);
  return isAllowed(config, asker) ? asker : undefined;
}

/**
 * Returns a turn's messages with no more rights than today's settings give their sender, or nothing if those
 * would not admit them. The usual case needs no query.
 */
export async function readmit(
  tenant: Tenant,
  conversation: Conversation,
  messages: Message[],
): Promise<Message[] | undefined> {
  const config = tenant.channels.get(conversation.channel);
  const last = messages.at(-1);
  const person = last && actorOf(last).person;
  const confinement = tenant.open.get(conversation.channel)?.confinement;
  if (confinement && !(await confinement.reaches(last?.detail.address ?? {}))) return undefined;
  if (!config || !person || !isChat(conversation)) return messages;
  const asker = await admitted(tenant, conversation.channel, person, last.detail);
  if (!asker) return undefined;
  const now = rightsOf(config, asker, conversation.kind);
  return messages.map((message) => {
    const { admin, mayTeach } = message.detail;
    const rights = { admin: admin && now.admin, mayTeach: mayTeach !== false && now.mayTeach };
    return { ...message, detail: { ...message.detail, ...rights, control: now.control } };
  });
}

/** Who changes a person's standing. Only an admin's change is final. */
export interface Deactivator {
  actor: string;
  byPlatform: boolean;
}

/** Ends all that goes on for a person, and erases nothing. `tx` must be a transaction. */
export async function deactivate(
  tx: Tenant,
  person: string,
  { actor, byPlatform }: Deactivator,
): Promise<void> {
  await lockAcrossConversations(tx.db, tx.name);
  const changed = await tx.db
    .insert(deactivations)
    .values({ tenant: tx.name, person, byPlatform })
    .onConflictDoUpdate({
      target: [deactivations.tenant, deactivations.person],
      set: { byPlatform },
      setWhere: sql`${deactivations.byPlatform} and not ${byPlatform}`,
    })
    .returning();
  await endWorkOf(tx, person, actor);
  if (changed.length) await recordAudit(tx, actor, "person.deactivate", person);
}

export async function activate(
  tx: Tenant,
  person: string,
  { actor, byPlatform }: Deactivator,
): Promise<void> {
  const theirs = and(eq(deactivations.tenant, tx.name), eq(deactivations.person, person));
  const changed = await tx.db
    .delete(deactivations)
    .where(and(theirs, byPlatform ? eq(deactivations.byPlatform, true) : undefined))
    .returning();
  if (changed.length) await recordAudit(tx, actor, "person.activate", person);
}

/** Returns whether the tenant knows the person. It throws for a name that could be nobody's, so that a typo bars nobody unnoticed. */
export async function checkPerson(tenant: Tenant, person: string): Promise<boolean> {
  const { db, name, channels } = tenant;
  const known = await rows(
    db,
    sql`select where ${isDeactivated(name, person)} or exists (select from talaria.messages where tenant = ${name} and person = ${person})
      or exists (select from talaria.pairings where tenant = ${name} and person = ${person})`,
  );
  if (known.length) return true;
  const { channel } = splitPerson(person);
  if (channel !== "api" && !channels.has(channel)) throw notFound("person");
  if (!isPersonOn(tenant, channel, person))
    throw new BadInput(`${person} does not name a person by the id that their messages carry.`);
  return false;
}

/** Whether `person` has the form that this channel's messages give their senders. */
export function isPersonOn({ channels }: Tenant, channel: string, person: string): boolean {
  const config = channels.get(channel);
  const ids = config && definitionOf(config).ids;
  const { id } = splitPerson(person);
  return person === personOf(channel, id) && (ids?.own ?? ids?.person ?? /./).test(id);
}

/** Cancels a person's turns, and has the plug-ins end what they keep going for them. */
export async function endWorkOf(tx: Tenant, person: string, actor: string): Promise<void> {
  await withdrawWaits(tx, { person }, { by: actor });
  for (const { hooks } of tx.plugins) await hooks?.onDeactivate?.(tx, person, actor);
  const busy = await rows<{ id: string }>(
    tx.db,
    sql`select id from talaria.conversations c where tenant = ${tx.name} and pending > 0 and exists (
      select from talaria.messages where conversation_id = c.id and seq > c.answered_seq and person = ${person}) order by id`,
  );
  for (const { id } of busy) {
    const conversation = await lockConversation(tx, id);
    if (conversation) await stopPerson(tx, conversation, person);
  }
}
