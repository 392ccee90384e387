// The remote services that a tenant's own admin adds to an agent: where they may be, and their secrets.

import { matchesInAnyCase } from "../text/globs.ts";
import { isRecord } from "../text/json.ts";
import { declaredFields, type OwnSettings } from "./own-fields.ts";
import type { TenantConfig } from "./schema.ts";
import type { Problem } from "./source.ts";
import { valueAt, withValue } from "./values.ts";

/** Stands for a secret wherever settings are shown. Written back, it keeps that secret. */
export const HIDDEN = "********";

/** No channel's name starts like this, so the secrets of both fit in one record. */
const MARK = "/";

type Entry = Record<string, unknown>;

interface Service {
  /** The path of its list, and its place there. */
  list: string[];
  index: number;
  entry: Entry;
  urls: string[];
}

export function isToolHost(hosts: readonly string[], url: string): boolean {
  if (!URL.canParse(url)) return false;
  const { hostname, port, protocol, username, password } = new URL(url);
  const withPort = `${hostname}:${port || (protocol === "https:" ? 443 : 80)}`;
  return !username && !password && matchesInAnyCase(hosts, [hostname, withPort]);
}

export const isServiceSecret = (key: string): boolean => key.startsWith(MARK);

/** Returns the path in the settings of one of `OwnConfig.secrets`. */
export const pathOfSecret = (key: string): string =>
  isServiceSecret(key) ? key.slice(MARK.length) : `channels.${key}`;

function servicesIn(base: TenantConfig, settings: OwnSettings): Service[] {
  return Object.keys(settings.agents ?? {}).flatMap((id) =>
    declaredFields(base).flatMap(({ key, services }) => {
      const list = ["agents", id, ...key.split(".")];
      const entries = valueAt(settings, list);
      return services && Array.isArray(entries)
        ? entries.map((entry, index) => ({ list, index, entry, urls: services.urls }))
        : [];
    }),
  );
}

function secretsIn({ list, entry }: Service): { key: string; path: string[] }[] {
  const paths = [
    ...Object.keys(isRecord(entry.headers) ? entry.headers : {}).map((name) => ["headers", name]),
    ["oauth", "client_secret"],
  ];
  return paths.flatMap((path) =>
    valueAt(entry, path) === undefined ? [] : { path, key: MARK + [...list, entry.name, ...path].join(".") },
  );
}

/** Refuses a first service where the operator has opened no host, before anything else is said of it. */
export function closedLists(base: TenantConfig, written: unknown, before: OwnSettings): Problem[] {
  if (base.tool_hosts.length) return [];
  return [...base.agents.keys()].flatMap((id) =>
    declaredFields(base).flatMap(({ key, services }): Problem[] => {
      const list = ["agents", id, ...key.split(".")];
      const isNew = services && valueAt(written, list) && !valueAt(before, list);
      return isNew ? [[list, "cannot be set until the operator lists tool_hosts"]] : [];
    }),
  );
}

export function serviceUrls(base: TenantConfig, settings: OwnSettings): { path: string[]; value: string }[] {
  return servicesIn(base, settings).flatMap(({ list, index, entry, urls }) =>
    urls.map((key) => ({ path: [...list, String(index), key], value: String(entry[key]) })),
  );
}

/** Replaces each service's secrets in `settings` with `HIDDEN`, and returns them. */
export function takeServiceSecrets(
  base: TenantConfig,
  settings: OwnSettings,
  before: { settings: OwnSettings; secrets: Record<string, string> },
  problems: Problem[],
): Record<string, string> {
  // An address that was saved earlier may have left the list. It is then not used, and must not block other saves.
  const saved = serviceUrls(base, before.settings).map(({ value }) => value);
  for (const { path, value } of serviceUrls(base, settings))
    if (!saved.includes(value) && !isToolHost(base.tool_hosts, value))
      problems.push([
        path,
        `must be on one of the operator's tool_hosts: ${base.tool_hosts.join(", ") || "none"}`,
      ]);
  const sentTo = (service: Service | undefined): string =>
    JSON.stringify([
      service?.urls.map((key) => service.entry[key]),
      ["issuer", "token_url", "revocation_url"].map((key) => valueAt(service?.entry, ["oauth", key])),
    ]);
  const earlier = servicesIn(base, before.settings);
  const secrets: Record<string, string> = {};
  for (const service of servicesIn(base, settings)) {
    const { list, index, entry } = service;
    const old = earlier.find((one) => one.list.join() === list.join() && one.entry.name === entry.name);
    for (const { key, path } of secretsIn(service)) {
      const value = String(valueAt(entry, path));
      const secret = value === HIDDEN ? before.secrets[key] : value;
      const at = [...list, String(index), ...path];
      if (secret === undefined) problems.push([at, "is required"]);
      else if (value === HIDDEN && sentTo(service) !== sentTo(old))
        problems.push([at, "must be entered again, because the address changed"]);
      else secrets[key] = secret;
      Object.assign(entry, withValue(entry, path, HIDDEN));
    }
  }
  return secrets;
}

/** Returns the agents' settings with their services' secrets put back. */
export function withServiceSecrets(
  base: TenantConfig,
  { settings, secrets }: { settings: OwnSettings; secrets: Record<string, string> },
): OwnSettings["agents"] {
  const copy = { agents: structuredClone(settings.agents) };
  for (const service of servicesIn(base, copy))
    for (const { key, path } of secretsIn(service))
      Object.assign(service.entry, withValue(service.entry, path, secrets[key]));
  return copy.agents;
}
