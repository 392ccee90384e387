// Reads the tenants and settings that are kept in the database, and opens and seals their secrets.
import { and, arrayOverlaps, eq, inArray, isNull, ne, sql } from "drizzle-orm";
import { SetupError } from "../../config/error.ts";
import { NOTHING_OWN, type OwnConfig } from "../../config/own-settings.ts";
import type { Deployment } from "../../config/schema.ts";
import { type Db, rows } from "../../db/database.ts";
import { seal, unseal } from "../../text/seal.ts";
import { settingsVersions, storedTenants } from "./tables.ts";

export type SettingsVersion = typeof settingsVersions.$inferSelect;

export type StoredTenant = typeof storedTenants.$inferSelect & { current: SettingsVersion | null };

/** The signal that a stored tenant was made, changed or deleted. */
export const TENANTS_CHANGED = "tenants";

const live = isNull(storedTenants.deletedAt);

/** All stored tenants, or the named ones, oldest first. */
export async function readStored(db: Db, names?: string[]): Promise<Map<string, StoredTenant>> {
  const found = await db
    .select({ row: storedTenants, current: settingsVersions })
    .from(storedTenants)
    .leftJoin(
      settingsVersions,
      and(
        eq(settingsVersions.tenant, storedTenants.tenant),
        eq(settingsVersions.version, storedTenants.version),
      ),
    )
    .where(and(live, names && inArray(storedTenants.tenant, names)))
    .orderBy(storedTenants.createdAt, storedTenants.tenant);
  return new Map(found.map(({ row, current }) => [row.tenant, { ...row, current }]));
}

/** A checksum of all stored tenants, for polling. Deleted ones count, or it could return to an earlier value. */
export async function overallRevision(db: Db): Promise<string> {
  const [row] = await rows<{ revision: string }>(
    db,
    sql`select count(*) || ':' || coalesce(sum(hashtext(revision::text)), 0) as revision
      from talaria.tenants`,
  );
  return row?.revision ?? "";
}

export async function revisions(db: Db): Promise<Map<string, string>> {
  const { tenant, revision } = storedTenants;
  const found = await db.select({ tenant, revision }).from(storedTenants).where(live);
  return new Map(found.map((row) => [row.tenant, row.revision]));
}

/** Makes writes to stored tenants take turns, and returns which of `claims` another of them has. */
export async function lockAndFindClaimed(tx: Db, tenant: string, claims: string[]): Promise<Set<string>> {
  await rows(tx, sql`select pg_advisory_xact_lock(hashtext('talaria stored tenants'))`);
  if (claims.length === 0) return new Set();
  const others = await tx
    .select({ claims: storedTenants.claims })
    .from(storedTenants)
    .where(and(live, ne(storedTenants.tenant, tenant), arrayOverlaps(storedTenants.claims, claims)));
  return new Set(others.flatMap((other) => other.claims));
}

export function sealSecrets(
  { secrets }: OwnConfig,
  tenant: string,
  secretKey: string | undefined,
): string | null {
  return secretKey && Object.keys(secrets).length ? seal(JSON.stringify(secrets), secretKey, tenant) : null;
}

/** Decrypts a version's secrets. If none of the operator's keys opens them, the result is `locked` and has none. */
export function ownOf(
  version: SettingsVersion | null | undefined,
  { server }: Deployment,
): OwnConfig & { locked?: true } {
  if (!version) return NOTHING_OWN;
  const { settings, keyDigests, sealed, tenant } = version;
  if (!sealed) return { settings, keyDigests, secrets: {} };
  for (const key of [server.secret_key, ...server.old_secret_keys]) {
    const text = key && unseal(sealed, key, tenant);
    if (text) return { settings, keyDigests, secrets: JSON.parse(text) };
  }
  return { settings, keyDigests, secrets: {}, locked: true };
}

export function expectUnlocked<Opened extends { locked?: true }>(own: Opened): Opened {
  if (!own.locked) return own;
  throw new SetupError(
    "server.secret_key does not open the stored secrets. The operator can list the earlier key under server.old_secret_keys, or an admin can enter each secret again.",
  );
}
