// A turn's writes. Each checks the lease, and reports a `/stop` whose signal was lost.
import { type SQL, sql } from "drizzle-orm";
import { Interruption, type Journal, type Step } from "../agent/steps.ts";
import { type Db, isDatabaseError, json, rows } from "../db/database.ts";
import type { Conversation } from "../db/schema/conversations.ts";
import { messageOf } from "../text/clean.ts";
import type { Work } from "./feature.ts";
import { StoreFault } from "./interruptions.ts";
import { expectHeld, holds, lockHeld } from "./lease.ts";
import { type Charge, chargeTables } from "./metering.ts";
import type { StoredPrefix } from "./prefix.ts";

/** Which turn is being written. */
export interface TurnKey {
  id: string;
  conversation: Conversation;
  fromSeq: number;
  toSeq: number;
}

export interface StoredStep {
  id: number;
  turnId: string;
  body: Step;
}

export interface TurnJournal extends Journal<Db> {
  /** Model calls not yet stored. They go with the next write. */
  readonly charges: Charge[];
  /** Stores the turn's row and first steps, and a new prefix if there is one. */
  open(steps: Step[], prefix: StoredPrefix | undefined, work: Work[]): Promise<void>;
  guarded<T>(work: (tx: Db) => Promise<T>): Promise<T>;
}

/** A common table expression that stores `steps` if the one named `held` has a row. */
export function stepTable({ id, conversation }: TurnKey, steps: Step[]): SQL {
  return sql`journalled as (
    insert into talaria.steps (conversation_id, session, turn_id, body)
    select ${conversation.id}::uuid, ${conversation.session}::int, ${id}::uuid, step.body
    from held, json_array_elements(${json(steps)}) with ordinality as step(body, position) order by step.position)`;
}

export function openJournal(db: Db, key: TurnKey, stored: StoredStep[]): TurnJournal {
  const { id, conversation, fromSeq, toSeq } = key;
  const history = stored.map(({ body }) => body);
  const current = stored.filter(({ turnId }) => turnId === id).map(({ body }) => body);
  const charges: Charge[] = [];

  const record = (steps: Step[]): void => {
    history.push(...steps);
    current.push(...steps);
  };
  const write = async (to: Db, tables: SQL): Promise<{ stop_seq: number } | undefined> =>
    (
      await rows<{ stop_seq: number }>(to, sql`with ${tables} select stop_seq from held`).catch(asStoreFault)
    )[0];
  const guarded = <T>(work: (tx: Db) => Promise<T>): Promise<T> =>
    db
      .transaction(async (tx) => {
        expectHeld((await rows<{ stop_seq: number }>(tx, lockHeld(conversation)))[0], toSeq);
        return work(tx);
      })
      .catch(asStoreFault);

  return {
    history,
    current,
    charges,
    guarded,
    async open(steps, prefix, work) {
      const tables = sql`held as (
          update talaria.conversations set turn_id = ${id}, prefix = coalesce(${prefix ? JSON.stringify(prefix) : null}::json, prefix)
          where ${holds(conversation)} returning stop_seq),
        opened as (
          insert into talaria.turns (id, tenant, conversation_id, session, from_seq, to_seq, status)
          select ${id}::uuid, ${conversation.tenant}, ${conversation.id}::uuid, ${conversation.session}::int,
            ${fromSeq}::int, ${toSeq}::int, 'running' from held
          on conflict (id) do update set status = 'running'),
        ${stepTable(key, steps)}`;
      const withWork = async (tx: Db): Promise<{ stop_seq: number } | undefined> => {
        for (const item of work) await item(tx);
        return write(tx, tables);
      };
      const row = await (work.length ? guarded(withWork) : write(db, tables));
      if (row) record(steps);
      expectHeld(row, toSeq);
    },
    async append(...steps) {
      const row = await write(
        db,
        sql`held as (${lockHeld(conversation)}), ${stepTable(key, steps)}, ${chargeTables(charges.splice(0))}`,
      );
      if (row) record(steps);
      expectHeld(row, toSeq);
    },
    async commit(effect) {
      const result = await guarded(async (tx) => {
        const step = await effect(tx);
        await write(tx, sql`held as (${lockHeld(conversation)}), ${stepTable(key, [step])}`);
        return step;
      });
      record([result]);
      return result;
    },
  };
}

export function asStoreFault(error: unknown): never {
  throw !(error instanceof Interruption) && isDatabaseError(error) ? new StoreFault(messageOf(error)) : error;
}
