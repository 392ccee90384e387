// Runs the real server, and the bare pipeline, against an instant model and the Feishu stand-in.

import { fork } from "node:child_process";
import { once } from "node:events";
import { readFileSync, renameSync, rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Pool } from "undici";
import { serve } from "../../test/stand-ins/http.ts";
import { serveProcess } from "../../test/support/processes.ts";
import { startServices } from "../../test/support/services.ts";
import { startStage } from "../../test/support/stage.ts";
import { clusterStorage } from "../../test/support/storage.ts";
import { drive, type Load } from "./drive.ts";

/** One call for each reply, so that the figures measure Talaria and not the limits of a chat. */
const PLAIN = { streaming: false, reactions: false, pace: false };

/** The default settings, less Feishu's rates. */
const LIVE = { pace: false };

const sse = (...events: any[]) =>
  events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");
const say = (text: string) =>
  sse({ type: "content_block_delta", index: 0, delta: { type: "text_delta", text } });
const OPENING = sse(
  {
    type: "message_start",
    message: { role: "assistant", content: [], usage: { input_tokens: 100, output_tokens: 1 } },
  },
  { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
);
const ANSWER = "It is on track for Friday.";
const CLOSING = sse(
  { type: "content_block_stop", index: 0 },
  { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: { output_tokens: 8 } },
  { type: "message_stop" },
);

/** Unlike the strict stand-in it parses nothing, and so leaves the cores to what is measured. */
async function startModel() {
  const state = {
    /** How long an answer takes. It is written word by word. */
    delayMs: 0,
    /** No answer ends until this many calls are open at once. */
    holdUntil: 0,
    lastBytes: 0,
    open: 0,
    mostOpen: 0,
  };
  const held: (() => void)[] = [];
  const server = await serve(async ({ body, response }) => {
    state.lastBytes = body.length;
    state.mostOpen = Math.max(state.mostOpen, ++state.open);
    response.writeHead(200, { "content-type": "text/event-stream" });
    if (state.delayMs) {
      const sentences = Math.max(1, Math.floor(state.delayMs / 1500));
      const words = Array(sentences).fill(ANSWER).join(" ").split(/(?= )/);
      response.write(OPENING);
      for (const word of words) {
        await sleep(state.delayMs / words.length);
        response.write(say(word));
      }
      if (state.mostOpen < state.holdUntil) await new Promise<void>((resolve) => held.push(resolve));
      for (const release of held.splice(0)) release();
    }
    state.open--;
    response.end(state.delayMs ? CLOSING : OPENING + say(ANSWER) + CLOSING);
  });
  return Object.assign(state, { url: server.url, close: server.close });
}

export async function startRig(keep?: string) {
  const [services, stage, model] = await Promise.all([
    startServices({ durable: true, keep }),
    startStage(),
    startModel(),
  ]);
  const waiting = new Map<string, () => void>();
  const chatOfCard = new Map<string, string>();
  const { sent } = stage.feishu;
  sent.push = (message) => {
    if (message.card) chatOfCard.set(message.content.data.card_id, message.chat);
    else waiting.get(message.chat)?.();
    return Array.prototype.push.call(sent, message);
  };
  // A live card is answered when its whole content is replaced.
  const calls: { route: string; at: number }[] = [];
  stage.feishu.intercept = (route) => {
    calls.push({ route, at: performance.now() });
    if (calls.length > 20_000) calls.length = 0;
    return void waiting.get(chatOfCard.get(route.replace("PUT /cardkit/v1/cards/", "")) ?? "")?.();
  };
  const running: (() => unknown)[] = [];

  /** Sends signed events to a server. The clock stops when the stand-in receives the reply. */
  function clientOf(url: string, apps: any[]) {
    const pool = new Pool(url);
    const acks: number[] = [];
    const tenantOf = new Map<string, number>();
    async function exchange(chat: string, text: string) {
      if (!tenantOf.has(chat)) tenantOf.set(chat, tenantOf.size % apps.length);
      const n = tenantOf.get(chat)!;
      const answered = new Promise<void>((resolve) => waiting.set(chat, resolve));
      const { headers, body } = stage.feishu.event(apps[n]!, { chat, user: `ou_${chat}`, text });
      const start = performance.now();
      const response = await pool.request({ method: "POST", path: `/hooks/t${n}/lark`, headers, body });
      await response.body.dump();
      if (response.statusCode !== 200) throw new Error(`The hook answered ${response.statusCode}.`);
      acks.push(performance.now() - start);
      await answered;
    }
    return { acks, apps, exchange, run: (load: Load) => drive(load, exchange) };
  }

  async function talaria({
    storage = undefined as any,
    tenants = 1,
    concurrency = 100,
    tenant = {},
    program = undefined as string | undefined,
    live = false,
    /** With `live`, both Talaria and the stand-in keep to Feishu's rates. */
    paced = false,
    /** The process that is returned is then a worker, and another takes the events. */
    separateGateway = false,
  } = {}) {
    storage ??= await clusterStorage(services.urls);
    const apps = Array.from({ length: tenants }, () => stage.feishu.app(live ? (paced ? {} : LIVE) : PLAIN));
    const limits = { concurrent_turns: 100_000, requests_per_minute: 100_000_000 };
    const agents = { main: stage.agent({ llm_config: { base_url: model.url } }) };
    const entries = apps.map((lark, n) => [`t${n}`, { limits, agents, channels: { lark }, ...tenant }]);
    // Each has a file of its own, since a server watches it.
    const file = `${stage.dir}/${running.length}.yaml`;
    renameSync(
      stage.writeConfig({
        storage,
        server: { admin_token: "made-up-admin-token" },
        worker: { concurrency },
        tenants: Object.fromEntries(entries),
      }),
      file,
    );
    const start = async (role: string) => {
      const started = await serveProcess(["-c", file, "--role", role], { cwd: stage.dir, program });
      running.push(started.stop);
      return started;
    };
    const began = performance.now();
    const server = await start(separateGateway ? "worker" : "all");
    const startMs = performance.now() - began;
    const gateway = separateGateway ? await start("gateway") : server;
    const stop = (signal?: NodeJS.Signals) => Promise.all([server.stop(signal), gateway.stop(signal)]);
    const megabytes = (field: string) =>
      Number(
        new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${server.child.pid}/status`, "utf8"))![1],
      ) / 1024;
    return { ...server, ...clientOf(gateway.url, apps), storage, startMs, megabytes, stop };
  }

  async function bare() {
    const settings = {
      storage: await clusterStorage(services.urls),
      modelUrl: model.url,
      app: stage.feishu.app(PLAIN),
    };
    const child = fork(new URL("./bare.ts", import.meta.url), [JSON.stringify(settings)], {
      env: { PATH: process.env.PATH },
    });
    running.push(() => child.kill());
    const [url] = await once(child, "message");
    return { ...clientOf(url, [settings.app]), stop: () => child.kill() };
  }

  async function close() {
    await Promise.all(running.map((stop) => stop()));
    await Promise.all([services.close(), stage.close(), model.close()]);
    rmSync(stage.dir, { recursive: true });
  }
  return { dir: stage.dir, urls: services.urls, feishu: stage.feishu, calls, model, talaria, bare, close };
}
