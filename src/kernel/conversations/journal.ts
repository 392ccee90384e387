// A turn's writes. Each checks the lease, and reports a `/stop` whose signal was lost.
// After an erasure they are refused, as they may hold the erased text. Only a tool's effect keeps its result.

import type { SQL } from "drizzle-orm";
import { Interruption, type Journal, type Step, sourcesOf } from "../../agent/steps.ts";
import { type Db, isDatabaseError, json, quickRows, rows, secondsFromNow } from "../../db/database.ts";
import { sql } from "../../db/sql.ts";
import { messageOf } from "../../text/clean.ts";
import type { Charge } from "../tenants/metering.ts";
import { chargeTables } from "../tenants/metering.ts";
import type { Conversation, InTransaction, Tenant } from "../types.ts";
import { Outdated, Stopped, StoreFault } from "./interruptions.ts";
import { expectHeld, explainRefusal, holds, holdsCurrent, lockHeld } from "./lease.ts";
import { isSupplied } from "./request.ts";
import type { StoredPrefix } from "./tables.ts";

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

export interface Opening {
  steps: Step[];
  prefix: StoredPrefix | undefined;
  /** When the turn began, by `performance.now()`. */
  began: number;
}

/** After this long, a turn that has written nothing is stored, so that the console shows it and a crash resumes it. */
const OPEN_WITHIN_MS = 1000;

export interface TurnJournal extends Journal<Tenant> {
  /** Model calls not yet stored. They go with the next write. */
  readonly charges: Charge[];
  /** The prefix in use. */
  prefix(): StoredPrefix | null;
  /** Stores the turn's row and first steps, and a new prefix if there is one. */
  open(steps: Step[], prefix: StoredPrefix | undefined, work: InTransaction[]): Promise<void>;
  /** As `open`, but a turn that ends within a moment, with no other write, stores its opening with its end. */
  openLater(steps: Step[], prefix: StoredPrefix | undefined): void;
  /** Stores an opening that was put off. Each of the journal's own writes does so first. */
  stored(): Promise<void>;
  /** As `stored`, for a turn that is about to end as cancelled. */
  stopped(): Promise<void>;
  /** Runs the turn's last statement, which is given the opening if that is still put off. */
  end(commit: (opening: Opening | undefined) => Promise<void>): Promise<void>;
  /** Runs a transaction that commits only while the lease is held. */
  guarded<T>(work: InTransaction<T>): Promise<T>;
  /** Starts a new session, with nothing of the old one. Pass the work to `open`. */
  newSession(): InTransaction;
  /** The journal of the sub-agent that this call started, with what an earlier attempt stored. */
  under(parentCall: string): Promise<Journal<Tenant>>;
}

/** A common table expression that stores `steps` if the one named `held` has a row. */
export function stepTable(
  { id, conversation }: TurnKey,
  steps: Step[],
  parentCall: string | null = null,
): SQL {
  return sql`journalled as (
    insert into talaria.steps (conversation_id, session, turn_id, parent_call, body, sources)
    select ${conversation.id}::uuid, ${conversation.session}::int, ${id}::uuid, ${parentCall}::text, step.body,
      array(select json_array_elements_text(${json(steps.map(sourcesOf))}->(step.position::int - 1)))
    from held, json_array_elements(${json(steps)}) with ordinality as step(body, position) order by step.position)`;
}

/** The value of the conversation's `prefix` after a turn that has built this one, or none. */
export function prefixOrSame(prefix: StoredPrefix | undefined): SQL {
  return sql`coalesce(${prefix ? JSON.stringify(prefix) : null}::json, prefix)`;
}

/** The database's time for a reading of `performance.now()`. */
export function timeOf(began: number): SQL {
  return secondsFromNow((began - performance.now()) / 1000);
}

type Held = { stop_seq: number; erasures: number; last_seq: number } | undefined;

async function write(to: Db, tables: SQL): Promise<Held> {
  const [row] = await quickRows<Held>(
    to,
    sql`with ${tables} select stop_seq, erasures, last_seq from held`,
  ).catch(asStoreFault);
  return row;
}

/** As `guarded`, in one round trip. `statement` must write only if the table `allowed` has a row. */
export async function writeIfAllowed(
  db: Db,
  { conversation, toSeq }: TurnKey,
  statement: SQL,
): Promise<void> {
  const tables = sql`held as (${lockHeld(conversation)}),
    allowed as (select from held where stop_seq <= ${toSeq}), written as (${statement})`;
  expectHeld(await write(db, tables), toSeq);
}

function guard<T>(
  tenant: Tenant,
  { conversation, toSeq }: TurnKey,
  work: InTransaction<T>,
  condition: typeof holds = holds,
): Promise<T> {
  return tenant
    .transaction(async (tx) => {
      const [row] = await rows<Held>(tx.db, lockHeld(conversation, condition));
      expectHeld(row ?? (await explainRefusal(tx.db, conversation, toSeq)), toSeq);
      return work(tx);
    })
    .catch(asStoreFault);
}

/** Returns only if the write took place and the turn may go on. */
async function settle(db: Db, { conversation, toSeq }: TurnKey, row: Held): Promise<void> {
  if (!row) return explainRefusal(db, conversation, toSeq).catch(asStoreFault);
  expectHeld(row, toSeq);
  if (row.erasures !== conversation.erasures) throw new Outdated();
  // This is how the turn learns, at no cost, that more has been said.
  conversation.lastSeq = Math.max(conversation.lastSeq, row.last_seq);
}

/** The writes that a turn and its sub-agents have in common. */
function writer(
  tenant: Tenant,
  key: TurnKey,
  charges: Charge[],
  parentCall: string | null,
  current: readonly Step[],
  record: (steps: Step[]) => void,
  opened?: () => Promise<void>,
): Pick<Journal<Tenant>, "append" | "commit"> {
  const { db } = tenant;
  const { conversation } = key;
  const cannotRepeat = (step: Step): boolean =>
    step.kind === "result" && current.some((mark) => mark.kind === "started" && mark.callId === step.callId);
  return {
    async append(...steps) {
      await opened?.();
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
      await opened?.();
      const { step, row } = await guard(tenant, key, async (tx) => {
        const step = await effect(tx);
        const tables = sql`held as (${lockHeld(conversation)}), ${stepTable(key, [step], parentCall)}`;
        return { step, row: await write(tx.db, tables) };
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
    where ${holdsCurrent(conversation)} returning stop_seq, erasures, last_seq`;
}

/** The turn's own steps are the last ones, past `afterStep`. A retried turn may have earlier ones, as history. */
export function openJournal(
  tenant: Tenant,
  key: TurnKey,
  stored: StoredStep[],
  afterStep: number = 0,
): TurnJournal {
  const { db } = tenant;
  const { id, conversation, fromSeq, toSeq } = key;
  const history = stored.map(({ body }) => body);
  const lastOfOthers = stored.findLastIndex((step) => step.turnId !== id || step.id <= afterStep);
  const current = history.slice(lastOfOthers + 1).filter((step) => !isSupplied(step));
  const charges: Charge[] = [];
  let inUse = conversation.prefix;

  const record = (steps: Step[]): void => {
    history.push(...steps);
    current.push(...steps.filter((step) => !isSupplied(step)));
  };
  const open = async ({ steps, prefix, began }: Opening, work: InTransaction[]): Promise<Held> => {
    const tables = sql`held as (
        update talaria.conversations set turn_id = ${id}, prefix = ${prefixOrSame(prefix)}
        where ${holdsCurrent(conversation)} returning stop_seq, erasures, last_seq),
      opened as (
        insert into talaria.turns (id, tenant, conversation_id, session, from_seq, to_seq, status, created_at)
        select ${id}::uuid, ${conversation.tenant}, ${conversation.id}::uuid, ${conversation.session}::int,
          ${fromSeq}::int, ${toSeq}::int, 'running', ${timeOf(began)} from held
        on conflict (id) do update set status = 'running', session = excluded.session),
      ${stepTable(key, steps)}`;
    const withWork = async (tx: Tenant): Promise<Held> => {
      for (const item of work) await item(tx);
      return write(tx.db, tables);
    };
    return work.length ? guard(tenant, key, withWork, holdsCurrent) : write(db, tables);
  };
  let putOff: { opening: Opening; timer: NodeJS.Timeout } | undefined;
  let storing = Promise.resolve();
  const opened = (): Promise<void> => {
    if (putOff) storing = open(putOff.opening, []).then((row) => settle(db, key, row));
    clearTimeout(putOff?.timer);
    putOff = undefined;
    return storing;
  };

  return {
    history,
    current,
    charges,
    guarded: (work) => opened().then(() => guard(tenant, key, work)),
    prefix: () => inUse,
    stored: opened,
    async stopped() {
      // A turn that was stopped ends whether or not its opening could be stored.
      storing = opened().catch((error: unknown) =>
        error instanceof Stopped ? undefined : Promise.reject(error),
      );
      await storing;
    },
    async end(commit) {
      const taken = putOff;
      if (!taken) return storing.then(() => commit(undefined));
      clearTimeout(taken.timer);
      putOff = undefined;
      await commit(taken.opening).catch((error: unknown) => {
        putOff = taken;
        throw error;
      });
    },
    openLater(steps, prefix) {
      inUse = prefix ?? inUse;
      record(steps);
      // If that fails, so does the turn's next write.
      const timer = setTimeout(() => opened().catch(() => undefined), OPEN_WITHIN_MS);
      putOff = { opening: { steps, prefix, began: performance.now() }, timer };
    },
    ...writer(tenant, key, charges, null, current, record, opened),
    newSession() {
      history.length = 0;
      conversation.session++;
      return (tx) =>
        rows(
          tx.db,
          sql`update talaria.conversations set session = ${conversation.session} where id = ${conversation.id}`,
        );
    },
    async under(parentCall) {
      const steps = await loadSteps(db, conversation, id, parentCall);
      return {
        history: steps,
        current: steps,
        ...writer(tenant, key, charges, parentCall, steps, (added) => steps.push(...added)),
      };
    },
    async open(steps, prefix, work) {
      await opened();
      inUse = prefix ?? inUse;
      const row = await open({ steps, prefix, began: performance.now() }, work);
      if (row) record(steps);
      await settle(db, key, row);
    },
  };
}

/** Returns the steps of a turn's own agent, or with `parentCall` those of a sub-agent. */
export async function loadSteps(
  db: Db,
  conversation: Pick<Conversation, "id">,
  turnId: string,
  parentCall: string | null,
): Promise<Step[]> {
  const found = await rows<{ body: Step }>(
    db,
    sql`select body from talaria.steps
      where conversation_id = ${conversation.id} and session = (select session from talaria.turns where id = ${turnId})
        and turn_id = ${turnId} and parent_call is not distinct from ${parentCall}::text order by id`,
  ).catch(asStoreFault);
  return found.map(({ body }) => body);
}

export function asStoreFault(error: unknown): never {
  throw !(error instanceof Interruption) && isDatabaseError(error) ? new StoreFault(messageOf(error)) : error;
}
