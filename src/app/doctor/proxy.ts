import { once } from "node:events";
import { connect } from "node:net";
import { bareHost, portOf, proxiesInUse, proxyWarnings } from "../../network/proxy.ts";
import type { Finding } from "../../sdk/channel.ts";
import { messageOf } from "../../text/clean.ts";

const CONNECT_MS = 5000;

/** Names each proxy in use. Whether it lets a service through shows in that service's own line. */
export async function* checkProxies(offline: boolean): AsyncGenerator<Finding> {
  const { http, https, except } = proxiesInUse();
  const subject = "proxy";
  for (const text of proxyWarnings()) yield { level: "warn", subject, text };
  for (const [scheme, proxy] of Object.entries({ https, http })) {
    if (!proxy) continue;
    const text = [
      `${scheme} goes through ${proxy.origin} (${proxy.variable})`,
      ...(proxy.authorization ? ["with a user and password"] : []),
      ...(except.length ? [`except to ${except.join(", ")}`] : []),
    ].join(", ");
    if (offline) {
      yield { level: "skip", subject, text: `${text}; it was not tried` };
      continue;
    }
    const problem = await whyUnreachable(new URL(proxy.origin));
    yield problem
      ? {
          level: "fail",
          subject,
          text: `${text}; ${problem}`,
          fix: `Start the proxy, or correct ${proxy.variable}.`,
        }
      : { level: "ok", subject, text };
  }
  if (http && !https) {
    const text = "https connections are direct, since only HTTP_PROXY is set";
    yield { level: "warn", subject, text, fix: "Set HTTPS_PROXY too." };
  }
}

function whyUnreachable(url: URL): Promise<string | undefined> {
  const socket = connect(portOf(url), bareHost(url.hostname));
  socket.setTimeout(CONNECT_MS, () => socket.destroy(new Error("it did not answer")));
  return once(socket, "connect")
    .then(() => undefined, messageOf)
    .finally(() => socket.destroy());
}
