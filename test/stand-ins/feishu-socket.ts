// Feishu's long connection, in its own protobuf frames.
import { randomUUID } from "node:crypto";
import type { Server } from "node:http";
import { type WebSocket, WebSocketServer } from "ws";

function varint(value: number): Buffer {
  return value < 128
    ? Buffer.of(value)
    : Buffer.concat([Buffer.of((value & 127) | 128), varint(value >>> 7)]);
}

function field(number: number, value: number | string | Buffer): Buffer {
  if (typeof value === "number") return Buffer.concat([varint(number << 3), varint(value)]);
  return Buffer.concat([varint((number << 3) | 2), varint(Buffer.byteLength(value)), Buffer.from(value)]);
}

function fieldsOf(bytes: Buffer): [number, any][] {
  let at = 0;
  const next = (): number => {
    const byte = bytes[at++]!;
    return byte < 128 ? byte : (byte & 127) + 128 * next();
  };
  const fields: [number, any][] = [];
  while (at < bytes.length) {
    const [tag, value] = [next(), next()];
    fields.push([tag >> 3, tag & 7 ? bytes.subarray(at, at + value) : value]);
    if (tag & 7) at += value;
  }
  return fields;
}

function frame(method: number, headers: Record<string, string>, payload: Buffer | string): Buffer {
  const pairs = Object.entries(headers).map(([key, value]) =>
    field(5, Buffer.concat([field(1, key), field(2, value)])),
  );
  return Buffer.concat([
    field(1, 0),
    field(2, 0),
    field(3, 7),
    field(4, method),
    ...pairs,
    field(8, payload),
  ]);
}

export function longConnections(server: Server) {
  const open = new Map<WebSocket, { app: string; dead?: boolean }>();
  const waiting = new Map<string, (ack: { code: number; data?: any }) => void>();
  const tickets = new Map<string, string>();
  const of = (app: { app_id: string }) =>
    [...open].filter(([, state]) => state.app === app.app_id && !state.dead);
  const sockets = {
    config: { PingInterval: 90, ReconnectCount: -1, ReconnectInterval: 120, ReconnectNonce: 30 },
    /** Runs once, in the moment that the next connection opens. */
    onOpen: undefined as (() => void) | undefined,
    count: (app: { app_id: string }) => of(app).length,
    /** The app's connections stay open and answer nothing, as after a host's sleep. */
    silence(app: { app_id: string }) {
      for (const [, state] of of(app)) state.dead = true;
    },
    endpoint(base: string, app: string) {
      const device = randomUUID();
      tickets.set(device, app);
      return {
        URL: `${base.replace("http", "ws")}/ws?device_id=${device}&service_id=7`,
        ClientConfig: sockets.config,
      };
    },
    /** Sends an event in two fragments, the last first, and resolves with its ack. */
    push(app: { app_id: string }, event: object, type = "event") {
      const message_id = randomUUID();
      const bytes = Buffer.from(JSON.stringify(event));
      const halves = [bytes.subarray(0, bytes.length >> 1), bytes.subarray(bytes.length >> 1)];
      for (const seq of [1, 0])
        of(app)[0]![0].send(
          frame(1, { type, message_id, sum: "2", seq: String(seq), trace_id: message_id }, halves[seq]!),
        );
      return new Promise<{ code: number; data?: any }>((resolve) => waiting.set(message_id, resolve));
    },
    close() {
      for (const socket of open.keys()) socket.terminate();
    },
  };
  new WebSocketServer({ server, path: "/ws" }).on("connection", (socket, request) => {
    const app = tickets.get(new URL(request.url!, "http://stand-in").searchParams.get("device_id")!);
    if (!app) return socket.terminate();
    open.set(socket, { app });
    sockets.onOpen?.();
    sockets.onOpen = undefined;
    socket.on("close", () => open.delete(socket)).on("error", () => undefined);
    socket.on("message", (bytes: Buffer) => {
      if (open.get(socket)?.dead) return;
      const fields = fieldsOf(bytes);
      const pairs = fields
        .filter(([number]) => number === 5)
        .map(([, pair]) => fieldsOf(pair).map(([, text]) => String(text)));
      const headers = Object.fromEntries(pairs);
      if (headers.type === "ping")
        return socket.send(frame(0, { type: "pong" }, JSON.stringify(sockets.config)));
      const { code, data } = JSON.parse(String(fields.find(([number]) => number === 8)![1]));
      waiting.get(headers.message_id)?.({
        code,
        data: data && JSON.parse(Buffer.from(data, "base64").toString()),
      });
    });
  });
  return sockets;
}
