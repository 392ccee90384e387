// A turn's writes. Each checks the lease, and reports a `/stop` whose signal was lost.
// After an erasure they are refused, as they may hold the erased text. Only a tool's effect keeps its result.
import { type SQL, sql } from "drizzle-orm";
import { Interruption, type Journal, type Step } from "../../agent/steps.ts";
import { type Db, isDatabaseError, json, quickRows, rows } from "../../db/database.ts";
import type { InTransaction } from "../../sdk/plugin.ts";
import { messageOf } from "../../text/clean.ts";
import { type Charge, chargeTables } from "../runner/metering.ts";
import type { StoredPrefix } from "../runner/prefix.ts";
import { isSupplied } from "../runner/request.ts";
import { Outdated, StoreFault } from "./interruptions.ts";
import { expectHeld, explainRefusal, holds, holdsCurrent, lockHeld } from "./lease.ts";
import type { Conversation } from "./tables.ts";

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
  open(steps: Step[], prefix: StoredPrefix | undefined, work: InTransaction[]): Promise<void>;
  guarded<T>(work: (tx: Db) => Promise<T>): Promise<T>;
  /** Starts a new session, with nothing of the old one. Pass the work to `open`. */
  newSession(): InTransaction;
  /** The journal of the sub-agent that this call started, with what an earlier attempt stored. */
  under(parentCall: string): Promise<Journal<Db>>;
}

/** A common table expression that stores `steps` if the one named `held` has a row. */
export function stepTable(
  { id, conversation }: TurnKey,
  steps: Step[],
  parentCall: string | null = null,
): SQL {
  return sql`journalled as (
    insert into talaria.steps (conversation_id, session, turn_id, parent_call, body)
    select ${conversation.id}::uuid, ${conversation.session}::int, ${id}::uuid, ${parentCall}::text, step.body
    from held, json_array_elements(${json(steps)}) with ordinality as step(body, position) order by step.position)`;
}

type Held = { stop_seq: number; erasures: number } | undefined;

async function write(to: Db, tables: SQL): Promise<Held> {
  const [row] = await quickRows<Held>(to, sql`with ${tables} select stop_seq, erasures from held`).catch(
    asStoreFault,
  );
  return row;
}

function guard<T>(
  db: Db,
  { conversation, toSeq }: TurnKey,
  work: (tx: Db) => Promise<T>,
  condition: typeof holds = holds,
): Promise<T> {
  return db
    .transaction(async (tx) => {
      const [row] = await rows<Held>(tx, lockHeld(conversation, condition));
      expectHeld(row ?? (await explainRefusal(tx, conversation, toSeq)), toSeq);
      return work(tx);
    })
    .catch(asStoreFault);
}

/** Returns only if the write took place and the turn may go on. */
async function settle(db: Db, { conversation, toSeq }: TurnKey, row: Held): Promise<void> {
  if (!row) return explainRefusal(db, conversation, toSeq).catch(asStoreFault);
  expectHeld(row, toSeq);
  if (row.erasures !== conversation.erasures) throw new Outdated();
}

/** The writes that a turn and its sub-agents have in common. */
function writer(
  db: Db,
  key: TurnKey,
  charges: Charge[],
  parentCall: string | null,
  current: readonly Step[],
  record: (steps: Step[]) => void,
): Pick<Journal<Db>, "append" | "commit"> {
  const { conversation } = key;
  const cannotRepeat = (step: Step): boolean =>
    step.kind === "result" && current.some((mark) => mark.kind === "started" && mark.callId === step.callId);
  return {
    async append(...steps) {
      const summary = parentCall === null ? steps.find((step) => step.kind === "summary") : undefined;
      const held = summary
        ? skipSummarised(conversation, summary.keep - steps.indexOf(summary))
        : lockHeld(conversation, steps.some(cannotRepeat) ? holds : holdsCurrent);
      const row = await write(
        db,
        sql`held as (${held}), ${stepTable(key, steps, parentCall)}, ${chargeTables(charges.splice(0))}`,
      );
      if (row) record(steps);
      await settle(db, key, row);
    },
    async commit(effect) {
      const { step, row } = await guard(db, key, async (tx) => {
        const step = await effect(tx);
        const tables = sql`held as (${lockHeld(conversation)}), ${stepTable(key, [step], parentCall)}`;
        return { step, row: await write(tx, tables) };
      });
      record([step]);
      await settle(db, key, row);
      return step;
    },
  };
}

/** Has later turns read only the last `keep` of the steps stored so far. */
function skipSummarised(conversation: Conversation, keep: number): SQL {
  return sql`update talaria.conversations set history_from = greatest(history_from, (
      select id from talaria.steps
      where conversation_id = ${conversation.id} and session = ${conversation.session} and parent_call is null
      order by id desc offset ${Math.max(0, keep - 1)}::int limit 1))
    where ${holdsCurrent(conversation)} returning stop_seq, erasures`;
}

export function openJournal(db: Db, key: TurnKey, stored: StoredStep[]): TurnJournal {
  const { id, conversation, fromSeq, toSeq } = key;
  const history = stored.map(({ body }) => body);
  const current = stored
    .filter(({ turnId, body }) => turnId === id && !isSupplied(body))
    .map(({ body }) => body);
  const charges: Charge[] = [];

  const record = (steps: Step[]): void => {
    history.push(...steps);
    current.push(...steps.filter((step) => !isSupplied(step)));
  };
  const guarded = <T>(work: (tx: Db) => Promise<T>): Promise<T> => guard(db, key, work);

  return {
    history,
    current,
    charges,
    guarded,
    ...writer(db, key, charges, null, current, record),
    newSession() {
      history.length = 0;
      conversation.session++;
      return (tx) =>
        rows(
          tx,
          sql`update talaria.conversations set session = ${conversation.session} where id = ${conversation.id}`,
        );
    },
    async under(parentCall) {
      const found = await rows<{ body: Step }>(
        db,
        sql`select body from talaria.steps
          where conversation_id = ${conversation.id} and session = ${conversation.session} and id >= ${conversation.historyFrom}
            and turn_id = ${id} and parent_call = ${parentCall} order by id`,
      ).catch(asStoreFault);
      const steps = found.map(({ body }) => body);
      return {
        history: steps,
        current: steps,
        ...writer(db, key, charges, parentCall, steps, (added) => steps.push(...added)),
      };
    },
    async open(steps, prefix, work) {
      const tables = sql`held as (
          update talaria.conversations set turn_id = ${id}, prefix = coalesce(${prefix ? JSON.stringify(prefix) : null}::json, prefix)
          where ${holdsCurrent(conversation)} returning stop_seq, erasures),
        opened as (
          insert into talaria.turns (id, tenant, conversation_id, session, from_seq, to_seq, status)
          select ${id}::uuid, ${conversation.tenant}, ${conversation.id}::uuid, ${conversation.session}::int,
            ${fromSeq}::int, ${toSeq}::int, 'running' from held
          on conflict (id) do update set status = 'running'),
        ${stepTable(key, steps)}`;
      const withWork = async (tx: Db): Promise<Held> => {
        for (const item of work) await item(tx);
        return write(tx, tables);
      };
      const row = await (work.length ? guard(db, key, withWork, holdsCurrent) : write(db, tables));
      if (row) record(steps);
      await settle(db, key, row);
    },
  };
}

export function asStoreFault(error: unknown): never {
  throw !(error instanceof Interruption) && isDatabaseError(error) ? new StoreFault(messageOf(error)) : error;
}
