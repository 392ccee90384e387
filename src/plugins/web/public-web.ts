// Fetches a URL that a model chose. The address is checked as each connection is made, after DNS,
// so neither a redirect nor a name that changes its answer gets round the check.
import { lookup } from "node:dns";
import { isIP, type LookupFunction } from "node:net";
import ipaddr from "ipaddr.js";
import { Agent, buildConnector, fetch } from "undici";

const MIB = 1024 * 1024;
/** Text can be read from its start alone, but a document needs all of its bytes. */
const MAX_TEXT_BYTES = 2 * MIB;
const MAX_FILE_BYTES = 20 * MIB;

export function isPublicAddress(address: string): boolean {
  if (!ipaddr.isValid(address)) return false;
  const parsed = ipaddr.process(address);
  // Outside 2000::/3, IPv6 has no public addresses, only forms that wrap IPv4 ones.
  return (
    parsed.range() === "unicast" && (parsed.kind() === "ipv4" || (parsed.toByteArray()[0] ?? 0) >> 5 === 1)
  );
}

function guardedAgent(allowed: string[]): Agent {
  const refusal = (host: string): Error =>
    new Error(`${host} has a private address. The operator can list it under network.allow_private.`);
  const publicLookup: LookupFunction = (host, options, callback) =>
    lookup(host, { ...options, all: true }, (error, found) => {
      const [first] = found ?? [];
      if (error || !first) callback(error, []);
      else if (!found.every(({ address }) => isPublicAddress(address))) callback(refusal(host), []);
      else if (options.all) callback(null, found);
      else callback(null, first.address, first.family);
    });
  const [open, guarded] = [buildConnector({}), buildConnector({ lookup: publicLookup })];
  const bare = (host: string): string => host.toLowerCase().replace(/[[\]]/g, "");
  return new Agent({
    connect(options, callback) {
      const host = bare(options.hostname);
      const port = options.port || (options.protocol === "https:" ? 443 : 80);
      if (allowed.map(bare).some((entry) => entry === host || entry === `${host}:${port}`))
        open(options, callback);
      // A literal address is never looked up.
      else if (isIP(host) && !isPublicAddress(host)) callback(refusal(host), null);
      else guarded(options, callback);
    },
  });
}

export interface FetchedPage {
  /** After redirects. */
  url: string;
  type: string;
  body: Buffer;
  truncated: boolean;
}

export async function fetchPublic(url: URL, allowed: string[], signal: AbortSignal): Promise<FetchedPage> {
  const dispatcher = guardedAgent(allowed);
  try {
    const headers = { "user-agent": "Talaria", accept: "text/markdown, text/html, text/*;q=0.9, */*;q=0.5" };
    const response = await fetch(url, { dispatcher, signal, headers });
    if (!response.ok) throw new Error(`${url.host} answered ${response.status}.`);
    const type = response.headers.get("content-type") ?? "";
    const isText = /^text\/|[/+](json|xml|javascript|(x-)?yaml)\b/i.test(type);
    const limit = isText ? MAX_TEXT_BYTES : MAX_FILE_BYTES;
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of response.body ?? []) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > limit) break;
    }
    if (size > limit && !isText) throw new Error(`The file is over ${MAX_FILE_BYTES / MIB} MiB.`);
    return {
      url: response.url,
      type,
      body: Buffer.concat(chunks, Math.min(size, limit)),
      truncated: size > limit,
    };
  } finally {
    await dispatcher.destroy();
  }
}
