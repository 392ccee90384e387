// The tenants in force, from the file and from the database. New settings are checked whole and then swapped in,
// one tenant at a time.

import { setImmediate as yieldTurn } from "node:timers/promises";
import pLimit from "p-limit";
import { type OwnConfig, readOwn } from "../../config/own-settings.ts";
import type { ApiKey, Config, Deployment, Rejection, TenantConfig } from "../../config/schema.ts";
import { SHARED } from "../../config/shared.ts";
import { type Db, isDatabaseError } from "../../db/database.ts";
import { messageOf } from "../../text/clean.ts";
import { Refusal } from "../../text/refusal.ts";
import type { Services } from "../services.ts";
import { adoptChannels, reclaimChannels } from "../shared/adopt.ts";
import { lobbyConfig } from "../shared/lobby.ts";
import { createRouting, type Routing } from "../shared/routing.ts";
import type { Plugin, Tenant } from "../types.ts";
import { ownersOf, takeClaims, withdrawClashing } from "./claims.ts";
import {
  compose,
  composeDraft,
  currentOwn,
  fromTemplate,
  type SettingsOrigin,
  withoutOwn,
} from "./compose.ts";
import { createFence, freeNames } from "./fence.ts";
import { channelDefinitions, type OpenedTenant, openTenant } from "./open.ts";
import { overallRevision, readStored, revisions, type StoredTenant } from "./stored.ts";

/** A shorter secret is not hidden in the log, or a tenant could blank the log's own words by naming them. */
const SHORTEST_HIDDEN = 16;

export interface Tenants {
  /** A halted tenant is neither here nor in `all`, so no turn, job or channel works for it. `SHARED` names the lobby. */
  get(name: string): Tenant | undefined;
  /** The same array until settings change. */
  all(): readonly Tenant[];
  /** The tenants that can be signed in to, halted ones included. It is the same map until settings change. */
  manageable(): ReadonlyMap<string, Tenant>;
  deployment(): Deployment;
  routing: Routing;
  templates(): ReadonlyMap<string, TenantConfig>;
  originOf(name: string): SettingsOrigin | undefined;
  /** Why what is stored for a tenant is not in force, by its name. */
  problems(): ReadonlyMap<string, string>;
  /** Takes on the file's new settings. A tenant that they do not work for keeps its old ones. */
  apply(config: Config): Promise<Applied>;
  /** Takes on what has changed in the database. Every other tenant stays as it is. */
  sync(): Promise<void>;
  /** Runs `work` on a tenant with these settings, and puts nothing in force. */
  tryOut<T>(origin: SettingsOrigin, own: OwnConfig, work: (draft: Tenant) => Promise<T>): Promise<T>;
  /** Runs `listener` after each change. */
  onChange(listener: () => void): void;
  close(): Promise<void>;
}

export interface Applied {
  applied: string[];
  rejected: Rejection[];
}

type Running = OpenedTenant & { origin: SettingsOrigin };

export function createTenants(
  services: Services,
  plugins: readonly Plugin[],
  first: Deployment,
  hide: (secrets: string[]) => void,
): Tenants {
  const definitions = channelDefinitions(plugins);
  const inForce = new Map<string, Running>();
  const problems = new Map<string, string>();
  const listeners: (() => void)[] = [];
  let deployment = first;
  let templates = new Map<string, TenantConfig>();
  let all: Tenant[] = [];
  let seen = { overall: "", revisions: new Map<string, string>() };
  let manageable = new Map<string, Tenant>();
  let lobby: Tenant | undefined;
  const routing = createRouting(services.db, () => lobby);
  const oneAtATime = pLimit(1);
  // A route never gets ahead of its tenant, which was stored before it.
  const sync = (): Promise<void> => oneAtATime(() => routing.sync(syncTenants));
  const sharing = { routing, sync, lobby: () => lobby };
  const get: Tenants["get"] = (name) => {
    if (name === SHARED) return lobby;
    const tenant = manageable.get(name);
    return tenant?.halted ? undefined : tenant;
  };
  const fence = createFence(services.db, () => !!deployment.storage.database_url && templates.size > 0);

  const open = (
    config: TenantConfig,
    origin: SettingsOrigin,
    next: Deployment,
    draftDb?: Db,
  ): Promise<OpenedTenant> => {
    const db = draftDb ?? fence.dbFor(origin);
    return openTenant(config, {
      ...{ services, sharing, db, plugins, deployment: next, before: get(config.name) },
      // A later tenant of the same name has another database handle.
      newest: () => (draftDb || get(config.name)?.db !== db ? undefined : get(config.name)),
      withDraft: async (written, work) =>
        tryOut(origin, readOwn(origin.base, definitions, written, currentOwn(origin, next)), work, db),
    });
  };

  const openLobby = async (next: Deployment): Promise<Tenant | undefined> => {
    if (next.shared.size === 0) return undefined;
    const opened = await openTenant(lobbyConfig(next), {
      ...{
        services,
        sharing,
        db: services.db,
        plugins: [],
        deployment: next,
        before: lobby,
        newest: () => lobby,
      },
      withDraft: () => Promise.reject(new Error("The lobby has no settings of its own.")),
    });
    return opened.tenant;
  };

  const tryOut = async <T>(
    origin: SettingsOrigin,
    own: OwnConfig,
    work: (draft: Tenant) => Promise<T>,
    db: Db = services.db,
  ): Promise<T> => {
    const config = await composeDraft(origin.base, definitions, deployment, own);
    const draft = await open(config, origin, deployment, db);
    return work(draft.tenant).finally(draft.close);
  };

  /** A tenant whose template has left the file goes on with the last one that it had. */
  const originOf = (stored: StoredTenant, known: Map<string, TenantConfig>): SettingsOrigin | undefined => {
    const old = inForce.get(stored.tenant)?.origin;
    if (stored.template === null) return old && { ...old, stored };
    const template =
      known.get(stored.template) ?? (old?.template?.name === stored.template ? old.template : undefined);
    if (!known.has(stored.template))
      problems.set(stored.tenant, `Its template, ${stored.template}, is not in the settings file.`);
    return template && { base: fromTemplate(template, stored), template, stored };
  };

  /** When its stored settings fail, a tenant that already runs with them goes on as before. Any other halts. */
  const fallBack = async (origin: SettingsOrigin, next: Deployment): Promise<Running> => {
    const old = inForce.get(origin.base.name);
    // The old settings must not keep alive a key that the operator has taken away.
    const isRevoked = ({ key, digest, role }: ApiKey): boolean =>
      !!key && !origin.base.api_keys.some((kept) => kept.digest === digest && kept.role === role);
    const isSame = old?.origin.stored?.revision === origin.stored?.revision;
    if (old && isSame && !old.tenant.halted && !old.tenant.api_keys.some(isRevoked))
      return Object.assign(old, { origin });
    return { ...(await open(withoutOwn(origin.base), origin, next)), origin };
  };

  /**
   * Opens each of `origins`. None may take a key or account from a tenant that is `staying`. Failures go to
   * `rejected` or `problems`.
   */
  const openAll = async (
    origins: SettingsOrigin[],
    staying: Tenant[],
    next: Deployment,
    rejected: Rejection[],
  ): Promise<Map<string, Running>> => {
    // A key or account in the file wins over the same one in stored settings.
    const owners = ownersOf([
      lobbyConfig(next),
      ...staying,
      ...origins.flatMap(({ base }) => (base.template ? [] : base)),
    ]);
    const candidates = new Map<string, Running>();
    for (const origin of origins) {
      const { name, self_service } = origin.base;
      // A thousand tenants must not hold up the requests that arrive meanwhile.
      await yieldTurn();
      try {
        const config = compose(origin, definitions, next);
        takeClaims(config, owners);
        if (config.ownChannels.length)
          hide(
            Object.values(currentOwn(origin, next).secrets).filter(({ length }) => length >= SHORTEST_HIDDEN),
          );
        candidates.set(name, { ...(await open(config, origin, next)), origin });
      } catch (error) {
        if (isDatabaseError(error)) {
          await closeAll(candidates.values());
          throw error;
        }
        const fallback = self_service && origin.stored ? await fallBack(origin, next) : undefined;
        if (fallback?.tenant.halted) candidates.set(name, fallback);
        if (fallback || origin.template) problems.set(name, messageOf(error));
        else rejected.push({ tenant: name, message: messageOf(error) });
      }
    }
    return candidates;
  };

  const swap = async (candidates: Map<string, Running>, removed: string[]): Promise<void> => {
    const retired = [...removed, ...candidates.keys()].flatMap((name) => inForce.get(name) ?? []);
    for (const name of removed) inForce.delete(name);
    for (const [name, running] of candidates) inForce.set(name, running);
    manageable = new Map([...inForce].map(([name, { tenant }]) => [name, tenant]));
    all = [...manageable.values()].filter(({ halted }) => !halted);
    for (const listener of listeners) listener();
    await closeAll(retired);
  };

  const apply = async (config: Config): Promise<Applied> => {
    const { tenants, templates: written, rejected: unread, warnings, plugins: _, ...next } = config;
    const rejected = [...unread];
    const known = new Map([
      ...[...templates].filter(([name]) => unread.some(({ tenant }) => tenant === `templates.${name}`)),
      ...written,
    ]);
    await fence.review();
    await freeNames(services.db, next, [...tenants.keys()]);
    const stored = await readStored(services.db);
    problems.clear();
    const origins: SettingsOrigin[] = [];
    for (const [name, base] of tenants) {
      const template = stored.get(name)?.template;
      if (!template) origins.push({ base, stored: stored.get(name) });
      else
        rejected.push({
          tenant: name,
          message: `tenants.${name}: a tenant of this name was made from the template ${template}. Choose another name, or delete that tenant.`,
        });
    }
    for (const row of stored.values()) {
      // A tenant whose part of the file has a mistake still takes on what its admin saved.
      const follows =
        row.template ||
        (unread.some(({ tenant }) => tenant === row.tenant) &&
          row.revision !== seen.revisions.get(row.tenant));
      const origin = follows && originOf(row, known);
      if (origin) origins.push(origin);
    }
    const nextLobby = await openLobby(next);
    const candidates = await openAll(origins, [], next, rejected);
    const named = new Set([...origins.map(({ base }) => base.name), ...rejected.map(({ tenant }) => tenant)]);
    const missing = [...manageable.values()].filter(({ name }) => !named.has(name));
    // A mistake in one tenant, such as wrong indentation, may be why another is missing. So none is removed.
    const held = rejected.length ? missing.filter(({ template }) => !template) : [];
    for (const { name } of held)
      rejected.push({
        tenant: name,
        message: "It is removed once the other tenants' settings have no mistake.",
      });
    for (const [tenant, message] of problems) rejected.push({ tenant, message });
    await closeAll(withdrawClashing(candidates, rejected, (name) => manageable.get(name)));
    const opened = [...candidates.values()].map(({ tenant }) => tenant);
    await adoptChannels(services.db, next.shared, opened);
    await reclaimChannels(services.db, opened);
    await routing.apply(next.shared);
    [deployment, templates, lobby] = [next, known, nextLobby];
    seen = { overall: "", revisions: new Map([...stored].map(([name, row]) => [name, row.revision])) };
    for (const warning of warnings) services.log.warn(warning);
    await swap(
      candidates,
      missing.flatMap((tenant) => (held.includes(tenant) ? [] : tenant.name)),
    );
    const failed = new Set(rejected.map(({ tenant }) => tenant));
    return { applied: [...candidates.keys()].filter((name) => !failed.has(name)), rejected };
  };

  const syncTenants = async (): Promise<void> => {
    const began = performance.now();
    const overall = await overallRevision(services.db);
    if (overall === seen.overall) return fence.confirm(began);
    await fence.review();
    const now = await revisions(services.db);
    const changed = [...new Set([...now.keys(), ...seen.revisions.keys()])].filter(
      (name) => now.get(name) !== seen.revisions.get(name),
    );
    if (changed.length) {
      const stored = await readStored(services.db, changed);
      for (const name of changed) problems.delete(name);
      const origins = [...stored.values()].flatMap((row) => originOf(row, templates) ?? []);
      const staying = [...manageable.values()].filter(({ name }) => !changed.includes(name));
      const candidates = await openAll(origins, staying, deployment, []);
      await swap(
        candidates,
        changed.filter((name) => !stored.has(name) && manageable.get(name)?.template),
      );
      for (const tenant of changed.filter((name) => problems.has(name)))
        services.log.error(
          { tenant, error: problems.get(tenant) },
          "the tenant's stored settings are not in force",
        );
    }
    seen = { overall, revisions: now };
  };

  return {
    get,
    routing,
    tryOut,
    all: () => all,
    manageable: () => manageable,
    deployment: () => deployment,
    templates: () => templates,
    originOf: (name) => inForce.get(name)?.origin,
    problems: () => problems,
    apply: (config) => oneAtATime(() => apply(config)),
    sync,
    onChange: (listener) => void listeners.push(listener),
    close: () => oneAtATime(() => closeAll(inForce.values())),
  };
}

async function closeAll(opened: Iterable<OpenedTenant>): Promise<void> {
  await Promise.all([...opened].map(({ close }) => close()));
}

/** The answer to whoever asks a halted tenant for work. */
export function tenantHalted(): Refusal {
  return new Refusal(
    503,
    "tenant_halted",
    "The tenant runs nothing, because its saved settings cannot be applied. Its admin can see why under Settings.",
  );
}
