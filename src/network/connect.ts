// Opens connections, directly or through the proxy, for undici's clients and for those on `node:http`.

import { type ClientRequestArgs, Agent as HttpAgent, request as httpRequest } from "node:http";
import { Agent as HttpsAgent, request as httpsRequest } from "node:https";
import { isIP, type LookupFunction, type Socket } from "node:net";
import type { Duplex } from "node:stream";
import { connect as connectTls } from "node:tls";
import { HttpProxyAgent } from "http-proxy-agent";
import { Agent, buildConnector, type Dispatcher, Pool, setGlobalDispatcher } from "undici";
import { messageOf } from "../text/clean.ts";
import {
  bareHost,
  type Endpoint,
  isSecure,
  type ProxyServer,
  portOf,
  proxiesFrom,
  proxiesInUse,
  proxyFor,
  setProxies,
} from "./proxy.ts";

const TUNNEL_MS = 10_000;

/** Returns the lookup that a target's name must pass, if it must pass one. It throws to refuse the target. */
export type Screen = (target: Endpoint) => LookupFunction | undefined;

const NO_SCREEN: Screen = () => undefined;

/** Sends this process's `fetch`, and every client of Talaria's own, through the proxies that `env` names. */
export function useProxies(env: Record<string, string | undefined>): void {
  const [before, proxies] = [proxiesInUse(), proxiesFrom(env)];
  setProxies(proxies);
  // A program that embeds Talaria and has no proxy keeps its own dispatcher.
  if ([before, proxies].some(({ http, https }) => http || https)) setGlobalDispatcher(dispatcherFor());
}

export function dispatcherFor(screen: Screen = NO_SCREEN, maxResponseSize?: number): Agent {
  return new Agent({
    factory(origin) {
      const target = new URL(origin);
      const [lookup, proxy] = [screen(target), proxyFor(target)];
      if (proxy && isForwarded(target, lookup)) return new ForwardingPool(proxy, target, maxResponseSize);
      const open = buildConnector(lookup ? { lookup } : {});
      if (!proxy) return new Pool(origin, { maxResponseSize, connect: open });
      const connect: buildConnector.connector = (options, callback) =>
        void tunnel(proxy, target, lookup).then(
          (socket) =>
            isSecure(target) ? open({ ...options, httpSocket: socket }, callback) : callback(null, socket),
          (error: Error) => callback(error, null),
        );
      return new Pool(origin, { maxResponseSize, connect });
    },
  });
}

/** Hands one origin's requests to the proxy. undici's own `ProxyAgent` would drop the limit on a response's size. */
class ForwardingPool extends Pool {
  constructor(
    private readonly proxy: ProxyServer,
    private readonly target: URL,
    maxResponseSize: number | undefined,
  ) {
    super(proxy.origin, { maxResponseSize });
  }

  override dispatch(options: Dispatcher.DispatchOptions, handler: Dispatcher.DispatchHandler): boolean {
    const { proxy, target } = this;
    const given = options.headers ?? {};
    const headers = Array.isArray(given)
      ? given
      : (Symbol.iterator in given ? [...given] : Object.entries(given)).flat();
    const added = Object.entries({ host: target.host, ...headersFor(proxy) }).flat();
    return super.dispatch(
      {
        ...options,
        path: target.origin + options.path,
        headers: [...added, ...headers] as string[],
        servername: serverNameOf(new URL(proxy.origin)),
      } as Dispatcher.DispatchOptions,
      handler,
    );
  }
}

/** Returns nothing where no proxy applies, so that a client keeps its own agent. */
export function proxyAgentFor(address: string): HttpAgent | undefined {
  return proxyFor(new URL(address)) && agentFor(address);
}

/** The agent serves only the host of `address`. */
export function agentFor(address: string, screen: Screen = NO_SCREEN): HttpAgent {
  const target = new URL(address);
  const [lookup, proxy] = [screen(target), proxyFor(target)];
  if (proxy && isForwarded(target, lookup))
    return new HttpProxyAgent(proxy.origin, { headers: headersFor(proxy) });
  const agent = new (isSecure(target) ? HttpsAgent : HttpAgent)(lookup ? { lookup } : {});
  if (!proxy) return agent;
  const host = bareHost(target.hostname);
  const secured = (socket: Socket): Duplex =>
    isSecure(target) ? connectTls({ socket, host, servername: serverNameOf(target) }) : socket;
  return Object.assign(agent, {
    createConnection(_: ClientRequestArgs, done: (error: Error | null, stream?: Duplex) => void): undefined {
      tunnel(proxy, target, lookup)
        .then(secured)
        .then((stream) => done(null, stream), done);
    },
  });
}

/** Plain HTTP is handed to the proxy as a request, since many proxies open tunnels only to port 443. */
function isForwarded({ protocol }: Endpoint, lookup: LookupFunction | undefined): boolean {
  return protocol === "http:" && !lookup;
}

/** TLS allows no address as a server's name. */
function serverNameOf({ hostname }: Endpoint): string {
  return isIP(bareHost(hostname)) ? "" : hostname;
}

function headersFor({ authorization }: ProxyServer): Record<string, string> {
  return authorization ? { "proxy-authorization": authorization } : {};
}

/** With a `lookup`, the proxy is given the address that passed it. Given the name, it could find another. */
async function tunnel(proxy: ProxyServer, target: Endpoint, lookup?: LookupFunction): Promise<Socket> {
  const host = lookup ? await addressOf(target, lookup) : target.hostname;
  const authority = `${host}:${portOf(target)}`;
  const via = new URL(proxy.origin);
  return new Promise((resolve, reject) => {
    const fail = (why: string): void =>
      reject(
        new Error(
          `The proxy ${via.host} (${proxy.variable}) gave no connection to ${target.hostname}: ${why}`,
        ),
      );
    const request = (isSecure(via) ? httpsRequest : httpRequest)(via, {
      method: "CONNECT",
      path: authority,
      headers: { host: authority, ...headersFor(proxy) },
      // The certificate to check is the proxy's, though the Host header names the target.
      servername: serverNameOf(via),
      agent: false,
    });
    const timer = setTimeout(() => request.destroy(new Error("it did not answer")), TUNNEL_MS);
    request.on("close", () => clearTimeout(timer));
    request.on("error", (error) => fail(messageOf(error)));
    request.on("connect", ({ statusCode }, socket) => {
      clearTimeout(timer);
      if (statusCode === 200) return resolve(socket);
      socket.destroy();
      fail(
        `it answered ${statusCode}${statusCode === 407 ? ", so it wants a correct user and password" : ""}`,
      );
    });
    request.end();
  });
}

/** IPv4 comes first, because the proxy may have no IPv6 and is given only one address. */
function addressOf({ hostname }: Endpoint, lookup: LookupFunction): Promise<string> {
  return new Promise((resolve, reject) =>
    lookup(hostname, { all: true }, (error, found) => {
      const all = Array.isArray(found) ? found : [];
      const chosen = all.find(({ family }) => family === 4) ?? all[0];
      if (chosen) resolve(chosen.family === 6 ? `[${chosen.address}]` : chosen.address);
      else if (error?.syscall !== "getaddrinfo") reject(error);
      else {
        const fix = "The operator can list it under network.allow_private, and the proxy then resolves it.";
        reject(new Error(`${hostname} does not resolve here, so its address cannot be checked. ${fix}`));
      }
    }),
  );
}
