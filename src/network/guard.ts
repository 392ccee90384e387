// Keeps URLs that the operator did not write away from private addresses. The address is checked as each
// connection is made, after DNS, so neither a redirect nor a name that changes its answer gets round the check.
// A proxy is given the address that was checked.
import { lookup } from "node:dns";
import { isIP, type LookupFunction } from "node:net";
import ipaddr from "ipaddr.js";
import type { Agent } from "undici";
import type { AddressGuard } from "../sdk/channel.ts";
import { MIB } from "../text/numbers.ts";
import { agentFor, dispatcherFor, type Screen } from "./connect.ts";
import { bareHost, portOf } from "./proxy.ts";

const LOOKUP_MS = 3000;
/** Whoever chose the URL may run the server, and answer without end. This is above the largest file that is read. */
const MAX_RESPONSE_BYTES = 64 * MIB;

class PrivateAddress extends Error {
  readonly code = "PRIVATE_ADDRESS";

  constructor(host: string) {
    super(`${host} has a private address. The operator can list it under network.allow_private.`);
  }
}

export function isPublicAddress(address: string): boolean {
  if (!ipaddr.isValid(address)) return false;
  const parsed = ipaddr.process(address);
  // Outside 2000::/3, IPv6 has no public addresses, only forms that wrap IPv4 ones.
  return (
    parsed.range() === "unicast" && (parsed.kind() === "ipv4" || (parsed.toByteArray()[0] ?? 0) >> 5 === 1)
  );
}

const publicLookup: LookupFunction = (host, options, callback) =>
  lookup(host, { ...options, all: true }, (error, found) => {
    const [first] = found ?? [];
    if (error || !first) callback(error, []);
    else if (!found.every(({ address }) => isPublicAddress(address))) callback(new PrivateAddress(host), []);
    else if (options.all) callback(null, found);
    else callback(null, first.address, first.family);
  });

/**
 * Has a name checked by `publicLookup`, unless it is allowed. A literal address is never looked up, so it is
 * checked here.
 */
function screenFor(allowed: string[]): Screen {
  return (target) => {
    const host = bareHost(target.hostname);
    if (allowed.map(bareHost).some((entry) => entry === host || entry === `${host}:${portOf(target)}`))
      return undefined;
    if (isIP(host) && !isPublicAddress(host)) throw new PrivateAddress(host);
    return isIP(host) ? undefined : publicLookup;
  };
}

/** `allowed` is `network.allow_private`. */
export function guardedDispatcher(allowed: string[]): Agent {
  return dispatcherFor(screenFor(allowed), MAX_RESPONSE_BYTES);
}

let newest: { allowed: string; guard: AddressGuard } | undefined;

/** All channels share one guard, and so one pool of connections, for as long as `allowed` stays the same. */
export function addressGuard(allowed: string[]): AddressGuard {
  if (newest?.allowed === allowed.join()) return newest.guard;
  const guard: AddressGuard = {
    dispatcher: guardedDispatcher(allowed),
    agentFor: (address) => agentFor(address, screenFor(allowed)),
  };
  newest = { allowed: allowed.join(), guard };
  return guard;
}

/** Says early why connections to `url` would be refused. A name that does not resolve now is left to the guard. */
export async function whyPrivate(url: URL, allowed: string[]): Promise<string | undefined> {
  const outcome = await new Promise((resolve) => {
    setTimeout(resolve, LOOKUP_MS).unref();
    if (screenFor(allowed)(url)) publicLookup(url.hostname, {}, resolve);
    else resolve(undefined);
  }).catch((error: unknown) => error);
  return outcome instanceof PrivateAddress ? outcome.message : undefined;
}
