// Keeps a deleted tenant's rows and late writes from the next tenant of its name.
//
// Rows know their tenant only by name. So a tenant's handle reaches the database through a gate that shuts for
// good once this process sees the deletion. A process that has not looked for `TRUST_MS` looks before it goes on,
// and a name is given out again only after that long, and after its rows have been erased once more.
//
// A statement that has passed its gate may wait long for a connection, where no other process can see it. So its own
// process keeps moving the time of the deletion on until it has ended.

import { setTimeout as sleep } from "node:timers/promises";
import { and, eq, inArray, isNotNull, type SQL, sql } from "drizzle-orm";
import type { Deployment } from "../../config/schema.ts";
import { type Db, rows, secondsFromNow } from "../../db/database.ts";
import { gated } from "../../db/gated.ts";
import { eraseTenantRows } from "../../db/tenant-rows.ts";
import { conflict, notFound } from "../../text/refusal.ts";
import type { SettingsOrigin } from "./compose.ts";
import { storedTenants } from "./tables.ts";

/** It is longer than the time between two polls for changed tenants, so a healthy process never waits. */
const TRUST_MS = 3000;
/** A process needs a moment to notice that a statement is still under way, and to say so. */
const MARGIN_MS = 1000;
const LOOK_MS = 250;
/** Each time that it says so, the name is held for this long. */
const HOLD_MS = 2000;
/** No statement outlasts this, and a transaction meets its gate again before it commits. */
const LONGEST_STATEMENT_MS = 3600_000;
const PATIENCE_MS = 20_000;

export interface Fence {
  /** The database for this tenant. It stays the same object for as long as the tenant is not deleted. */
  dbFor(origin: SettingsOrigin): Db;
  /** Shuts the gate of each tenant that has been deleted. */
  review(): Promise<void>;
  /** Records that no tenant had been deleted by this reading of `performance.now()`. */
  confirm(at: number): void;
}

interface Gate {
  name: string;
  /** When the tenant was made from its template. A tenant of the file has no such time. */
  madeAt: number | undefined;
  shut: boolean;
  /** How many statements have passed it and not ended. */
  underWay: number;
  db: Db;
}

/** `isPolling` says whether other processes may delete tenants, and this one is looking out for that. */
export function createFence(db: Db, isPolling: () => boolean): Fence {
  const gates = new Map<string, Gate>();
  let confirmedAt = performance.now();
  let reviewing: Promise<void> | undefined;

  const confirm = (at: number): void => {
    confirmedAt = Math.max(confirmedAt, at);
  };
  const review = async (inside: Db = db): Promise<void> => {
    const [began, known] = [performance.now(), [...gates]];
    const { tenant, template, createdAt, deletedAt } = storedTenants;
    const found = await inside.select({ tenant, template, createdAt, deletedAt }).from(storedTenants);
    const byName = new Map(found.map((row) => [row.tenant, row]));
    for (const [name, gate] of known) {
      const row = byName.get(name);
      const madeAt = row?.template ? row.createdAt.getTime() : undefined;
      gate.shut ||= !!row?.deletedAt || madeAt !== gate.madeAt;
      if (gate.shut && gates.get(name) === gate) gates.delete(name);
    }
    confirm(began);
  };
  const isBehind = (): boolean => performance.now() - confirmedAt >= TRUST_MS && isPolling();
  const pass = (gate: Gate, inside?: Db): Promise<void> | undefined => {
    if (gate.shut) throw notFound("tenant");
    if (!isBehind()) return undefined;
    const verdict = (): Promise<void> | undefined =>
      gate.shut ? Promise.reject(notFound("tenant")) : undefined;
    // A transaction that waited for another connection could use up the pool.
    if (inside) return review(inside).then(verdict);
    reviewing ??= review().finally(() => {
      reviewing = undefined;
    });
    return reviewing.then(verdict);
  };

  const busy = new Set<Gate>();
  const watch = async (spare: Db): Promise<void> => {
    while (busy.size) {
      await sleep(LOOK_MS, undefined, { ref: false });
      const doubtful = [...busy].filter(({ underWay, shut }) => underWay && (shut || isBehind()));
      // If the database cannot be reached, the next round tries again.
      if (doubtful.length) await holdNames(spare, doubtful).catch(() => undefined);
      for (const gate of busy) if (!gate.underWay) busy.delete(gate);
    }
  };
  const count = (gate: Gate, change: number): void => {
    gate.underWay += change;
    if (!db.spare || busy.has(gate)) return;
    if (busy.add(gate).size === 1) void watch(db.spare);
  };

  return {
    review: () => review(),
    confirm,
    dbFor({ base, stored }) {
      const madeAt = base.template ? stored?.createdAt.getTime() : undefined;
      const known = gates.get(base.name);
      if (known && known.madeAt === madeAt) return known.db;
      if (known) known.shut = true;
      const gate: Gate = {
        name: base.name,
        madeAt,
        shut: false,
        underWay: 0,
        db: gated(
          db,
          (inside) => pass(gate, inside),
          (change) => count(gate, change),
        ),
      };
      gates.set(base.name, gate);
      return gate.db;
    },
  };
}

/** Keeps those of these names that have been deleted from being given out. */
async function holdNames(spare: Db, gates: Gate[]): Promise<void> {
  const { tenant, deletedAt } = storedTenants;
  const held = secondsFromNow((HOLD_MS - TRUST_MS - MARGIN_MS) / 1000);
  await spare
    .update(storedTenants)
    .set({ deletedAt: sql`greatest(${deletedAt}, ${held})` })
    .where(
      and(
        inArray(
          tenant,
          gates.map(({ name }) => name),
        ),
        isNotNull(deletedAt),
      ),
    );
}

const deleted = (name: string): SQL | undefined =>
  and(eq(storedTenants.tenant, name), isNotNull(storedTenants.deletedAt));

/** Erases only while the name is still marked as deleted, since it may be given to a new tenant at any moment. */
export function eraseDeleted(db: Db, name: string): Promise<void> {
  return eraseTenantRows(db, name, sql`exists (select from ${storedTenants} where ${deleted(name)})`);
}

/** Returns once no statement that may have passed the deleted tenant's gate is still running. */
async function outwaitStatements(db: Db, name: string): Promise<void> {
  const older = sql`select from (
      select deleted_at + make_interval(secs => ${(TRUST_MS + MARGIN_MS) / 1000}::float8) as shut_at
      from ${storedTenants} where ${deleted(name)}) t
    where shut_at > now() or exists (select from pg_stat_activity where datname = current_database()
      and usename = current_user and state = 'active' and pid <> pg_backend_pid() and query_start < shut_at)`;
  for (const deadline = performance.now() + PATIENCE_MS; (await rows(db, older)).length; await sleep(100))
    if (performance.now() > deadline)
      throw conflict("The earlier tenant of this name is still being deleted. Try again in a minute.");
}

/** Finishes the deletion of each of `names` that is marked as deleted, so that a new tenant may have the name. */
export async function freeNames(db: Db, { storage }: Deployment, names: readonly string[]): Promise<void> {
  const marked = await rows<{ tenant: string; revision: string; ageMs: number }>(
    db,
    sql`select tenant, revision, (extract(epoch from now() - deleted_at) * 1000)::float8 as "ageMs"
      from talaria.tenants where deleted_at is not null`,
  );
  for (const { tenant, revision, ageMs } of marked.filter(({ tenant }) => names.includes(tenant))) {
    // An embedded store has one process, whose gate shut with the deletion.
    if (storage.database_url && ageMs < LONGEST_STATEMENT_MS) await outwaitStatements(db, tenant);
    await eraseDeleted(db, tenant);
    await db.delete(storedTenants).where(and(deleted(tenant), eq(storedTenants.revision, revision)));
  }
}
