// A shared channel's way in. Each event goes to the tenants that hold what it is about, and to no other.

import { sql } from "drizzle-orm";
import { sharedApp } from "../../config/channels.ts";
import { SHARED } from "../../config/shared.ts";
import { stringArray } from "../../db/arrays.ts";
import { type Db, rows } from "../../db/database.ts";
import type { ChatTarget, Intake } from "../../sdk/receiving.ts";
import { Refusal } from "../../text/refusal.ts";
import { channelStore } from "../ingress/channel-store.ts";
import { chatAt } from "../ingress/context.ts";
import { personOf } from "../ingress/keys.ts";
import { intakeOf } from "../ingress/receive.ts";
import { deactivations } from "../ingress/tables.ts";
import type { Kernel } from "../kernel.ts";
import type { Tenant } from "../types.ts";
import { type Arrival, acceptShared, enter, Lacking, tenantIn } from "./accept.ts";
import { stamped } from "./confine.ts";
import { holdersOf, keptByAnyone, recordOwner, sentByAnyone } from "./owners.ts";
import { chatIdOf } from "./routing.ts";

const MOST_TRIES = 10;

/** Runs a transaction that takes events, and again whenever it lacked something. */
export async function whileLacking<T>(transaction: () => Promise<T>): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await transaction();
    } catch (error) {
      if (!(error instanceof Lacking) || tries === MOST_TRIES) throw error;
      await error.fetch();
    }
  }
}

const storeOf = ({ db }: Tenant, channel: string): Intake["store"] => ({
  ...channelStore(db, SHARED, channel),
  sent: (receipt) => sentByAnyone(db, channel, receipt),
});

/** For a hook, where each call commits by itself. */
export function sharedHookIntake(kernel: Kernel, lobby: Tenant, channel: string): Intake {
  const run = <T>(work: (intake: Intake) => Promise<T>): Promise<T> =>
    whileLacking(() => lobby.transaction((tx) => withSharedIntake({ kernel, tx, channel }, work)));
  return {
    store: storeOf(lobby, channel),
    async serves(chatId) {
      const isRouted = (): boolean => kernel.tenants.routing.of(channel)?.tenantOfChat.has(chatId) === true;
      // A route that was added a moment ago may not have reached this process.
      return isRouted() || kernel.tenants.sync().then(isRouted);
    },
    accept: (incoming) => whileLacking(() => acceptShared({ kernel, tx: lobby, channel }, incoming)),
    withdraw: (ids) => run((intake) => intake.withdraw(ids)),
    revise: (ids, text) => run((intake) => intake.revise(ids, text)),
    withdrawThread: (thread) => run((intake) => intake.withdrawThread(thread)),
    kept: (which) => run((intake) => intake.kept(which)),
    carry: (from, to, how) => run((intake) => intake.carry(from, to, how)),
    deactivate: (userId) => run((intake) => intake.deactivate(userId)),
    activate: (userId) => run((intake) => intake.activate(userId)),
  };
}

/** The transaction is the lobby's, so before it commits it has to pass the gate of each tenant that it wrote for. */
export async function withSharedIntake<T>(
  arrival: Arrival,
  work: (intake: Intake) => Promise<T>,
): Promise<T> {
  const entered = new Set<Db>();
  const result = await work(sharedIntake({ ...arrival, entered }));
  try {
    for (const { gate } of entered) await gate?.(arrival.tx.db);
  } catch (error) {
    throw error instanceof Refusal ? new Lacking(arrival.kernel.tenants.sync) : error;
  }
  return result;
}

function sharedIntake(arrival: Arrival): Intake {
  const { kernel, tx, channel } = arrival;
  const { db } = tx;
  /** A halted tenant runs nothing, but what the platform has deleted must leave it too. */
  const intakesOf = (found: { tenant: string }[]): [string, Intake][] =>
    [...new Set(found.map(({ tenant }) => tenant))].flatMap((name) => {
      const known = kernel.tenants.manageable().get(name);
      const tenant = known && enter(arrival, known);
      return tenant ? [[name, intakeOf({ tenant, channel })]] : [];
    });
  const sharing = (): Tenant[] =>
    kernel.tenants.all().filter(({ channels }) => sharedApp(channels.get(channel)));
  /** A chat may have been another tenant's before, so every tenant's key for it is tried. */
  const conversationsAt = (chat: ChatTarget): Promise<{ id: string; tenant: string }[]> => {
    const tenants = sharing();
    const keys = tenants.map((tenant) => chatAt({ tenant, channel }, chat).key.sessionKey);
    const column = sql.raw(chat.scope.thread === undefined ? "audience" : "session_key");
    return rows(
      db,
      sql`select id, tenant from unnest(${stringArray(tenants.map(({ name }) => name))}, ${stringArray(keys)}) as k(tenant, ${column})
        join talaria.conversations using (tenant, ${column}) order by tenant`,
    );
  };
  return {
    store: storeOf(tx, channel),
    serves: async (chatId) =>
      (arrival.table ?? kernel.tenants.routing.of(channel))?.tenantOfChat.has(chatId) === true,
    accept: (incoming) => acceptShared(arrival, incoming),
    async withdraw(given) {
      const ids = [given].flat();
      // Events come in any order. If the withdrawal is first, this refuses the message.
      await recordOwner(db, channel, ids, SHARED);
      const holders = await holdersOf(db, channel, ids);
      for (const [name, intake] of intakesOf(holders))
        await intake.withdraw([
          ...new Set(holders.flatMap(({ key, tenant }) => (tenant === name ? key : []))),
        ]);
    },
    async revise(ids, text) {
      for (const [, intake] of intakesOf(await holdersOf(db, channel, [ids].flat())))
        await intake.revise(ids, text);
    },
    async withdrawThread(thread) {
      for (const [, intake] of intakesOf(await conversationsAt(thread))) await intake.withdrawThread(thread);
    },
    kept: async ({ chat, after }) =>
      keptByAnyone(db, channel, chat && (await conversationsAt(chat)).map(({ id }) => id), after),
    async carry(from, to, how) {
      const { tenantOfChat } = arrival.table ?? kernel.tenants.routing.of(channel) ?? {};
      const name = tenantOfChat?.get(chatIdOf(from));
      const tenant = name && name === tenantOfChat?.get(chatIdOf(to)) && tenantIn(arrival, name);
      if (tenant) await intakeOf({ tenant, channel }).carry(from, stamped(to, { id: "" }), how);
    },
    async deactivate(userId) {
      const person = personOf(channel, userId);
      // The lobby's row bars them from the tenants that have never heard from them.
      await db
        .insert(deactivations)
        .values({ tenant: SHARED, person, byPlatform: true })
        .onConflictDoNothing();
      const knowing = await rows<{ tenant: string }>(
        db,
        sql`select tenant from unnest(${stringArray(sharing().map(({ name }) => name))}) as k(tenant)
          where exists (select from talaria.messages m where m.tenant = k.tenant and person = ${person}) order by tenant`,
      );
      for (const [, intake] of intakesOf(knowing)) await intake.deactivate(userId);
    },
    async activate(userId) {
      const person = personOf(channel, userId);
      await rows(db, sql`delete from talaria.deactivations where tenant = ${SHARED} and person = ${person}`);
      const barring = await rows<{ tenant: string }>(
        db,
        sql`select tenant from talaria.deactivations
          where tenant = any (${stringArray(sharing().map(({ name }) => name))}) and person = ${person} order by tenant`,
      );
      for (const [, intake] of intakesOf(barring)) await intake.activate(userId);
    },
  };
}
