// Which proxy a connection takes, from HTTPS_PROXY, HTTP_PROXY and NO_PROXY. They hold for the whole process.

import { unescape as unescapeQuery } from "node:querystring";
import ipaddr from "ipaddr.js";

export interface ProxyServer {
  /** The variable that names it. */
  variable: string;
  /** It has no credentials, so it may be shown. */
  origin: string;
  /** The value of `Proxy-Authorization`. */
  authorization?: string;
}

export interface Proxies {
  http?: ProxyServer;
  https?: ProxyServer;
  /** The entries of NO_PROXY. */
  except: string[];
  /** The variables whose values are no HTTP proxy's URL. A value may hold a password, so it is not kept. */
  ignored: string[];
}

export type Endpoint = Pick<URL, "protocol" | "hostname" | "port">;

export const bareHost = (host: string): string => host.toLowerCase().replace(/[[\]]/g, "");
export const isSecure = ({ protocol }: Endpoint): boolean => protocol === "https:" || protocol === "wss:";
export const portOf = (target: Endpoint): number => Number(target.port) || (isSecure(target) ? 443 : 80);

/** A variable that cannot be used counts as unset, since a shell often has one that is meant for other programs. */
export function proxiesFrom(env: Record<string, string | undefined>): Proxies {
  // The lower-case name wins, as in curl.
  const given = (name: string): [variable: string, value: string][] =>
    [name, name.toUpperCase()].flatMap((variable) => {
      const value = env[variable]?.trim();
      return value ? [[variable, value]] : [];
    });
  const ignored: string[] = [];
  const [http, https] = ["http_proxy", "https_proxy"].map((name) => {
    for (const [variable, value] of given(name)) {
      const proxy = parse(variable, value);
      if (proxy) return proxy;
      ignored.push(variable);
    }
    return undefined;
  });
  const [[, except = ""] = []] = given("no_proxy");
  return { http, https, except: except.split(/[\s,]+/).filter(Boolean), ignored };
}

/** What the log and `doctor` say of each variable that is ignored. */
export function proxyWarnings(): string[] {
  return inUse.ignored.map(
    (variable) =>
      `${variable} is ignored. It must be like http://proxy.example.com:3128 or http://user:password@proxy.example.com:3128. ` +
      "SOCKS is not supported. In a password, write # as %23, / as %2F and ? as %3F.",
  );
}

function parse(variable: string, value: string): ProxyServer | undefined {
  const text = value.includes("://") ? value : `http://${value}`;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.pathname !== "/" || url.search || url.hash)
    return undefined;
  const credentials = Buffer.from(unescapeQuery(`${url.username}:${url.password}`)).toString("base64");
  return { variable, origin: url.origin, authorization: url.username ? `Basic ${credentials}` : undefined };
}

let inUse: Proxies = { except: [], ignored: [] };

export function proxiesInUse(): Proxies {
  return inUse;
}

export function setProxies(proxies: Proxies): void {
  inUse = proxies;
}

export function proxyFor(
  target: Endpoint,
  { http, https, except }: Proxies = inUse,
): ProxyServer | undefined {
  const proxy = isSecure(target) ? https : http;
  return proxy && !except.some((entry) => covers(entry, target)) ? proxy : undefined;
}

/** An entry is `*`, a domain with its subdomains, an address or a range. A domain or address may have a port. */
function covers(entry: string, target: Endpoint): boolean {
  if (entry === "*") return true;
  const host = bareHost(target.hostname).replace(/\.$/, "");
  const [, named = entry, port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  if (port && Number(port) !== portOf(target)) return false;
  const name = bareHost(named).replace(/^\*?\.|\.$/g, "");
  if (!ipaddr.isValid(host)) return host === name || host.endsWith(`.${name}`);
  const address = ipaddr.parse(host);
  const range = name.includes("/") ? name : `${name}/${address.kind() === "ipv4" ? 32 : 128}`;
  if (!ipaddr.isValidCIDR(range)) return false;
  const [base, bits] = ipaddr.parseCIDR(range);
  return base.kind() === address.kind() && address.match(base, bits);
}
