// A pasted link may be to no stored document, so only its platform knows who may read it.

import { type Agent, READERS_CACHE_MS, RIGHTS_MS, type SourceCall, type Tenant } from "../../sdk/index.ts";
import { linkKindOn } from "./sources.ts";

const MAX_KNOWN = 5000;

export interface Link {
  channel: string;
  key: string;
}

/** The readers last seen, by source. Each turn checks its links several times, and a check costs several calls. */
const known = new WeakMap<Tenant, Map<string, { at: number; readers: string[] }>>();

export const sourceOfLink = ({ channel, key }: Link): string => `link:${encodeURIComponent(channel)}:${key}`;

export function linkOf(id: string): Link {
  const [channel = "", ...key] = id.split(":");
  return { channel: decodeURIComponent(channel), key: key.join(":") };
}

export function linkCall(
  type: string,
  channel: string,
  agent: Agent,
  signal: AbortSignal,
): Omit<SourceCall, "tenant" | "live"> {
  const entry = { [type]: channel, readers: [] };
  return { entry, siblings: [entry], agent, signal };
}

/** Asks the platform, unless it answered less than `maxAgeMs` ago. */
export async function readersOfLink(
  { tenant, agent, signal }: { tenant: Tenant; agent: Agent; signal: AbortSignal },
  link: Link,
  maxAgeMs: number = RIGHTS_MS - READERS_CACHE_MS,
): Promise<string[]> {
  const seen = known.get(tenant) ?? new Map<string, { at: number; readers: string[] }>();
  known.set(tenant, seen);
  const [last, at] = [seen.get(sourceOfLink(link)), tenant.now().getTime()];
  if (last && at - last.at < maxAgeMs) return last.readers;
  const kind = linkKindOn(tenant, link.channel);
  const readers = (await kind?.readers?.(link.key, linkCall(kind.type, link.channel, agent, signal))) ?? [];
  if (seen.size >= MAX_KNOWN) seen.clear();
  seen.set(sourceOfLink(link), { at, readers });
  return readers;
}
