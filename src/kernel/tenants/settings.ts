// What a tenant's own admin does with its settings: read, save, list and restore. Each save is checked whole,
// and commits with its version and its line in the audit log.

import { randomUUID } from "node:crypto";
import { and, desc, eq, lt, lte } from "drizzle-orm";
import { declaredFields, type OwnSettings } from "../../config/own-fields.ts";
import { pathOfSecret } from "../../config/own-services.ts";
import {
  changedPaths,
  expectNoProblems,
  type OwnConfig,
  readOwn,
  withoutWithdrawn,
} from "../../config/own-settings.ts";
import { claimsOf } from "../../config/tenant.ts";
import { valueAt } from "../../config/values.ts";
import { isDatabaseError } from "../../db/database.ts";
import type { Destination } from "../../sdk/channel.ts";
import { cut, messageOf } from "../../text/clean.ts";
import { BadInput, conflict, forbidden, notFound, type Refusal } from "../../text/refusal.ts";
import type { Kernel } from "../kernel.ts";
import { lobbyConfig } from "../shared/lobby.ts";
import type { Tenant } from "../types.ts";
import { recordAudit } from "./audit.ts";
import { expectFree, ownersOf, takeClaims } from "./claims.ts";
import { currentOwn, type SettingsOrigin } from "./compose.ts";
import { expectEditable, shownSettings } from "./editable.ts";
import { channelDefinitions } from "./open.ts";
import { lockAndFindClaimed, ownOf, type SettingsVersion, sealSecrets, TENANTS_CHANGED } from "./stored.ts";
import { settingsVersions, storedTenants } from "./tables.ts";

const KEPT_VERSIONS = 200;

export interface CurrentSettings {
  version: number;
  own: OwnConfig;
  origin: SettingsOrigin;
}

export function staleVersion(current: number): Refusal {
  return conflict(`The settings have changed, and are now at version ${current}. Read them again.`);
}

export async function readSettings({ tenants }: Kernel, name: string): Promise<CurrentSettings> {
  // Another process may have saved a moment ago.
  await tenants.sync();
  const origin = tenants.originOf(name);
  if (!origin) throw notFound("tenant");
  if (!origin.base.self_service)
    throw forbidden(
      "The operator keeps this tenant's settings in the file. self_service: true opens them to its admins.",
    );
  return { version: origin.stored?.version ?? 0, own: currentOwn(origin, tenants.deployment()), origin };
}

/** Checks `written` against the safe subset, and keeps each secret that it leaves hidden. */
export function draftFrom(
  { plugins }: Kernel,
  { origin, own }: CurrentSettings,
  written: unknown,
): OwnConfig {
  return readOwn(origin.base, channelDefinitions(plugins), written, own);
}

/** Puts `next` in force on every process, as the version after `current`. */
export async function saveSettings(
  kernel: Kernel,
  current: CurrentSettings,
  next: OwnConfig,
  { tenant, caller: author }: { tenant: Tenant; caller: string },
  restoredFrom?: number,
): Promise<CurrentSettings> {
  const { name } = current.origin.base;
  await expectEditable(tenant, current.own, next);
  const { secret_key } = kernel.tenants.deployment().server;
  if (!secret_key) {
    const problem = "cannot be stored until the operator sets server.secret_key";
    expectNoProblems(Object.keys(next.secrets).map((path) => [[pathOfSecret(path)], problem]));
  }
  const config = await checkWhole(kernel, current.origin, next);
  await expectRouted(config, changedPaths(current.own, next));
  const claims = claimsOf(config).map(({ digest }) => digest);
  const version = current.version + 1;
  const changed = changedPaths(current.own, next);
  await kernel.services.db.transaction(async (db) => {
    const claimed = await lockAndFindClaimed(db, name, claims);
    const [row] = await db.select().from(storedTenants).where(eq(storedTenants.tenant, name));
    const isAnother = config.template
      ? row?.createdAt.getTime() !== current.origin.stored?.createdAt.getTime()
      : row?.template;
    if (row?.deletedAt || isAnother) throw notFound("tenant");
    if ((row?.version ?? 0) !== current.version) throw staleVersion(row?.version ?? 0);
    expectFree(config, (digest) => claimed.has(digest));
    const set = {
      version,
      claims,
      template: config.template ?? null,
      revision: randomUUID(),
    };
    await db
      .insert(storedTenants)
      .values({ tenant: name, ...set })
      .onConflictDoUpdate({ target: storedTenants.tenant, set });
    const { settings, keyDigests } = next;
    const sealed = sealSecrets(next, name, secret_key);
    await db
      .insert(settingsVersions)
      .values({ tenant: name, version, settings, sealed, keyDigests, changed, author, restoredFrom });
    await db
      .delete(settingsVersions)
      .where(and(eq(settingsVersions.tenant, name), lte(settingsVersions.version, version - KEPT_VERSIONS)));
    const keys = changedKeys(current.own, next);
    const action = restoredFrom === undefined ? "settings.edit" : "settings.restore";
    await recordAudit(
      { db, name },
      author,
      action,
      cut([`version ${version}`, ...changed, ...keys].join(", "), 500),
    );
  });
  await announce(kernel);
  return { ...current, version, own: next };
}

/** A post to a chat that is not routed to the tenant would be refused, so a setting that newly names one is too. */
async function expectRouted(draft: Tenant, changed: string[]): Promise<void> {
  const { alerts, agents, channels, open } = draft;
  const fields = declaredFields(draft).filter(({ kind }) => kind === "chat");
  const named = [
    ...[...agents].flatMap(([id, { keys }]) =>
      fields.map(
        ({ key }) =>
          [`agents.${id}.${key}`, valueAt(keys, key.split(".")) as Destination | undefined] as const,
      ),
    ),
    ["alerts", alerts] as const,
    ...[...channels].map(([name, { deliver_to }]) => [`channels.${name}.deliver_to`, deliver_to] as const),
  ];
  for (const [key, to] of named) {
    const isNew = changed.some((path) => `${path}.`.startsWith(`${key}.`) || key.startsWith(`${path}.`));
    if (
      to &&
      isNew &&
      (await open.get(to.channel)?.confinement?.routes(to.chat ?? `stream:${to.stream}`)) === false
    )
      expectNoProblems([[[key], "is not a chat that the operator has routed to this tenant"]]);
  }
}

/** Names the API keys that came, as `+name`, and those that went, as `-name`. */
function changedKeys(before: OwnConfig, after: OwnConfig): string[] {
  const onlyIn = (own: OwnConfig, other: OwnConfig, sign: string): string[] =>
    (own.settings.api_keys ?? []).flatMap(({ name }, index) =>
      other.keyDigests.includes(own.keyDigests[index] ?? "") ? [] : sign + name,
    );
  return [...onlyIn(before, after, "-"), ...onlyIn(after, before, "+")];
}

/** Tells the other processes of a change, and takes it on here. */
export function announce({ services, tenants }: Kernel): Promise<void> {
  services.signals.publish(TENANTS_CHANGED);
  return services.tasks.run("taking on a tenant's change", tenants.sync);
}

/** Opens the tenant with these settings, as each process will, so that what would fail there fails now. */
async function checkWhole({ tenants }: Kernel, origin: SettingsOrigin, own: OwnConfig): Promise<Tenant> {
  const check = async (draft: Tenant): Promise<Tenant> => {
    takeClaims(draft, ownersOf([lobbyConfig(tenants.deployment()), ...tenants.manageable().values()]));
    return draft;
  };
  return tenants.tryOut(origin, own, check).catch((error: unknown) => {
    throw error instanceof BadInput || isDatabaseError(error) ? error : new BadInput(messageOf(error));
  });
}

/** Newest first. */
export async function listVersions(
  owner: Tenant,
  { before, limit }: { before?: number; limit: number },
): Promise<SettingsVersion[]> {
  const { tenant, version } = settingsVersions;
  const found = await owner.db
    .select()
    .from(settingsVersions)
    .where(and(eq(tenant, owner.name), before === undefined ? undefined : lt(version, before)))
    .orderBy(desc(version))
    .limit(limit);
  return found.map((row) => ({ ...row, settings: shownSettings(owner, row.settings) }));
}

/** Version 0 is the operator's settings alone, and has no row. */
export async function findVersion(tenant: Tenant, version: number): Promise<SettingsVersion | undefined> {
  if (version === 0) return undefined;
  const [found] = await listVersions(tenant, { before: version + 1, limit: 1 });
  if (found?.version !== version) throw notFound("version");
  return found;
}

/** An earlier version as it would be restored. The API keys are no part of it, and stay as they are now. */
export async function draftOfVersion(
  kernel: Kernel,
  tenant: Tenant,
  current: CurrentSettings,
  version: number,
): Promise<OwnConfig> {
  const { base } = current.origin;
  const old = withoutWithdrawn(base, ownOf(await findVersion(tenant, version), tenant.deployment));
  const { api_keys: _, ...rest } = old.settings;
  const { api_keys } = current.own.settings;
  const settings: OwnSettings = api_keys ? { ...rest, api_keys } : rest;
  return draftFrom(
    kernel,
    { ...current, own: { ...old, settings, keyDigests: current.own.keyDigests } },
    settings,
  );
}
