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
}

export type Target = Pick<URL, "protocol" | "hostname" | "port">;

export const bareHost = (host: string): string => host.toLowerCase().replace(/[[\]]/g, "");
export const isSecure = ({ protocol }: Target): boolean => protocol === "https:" || protocol === "wss:";
export const portOf = (target: Target): number => Number(target.port) || (isSecure(target) ? 443 : 80);

/** Throws if a variable is not a proxy's URL. The error never repeats the value, which may hold a password. */
export function proxiesFrom(env: Record<string, string | undefined>): Proxies {
  // The lower-case name wins, as in curl.
  const nameOf = (name: string): string => (env[name]?.trim() ? name : name.toUpperCase());
  const [http, https] = ["http_proxy", "https_proxy"]
    .map(nameOf)
    .map((name) => parse(name, env[name]?.trim()));
  return { http, https, except: (env[nameOf("no_proxy")] ?? "").split(/[\s,]+/).filter(Boolean) };
}

function parse(variable: string, value: string | undefined): ProxyServer | undefined {
  if (!value) return undefined;
  const text = value.includes("://") ? value : `http://${value}`;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.pathname !== "/" || url.search || url.hash)
    throw new Error(
      `${variable} must be like http://proxy.example.com:3128 or http://user:password@proxy.example.com:3128. ` +
        "SOCKS is not supported. In a password, write # as %23, / as %2F and ? as %3F.",
    );
  const credentials = Buffer.from(unescapeQuery(`${url.username}:${url.password}`)).toString("base64");
  return { variable, origin: url.origin, authorization: url.username ? `Basic ${credentials}` : undefined };
}

let inUse: Proxies = { except: [] };

export function proxiesInUse(): Proxies {
  return inUse;
}

export function setProxies(proxies: Proxies): void {
  inUse = proxies;
}

export function proxyFor(target: Target, { http, https, except }: Proxies = inUse): ProxyServer | undefined {
  const proxy = isSecure(target) ? https : http;
  return proxy && !except.some((entry) => covers(entry, target)) ? proxy : undefined;
}

/** An entry is `*`, a domain with its subdomains, an address or a range. A domain or address may have a port. */
function covers(entry: string, target: Target): boolean {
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
