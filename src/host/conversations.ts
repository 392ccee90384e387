// A tenant's conversations and people, for plug-ins. Every id is looked up within the tenant.

import { sql } from "drizzle-orm";
import { z } from "zod";
import { destinationProblems } from "../config/channels.ts";
import { findChats, findNamed } from "../console/directory.ts";
import { namesOf } from "../console/names.ts";
import { stringArray } from "../db/arrays.ts";
import { rows } from "../db/database.ts";
import { agentOf } from "../http/api/fields.ts";
import { importMessages, takeUnindexed } from "../kernel/conversations/archive.ts";
import { startChild } from "../kernel/conversations/children.ts";
import { lockAcrossConversations, lockConversation, startSession } from "../kernel/conversations/control.ts";
import { removeConversations } from "../kernel/conversations/erase.ts";
import { Deactivated, openConversation, storeMessage } from "../kernel/conversations/inbox.ts";
import { findPersonNames } from "../kernel/conversations/names.ts";
import { refreshPrefixes } from "../kernel/conversations/readers.ts";
import { readRecording } from "../kernel/conversations/recording.ts";
import { expectInSight } from "../kernel/conversations/sight.ts";
import { stopConversation, stopPerson } from "../kernel/conversations/stop.ts";
import { callsCiting, findConversation, lastAddress } from "../kernel/conversations/transcripts.ts";
import { amendSends } from "../kernel/delivery/amend.ts";
import { queueParts, queueText, type SendTarget } from "../kernel/delivery/outbox.ts";
import { awaitAnswer } from "../kernel/ingress/answers.ts";
import { ask as askAgent } from "../kernel/ingress/ask.ts";
import {
  destinationNamed,
  findDestination,
  followThread,
  sendTargetAt,
} from "../kernel/ingress/destinations.ts";
import { isInternal } from "../kernel/ingress/organisation.ts";
import { settlePairing } from "../kernel/ingress/pairing.ts";
import { parseAudience, parseSessionKey } from "../kernel/ingress/parse-keys.ts";
import { admitted, isPersonOn, standingOf } from "../kernel/ingress/people.ts";
import { rehearse } from "../kernel/runner/rehearsal.ts";
import { tenantHalted } from "../kernel/tenants/registry.ts";
import type { Conversation, Tenant } from "../kernel/types.ts";
import type * as api from "../sdk/index.ts";
import { splitPerson } from "../sdk/turn.ts";
import { isRecord } from "../text/json.ts";
import { notFound } from "../text/refusal.ts";

export function conversationView({
  id,
  agent,
  channel,
  kind,
  sessionKey,
  audience,
}: Conversation): api.Conversation {
  return { id, agent, channel, kind, sessionKey, audience };
}

async function find(tenant: Tenant, id: string): Promise<Conversation | undefined> {
  return z.guid().safeParse(id).success ? findConversation(tenant.db, tenant.name, id) : undefined;
}

/** An id alone stands for an address that replies to no particular message. */
export async function targetOf(
  tenant: Tenant,
  to: string | api.Place,
): Promise<(SendTarget & { conversation: Conversation }) | undefined> {
  const conversation = await find(tenant, typeof to === "string" ? to : to.conversationId);
  if (!conversation) return undefined;
  const address =
    typeof to === "string" ? { ...(await lastAddress(tenant.db, to)), detached: true } : to.address;
  return { conversation, address };
}

export async function send(
  tenant: Tenant,
  ...[to, markdown, options = {}]: Parameters<api.Tenant["send"]>
): Promise<boolean> {
  const destination =
    typeof to === "string" && !z.guid().safeParse(to).success && destinationNamed(tenant, to);
  const target = await (destination ? sendTargetAt(tenant, destination) : targetOf(tenant, to));
  if (!target || !tenant.open.has(target.conversation.channel)) {
    tenant.log.warn({ to }, "a plug-in sent to a chat that does not exist, so nothing was posted");
    return false;
  }
  await queueText(tenant, { ...target, sources: options.sources }, markdown, options.buttons);
  return true;
}

export async function sendUploaded(
  tenant: Tenant,
  ...[to, payload, options]: Parameters<api.Tenant["sendUploaded"]>
): Promise<boolean> {
  const target = await targetOf(tenant, to);
  if (target) await queueParts(tenant, { ...target, sources: options?.sources }, [payload]);
  return !!target;
}

export async function ask(
  tenant: Tenant,
  plugin: string,
  ...[id, text, { key, as, extra } = {}]: Parameters<api.Tenant["ask"]>
): Promise<boolean> {
  const target = await targetOf(tenant, id);
  if (!target) return false;
  try {
    await storeMessage(tenant, {
      key: target.conversation,
      sourceId: key && `plugin:${plugin}:${target.conversation.id}:${key}`,
      kind: "request",
      person: as?.person ?? undefined,
      speaker: as ? (as.speaker ?? undefined) : plugin,
      text,
      detail: { address: target.address, mayTeach: false, ...as?.detail, maySkip: true, extra },
    });
    return true;
  } catch (error) {
    if (error instanceof Deactivated) return false;
    throw error;
  }
}

export function conversationsOf(tenant: Tenant): api.Conversations {
  const { db, name } = tenant;
  return {
    chats: (wanted) => findChats(tenant, wanted),
    async find(id) {
      const found = await find(tenant, id);
      if (!found) return undefined;
      const { session, pending, leaseUntil } = found;
      return { ...conversationView(found), session, pending, running: leaseUntil !== null };
    },
    open: (key) => openConversation(tenant, key),
    parse: (key, as) => (as === "audience" ? parseAudience : parseSessionKey)(tenant, key),
    async locate(destination, agent) {
      const { conversation, address } = await sendTargetAt(
        tenant,
        destination,
        agent && agentOf(tenant, agent).id,
      );
      return { conversationId: conversation.id, kind: conversation.kind, address };
    },
    async enter(destination, { person, speaker, detail }) {
      const { key, address, chatIds, settings } = await findDestination(tenant, destination);
      // The chat in which they were let in still counts.
      const admittedIn = z.array(z.string()).catch([]).parse(detail.chatIds);
      const rights = { chatIds: [...chatIds, ...admittedIn], observe: settings.observe, mayTeach: false };
      return {
        place: { conversationId: await openConversation(tenant, key), address },
        as: { person, speaker, detail: { ...detail, ...rights, address } },
      };
    },
    async follow(id, { detail: { address } }) {
      const found = await find(tenant, id);
      if (found && isRecord(address)) await followThread(tenant, found.channel, address);
    },
    check: (destination) => destinationProblems(destination, Object.fromEntries(tenant.channels)),
    async startChild({ parent, in: place = parent, ...work }) {
      const [from, to] = [await targetOf(tenant, parent), await targetOf(tenant, place)];
      if (!from || !to) throw notFound("conversation");
      return startChild(tenant, from.conversation, to, work);
    },
    amend: (source, note, { told, sources = [] } = {}) => amendSends(tenant, source, note, { told, sources }),
    stop: (id, person) =>
      tenant.transaction(async (tx) => {
        const found = await lockConversation(tx, id);
        if (!found) return false;
        return person === undefined ? stopConversation(tx, found.sessionKey) : stopPerson(tx, found, person);
      }),
    startSession: (id, messageId) => startSession(tenant, id, messageId),
    refreshPrompts: (filter, holding = filter.except !== undefined) =>
      refreshPrefixes(db, name, filter, holding),
    async query({ agent, user: userId, session: sessionId, text, extra }) {
      if (tenant.halted) throw tenantHalted();
      const key = await askAgent({ tenant, agent: agentOf(tenant, agent), userId, sessionId, text, extra });
      return { answer: (waitMs, signal) => awaitAnswer(tenant, key, waitMs, signal) };
    },
    isInternal: (...given) => isInternal(tenant, ...given),
    callsCiting: (...given) => callsCiting(tenant, ...given),
    import: (messages) => tenant.transaction((tx) => importMessages(tx, messages)),
    takeUnindexed: (...given) => takeUnindexed(tenant, ...given),
    async recording(turnId) {
      await expectInSight(tenant, "history", turnId);
      const found = await readRecording(tenant, turnId);
      return found && { ...found, conversation: conversationView(found.conversation) };
    },
    rehearse: (rehearsal) => rehearse(tenant, agentOf(tenant, rehearsal.agent), rehearsal),
    holdOffErasure: async () => void (await lockAcrossConversations(db, name, "shared")),
    erase: async (ids) => void (await tenant.transaction((tx) => removeConversations(tx, ids))),
    lock: async (id) => void (await (id ? lockConversation(tenant, id) : lockAcrossConversations(db, name))),
  };
}

export function peopleOf(tenant: Tenant): api.People {
  return {
    find: (wanted) => findNamed(tenant, wanted),
    names: (keys) => namesOf(tenant, keys),
    namesOf: async (people) =>
      new Map(
        (people.length ? await findPersonNames(tenant, people) : []).map(({ key, name }) => [key, name]),
      ),
    isActive: async (person) => !(await standingOf(tenant, person)).deactivated,
    isAdmitted: async ({ person, detail }, { channel }) =>
      !!person &&
      !(await standingOf(tenant, person)).deactivated &&
      (await tenant.open
        .get(channel)
        ?.confinement?.reaches(isRecord(detail.address) ? detail.address : {})) !== false &&
      !!(await admitted(tenant, channel, person, detail)),
    async haveSpoken(people, audience) {
      const said = sql`select from talaria.messages m join talaria.conversations c on c.id = m.conversation_id
        where m.tenant = ${tenant.name} and m.person = any (${stringArray(people)}) and c.audience = ${audience} limit 1`;
      return (await rows(tenant.db, said)).length > 0;
    },
    async memberships(person, ids) {
      const { channel, id } = splitPerson(person);
      return (await tenant.open.get(channel)?.memberships?.(id, ids)) ?? [];
    },
    isOn: (channel, person) => isPersonOn(tenant, channel, person),
    pair: async ({ by, approve, ...choice }) =>
      (await tenant.transaction((tx) => settlePairing(tx, by, choice, approve)))?.person,
  };
}
