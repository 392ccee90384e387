// A TCP relay to a loopback port, which can go silent as a broken network does.
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

export async function startRelay(port: number) {
  const sockets = new Set<Socket>();
  let silent = false;
  const keep = (socket: Socket) => {
    sockets.add(socket);
    return socket.on("error", () => undefined).on("close", () => sockets.delete(socket));
  };
  const server = createServer((near) => {
    keep(near);
    if (!silent) near.pipe(keep(connect(port, "127.0.0.1"))).pipe(near);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    port: (server.address() as AddressInfo).port,
    /** Open connections carry nothing ever again. New ones carry nothing until `mend`. */
    cut() {
      silent = true;
      for (const socket of sockets) socket.unpipe();
    },
    mend() {
      silent = false;
    },
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
