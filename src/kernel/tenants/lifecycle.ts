// What the operator does with tenants that are not in the file: make one, replace its key, and delete it.

import { randomUUID } from "node:crypto";
import { and, eq, isNotNull, isNull, lt, type SQL, sql } from "drizzle-orm";
import { shortName } from "../../config/own-fields.ts";
import { NOTHING_OWN } from "../../config/own-settings.ts";
import { claimsOf } from "../../config/tenant.ts";
import { secondsFromNow } from "../../db/database.ts";
import { hasTenantRows } from "../../db/tenant-rows.ts";
import { messageOf } from "../../text/clean.ts";
import { BadFields, conflict, notFound } from "../../text/refusal.ts";
import { newToken, sha256 } from "../../text/secrets.ts";
import type { Kernel } from "../kernel.ts";
import { dropRoutesOf } from "../shared/edit-routes.ts";
import type { JobContext } from "../types.ts";
import { DEPLOYMENT, recordAudit } from "./audit.ts";
import { expectFree, ownersOf } from "./claims.ts";
import { fromTemplate } from "./compose.ts";
import { eraseDeleted, freeNames } from "./fence.ts";
import { announce } from "./settings.ts";
import { lockAndFindClaimed, readStored } from "./stored.ts";
import { audit, storedTenants } from "./tables.ts";

/** This long after a deletion, every process has dropped the tenant and its last turn has ended. */
const SETTLED_SECONDS = 3600;
const DEPLOYMENT_AUDIT_DAYS = 365;

const named = (name: string): SQL => eq(storedTenants.tenant, name);
export function newApiKey(): string {
  return `tal_${newToken()}`;
}

export interface ListedTenant {
  name: string;
  /** Null for a tenant of the file. */
  template: string | null;
  self_service: boolean;
  /** The version of its own settings. */
  version: number;
  /** Why what is stored for it is not in force. */
  problem: string | null;
}

/** Lists the tenants by name, including those that could not start. */
export async function listTenants({ tenants, services }: Kernel): Promise<ListedTenant[]> {
  await tenants.sync();
  const names = new Set([...tenants.manageable().keys(), ...tenants.problems().keys()]);
  const failed = await readStored(services.db, [...tenants.problems().keys()]);
  return [...names].sort().map((name) => {
    const { base, stored } = tenants.originOf(name) ?? {};
    return {
      name,
      template: base ? (base.template ?? null) : (failed.get(name)?.template ?? null),
      self_service: base?.self_service ?? true,
      version: (stored ?? failed.get(name))?.version ?? 0,
      problem: tenants.problems().get(name) ?? null,
    };
  });
}

/** Returns the tenant's admin key, which is not stored. */
export async function createTenant(
  kernel: Kernel,
  name: string,
  templateName: string,
  actor: string,
): Promise<string> {
  const { tenants, services } = kernel;
  const [badName] = shortName.safeParse(name).error?.issues ?? [];
  if (badName) throw new BadFields({ name: badName.message });
  const template = tenants.templates().get(templateName);
  if (!template) {
    const known = [...tenants.templates().keys()].join(", ") || "the file has none";
    throw new BadFields({ template: `must be one of the templates: ${known}` });
  }
  await tenants.sync();
  const inUse = conflict(`There is already a tenant named ${name}.`);
  if (tenants.originOf(name)) throw inUse;
  const key = newApiKey();
  const row = { tenant: name, template: templateName, keyDigest: sha256(key) };
  const base = fromTemplate(template, row);
  const claims = claimsOf(base).map(({ digest }) => digest);
  const owners = ownersOf([...tenants.manageable().values()]);
  expectFree(base, (digest) => owners.has(digest));
  // This check comes before `tryOut`, in which a plug-in may write rows under the name.
  const [earlier] = await services.db.select().from(storedTenants).where(named(name));
  if (earlier?.template && !earlier.deletedAt) throw inUse;
  if (earlier?.deletedAt) await freeNames(services.db, tenants.deployment(), [name]);
  else if (earlier || (await hasTenantRows(services.db, name)))
    throw conflict(
      `Data of an earlier tenant named ${name} is left. Delete that tenant to erase it, or choose another name.`,
    );
  await tenants
    .tryOut({ base, stored: undefined }, NOTHING_OWN, async () => undefined)
    .catch((error: unknown) => Promise.reject(new BadFields({ template: messageOf(error) })));
  await services.db.transaction(async (db) => {
    const claimed = await lockAndFindClaimed(db, name, claims);
    if ((await db.select().from(storedTenants).where(named(name))).length) throw inUse;
    expectFree(base, (digest) => claimed.has(digest));
    await db.insert(storedTenants).values({ ...row, claims });
    for (const log of [DEPLOYMENT, name]) await recordAudit({ db, name: log }, actor, "tenant.create", name);
  });
  await announce(kernel);
  return key;
}

/** Replaces the admin key that a tenant was made with, and returns the new one. */
export async function replaceTenantKey(kernel: Kernel, name: string, actor: string): Promise<string> {
  if (!shortName.safeParse(name).success) throw notFound("tenant");
  const key = newApiKey();
  await kernel.services.db.transaction(async (db) => {
    const changed = await db
      .update(storedTenants)
      .set({ keyDigest: sha256(key), revision: randomUUID() })
      .where(and(named(name), isNotNull(storedTenants.template), isNull(storedTenants.deletedAt)))
      .returning({ tenant: storedTenants.tenant });
    if (changed.length === 0) throw notFound("tenant made from a template");
    for (const log of [DEPLOYMENT, name]) await recordAudit({ db, name: log }, actor, "tenant.new_key", name);
  });
  await announce(kernel);
  return key;
}

/** Erases all of a tenant's data. It also takes the name of one that has left the file. */
export async function deleteTenant(kernel: Kernel, name: string, actor: string): Promise<void> {
  const { tenants, services } = kernel;
  if (!shortName.safeParse(name).success) throw notFound("tenant");
  const running = tenants.manageable().get(name);
  if (running && !running.template)
    throw conflict(`${name} is in the settings file. Take it out of the file first.`);
  const live = tenants.get(name);
  if (live) for (const { hooks } of live.plugins) await hooks?.onTenantDelete?.(live);
  await services.db.transaction(async (db) => {
    await lockAndFindClaimed(db, name, []);
    const [row] = await db.select().from(storedTenants).where(named(name));
    if ((!row || row.deletedAt) && !(await hasTenantRows(db, name))) throw notFound("tenant");
    const set = { deletedAt: sql`now()`, keyDigest: null, claims: [], revision: randomUUID() };
    await db
      .insert(storedTenants)
      .values({ tenant: name, ...set })
      .onConflictDoUpdate({ target: storedTenants.tenant, set });
    await dropRoutesOf(db, name, tenants.deployment());
    await recordAudit({ db, name: DEPLOYMENT }, actor, "tenant.delete", name);
  });
  await announce(kernel);
  await eraseDeleted(kernel.services.db, name);
}

/** Erases what turns wrote while their tenant was being deleted, and what a crash left. */
export async function finishDeletions({ services: { db } }: JobContext): Promise<void> {
  const deleted = isNotNull(storedTenants.deletedAt);
  for (const { tenant } of await db.select().from(storedTenants).where(deleted))
    await eraseDeleted(db, tenant);
  await db.delete(storedTenants).where(lt(storedTenants.deletedAt, secondsFromNow(-SETTLED_SECONDS)));
  await db
    .delete(audit)
    .where(
      and(eq(audit.tenant, DEPLOYMENT), lt(audit.createdAt, secondsFromNow(-DEPLOYMENT_AUDIT_DAYS * 86_400))),
    );
}
