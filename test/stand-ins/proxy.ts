// A company's forward proxy. It wants a password, and it reaches only loopback.
import { once } from "node:events";
import { createServer, request } from "node:http";
import { type AddressInfo, connect, type Socket } from "node:net";

export const PROXY_USER = "bots";
export const PROXY_PASSWORD = "made-up-p@ss";

export async function startProxy() {
  /** Each is `METHOD target`. */
  const asked: string[] = [];
  const sockets = new Set<Socket>();
  const isLetIn = ({ headers }) =>
    headers["proxy-authorization"] === `Basic ${btoa(`${PROXY_USER}:${PROXY_PASSWORD}`)}`;
  const server = createServer((incoming, response) => {
    if (!isLetIn(incoming)) return void response.writeHead(407).end();
    asked.push(`${incoming.method} ${incoming.url}`);
    const url = URL.canParse(incoming.url!) ? new URL(incoming.url!) : undefined;
    if (url?.hostname !== "127.0.0.1" || url.host !== incoming.headers.host)
      return void response.writeHead(403).end();
    const { "proxy-authorization": _, ...headers } = incoming.headers;
    const onward = request(url, { method: incoming.method, headers, agent: false }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
    );
    incoming.pipe(onward.on("error", () => response.destroy()));
    response.on("close", () => onward.destroy());
  });
  server.on("connection", (socket) => sockets.add(socket));
  server.on("connect", (incoming, client) => {
    if (!isLetIn(incoming)) return void client.end("HTTP/1.1 407 Proxy Authentication Required\r\n\r\n");
    asked.push(`CONNECT ${incoming.url}`);
    const [, port] = /^127\.0\.0\.1:(\d+)$/.exec(incoming.url!) ?? [];
    if (!port) return void client.end("HTTP/1.1 403 Forbidden\r\n\r\n");
    const onward = connect(Number(port), "127.0.0.1", () => {
      client.write("HTTP/1.1 200 Connection established\r\n\r\n");
      client.pipe(onward).pipe(client);
    });
    onward.on("error", () => client.destroy());
    client.on("error", () => onward.destroy()).on("close", () => onward.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    asked,
    host,
    url: `http://${PROXY_USER}:${encodeURIComponent(PROXY_PASSWORD)}@${host}`,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
