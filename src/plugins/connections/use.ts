// Hands out a person's token: only in their own turn, and only in their own DM.

import { and, eq, sql } from "drizzle-orm";
import {
  audiencePair,
  type ChatContext,
  type Connection,
  type Connector,
  type ConversationKey,
  pause,
  SignInNeeded,
  splitPerson,
  type Tenant,
  type Turn,
} from "../../sdk/index.ts";
import { readable, rows, secondsFromNow } from "../../sdk/tables.ts";
import { isRecord } from "../../sdk/text.ts";
import { LEASE_SECONDS, refreshGrant } from "./provider.ts";
import { UNLEASED } from "./revoke.ts";
import { type Held, openGrant, sealGrant } from "./sealed.ts";
import { findGrant } from "./store.ts";
import { type GrantRow, grants, personalChats } from "./tables.ts";

const WAIT_MS = 100;
const SAVE_TRIES = 10;

/** Whether only the actor can read the conversation. Work that they started may run in someone else's DM. */
export async function isOwnDm({ tenant, conversation, actor: { person } }: ChatContext): Promise<boolean> {
  if (conversation.kind !== "dm" || !person) return false;
  if (audiencePair(conversation.audience)[1] === splitPerson(person).id) return true;
  const typed = sql`select from ${readable.messages} m join ${readable.conversations} c on c.id = m.conversation_id
    where m.tenant = ${tenant.name} and m.person = ${person} and c.audience = ${conversation.audience}
      and m.kind in ('chat', 'command', 'queued_command') and m.detail->>'relayed' is null limit 1`;
  return (await rows(tenant.db, typed)).length > 0;
}

export async function isPersonal(
  { db, name }: Tenant,
  { audience }: Pick<ConversationKey, "audience">,
): Promise<boolean> {
  const here = and(eq(personalChats.tenant, name), eq(personalChats.audience, audience));
  return (await db.$count(personalChats, here)) > 0;
}

const progress = (): { marked?: boolean } => ({});

/** Call it before anything that a token fetched enters the turn's DM, so that no crash leaves that unmarked. */
export async function markPersonal(turn: Turn): Promise<void> {
  const { tenant, conversation, actor } = turn;
  if (turn.once(progress).marked) return;
  await tenant.db
    .insert(personalChats)
    .values({ tenant: tenant.name, audience: conversation.audience, person: actor.person ?? "" })
    .onConflictDoNothing();
  turn.once(progress).marked = true;
}

export function connectionOf(turn: Turn, name: string): Connection {
  return { use: (work) => useToken(turn, name, (token) => markPersonal(turn).then(() => work(token))) };
}

/** Throws `SignInNeeded` unless the actor has a token that can be used here. */
export function expectToken(turn: Turn, name: string): Promise<void> {
  return useToken(turn, name, async () => undefined);
}

async function useToken<T>(turn: Turn, name: string, work: (token: string) => Promise<T>): Promise<T> {
  const { tenant, signal } = turn;
  const connector = tenant.connectors.get(name);
  if (!connector) throw new Error(`No plug-in has a connector named ${name}.`);
  const { person } = turn.actor;
  const row = person && (await isOwnDm(turn)) ? await findGrant(tenant, connector, person) : undefined;
  const held = usable(tenant, row);
  if (!row) throw new SignInNeeded();
  if ((held.staleAt ?? Number.POSITIVE_INFINITY) > tenant.now().getTime()) {
    try {
      return await withToken(held, work);
    } catch (error) {
      if (!(error instanceof SignInNeeded) || error.lacksScope) throw error;
    }
  }
  return withToken(await renewed(tenant, connector, row, signal), work);
}

function usable(tenant: Tenant, row: GrantRow | undefined): Held {
  if (!row || row.lapsed) throw new SignInNeeded();
  const held = openGrant(tenant, row);
  if (held) return held;
  tenant.log.error(
    "server.secret_key does not open a person's token. List the earlier key under server.old_secret_keys.",
  );
  throw new SignInNeeded();
}

/** A service may repeat a request's headers, and the token must reach neither the model nor the history. */
async function withToken<T>({ accessToken }: Held, work: (token: string) => Promise<T>): Promise<T> {
  const hidden = (value: unknown): unknown => {
    if (typeof value === "string") return value.replaceAll(accessToken, "[token]");
    if (Array.isArray(value)) return value.map(hidden);
    if (!isRecord(value) || Object.getPrototypeOf(value) !== Object.prototype) return value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, hidden(item)]));
  };
  try {
    return hidden(await work(accessToken)) as T;
  } catch (error) {
    if (error instanceof Error && error.message.includes(accessToken))
      throw new Error(String(hidden(error.message)));
    throw error;
  }
}

/** A refresh token works once, so one process takes a lease and the others wait for what it stores. */
async function renewed(
  tenant: Tenant,
  connector: Connector,
  seen: GrantRow,
  signal: AbortSignal,
): Promise<Held> {
  const { db } = tenant;
  const unchanged = and(eq(grants.id, seen.id), eq(grants.version, seen.version));
  for (;;) {
    const [leased] = await db
      .update(grants)
      .set({ leaseUntil: secondsFromNow(LEASE_SECONDS) })
      .where(and(unchanged, eq(grants.lapsed, false), UNLEASED))
      .returning();
    if (leased) break;
    const [row] = await db.select().from(grants).where(eq(grants.id, seen.id));
    if (row?.version !== seen.version || row.lapsed) return usable(tenant, row);
    await pause(WAIT_MS, signal);
    signal.throwIfAborted();
  }
  // From here nothing heeds the turn's signal, since a new token that is not stored ends the connection.
  const save = async (set: Partial<GrantRow>): Promise<void> => {
    for (let tries = 1; ; tries++) {
      try {
        return void (await db
          .update(grants)
          .set({ ...set, leaseUntil: null })
          .where(unchanged));
      } catch (error) {
        if (tries === SAVE_TRIES) throw error;
        await pause(WAIT_MS * tries, new AbortController().signal);
      }
    }
  };
  const old = usable(tenant, seen);
  const fresh = await (old.refreshToken
    ? refreshGrant(tenant, connector, old)
    : Promise.reject(new SignInNeeded())
  ).catch(async (error: unknown) => {
    await save(error instanceof SignInNeeded ? { lapsed: true } : {});
    throw error;
  });
  const grant = { ...fresh, refreshToken: fresh.refreshToken ?? old.refreshToken };
  await save({
    sealed: sealGrant(tenant, seen, grant),
    scopes: grant.scopes ?? seen.scopes,
    version: seen.version + 1,
  });
  return grant;
}
