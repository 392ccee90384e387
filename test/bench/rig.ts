// Runs the real server, and the bare pipeline, against an instant model and the Feishu stand-in.
import { fork } from "node:child_process";
import { once } from "node:events";
import { readFileSync, rmSync } from "node:fs";
import { Pool } from "undici";
import { serve } from "../stand-ins/http.ts";
import { serveProcess } from "../support/processes.ts";
import { startServices } from "../support/services.ts";
import { startStage } from "../support/stage.ts";
import { clusterStorage } from "../support/storage.ts";
import { drive, type Load } from "./drive.ts";

/** One call for each reply, so that the figures measure Talaria and not the limits of a chat. */
const PLAIN = { streaming: false, reactions: false, pace: false };

const STREAM = [
  {
    type: "message_start",
    message: { role: "assistant", content: [], usage: { input_tokens: 100, output_tokens: 1 } },
  },
  { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
  {
    type: "content_block_delta",
    index: 0,
    delta: { type: "text_delta", text: "It is on track for Friday." },
  },
  { type: "content_block_stop", index: 0 },
  { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: { output_tokens: 8 } },
  { type: "message_stop" },
]
  .map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`)
  .join("");

export async function startRig(keep?: string) {
  const [services, stage] = await Promise.all([startServices({ durable: true, keep }), startStage()]);
  const model = { delayMs: 0, lastBytes: 0, open: 0, mostOpen: 0 };
  // Unlike the strict stand-in it parses nothing, and so leaves the cores to what is measured.
  const instant = await serve(({ body, response }) => {
    model.lastBytes = body.length;
    model.mostOpen = Math.max(model.mostOpen, ++model.open);
    const answer = () => {
      model.open--;
      response.writeHead(200, { "content-type": "text/event-stream" }).end(STREAM);
    };
    return model.delayMs ? setTimeout(answer, model.delayMs) : answer();
  });
  const waiting = new Map<string, () => void>();
  const { sent } = stage.feishu;
  sent.push = (message) => {
    waiting.get(message.chat)?.();
    return Array.prototype.push.call(sent, message);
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
  } = {}) {
    storage ??= await clusterStorage(services.urls);
    const apps = Array.from({ length: tenants }, () => stage.feishu.app(PLAIN));
    const limits = { concurrent_turns: 100_000, requests_per_minute: 100_000_000 };
    const agents = { main: stage.agent({ llm_config: { base_url: instant.url } }) };
    const entries = apps.map((lark, n) => [`t${n}`, { limits, agents, channels: { lark }, ...tenant }]);
    const file = stage.writeConfig({
      // Each server gets the same path, so one that watched it would take on the next one's settings.
      server: program ? {} : { watch_files: false },
      storage,
      worker: { concurrency },
      tenants: Object.fromEntries(entries),
    });
    const began = performance.now();
    const server = await serveProcess(["-c", file], { cwd: stage.dir, program });
    const startMs = performance.now() - began;
    running.push(server.stop);
    const megabytes = (field: string) =>
      Number(
        new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${server.child.pid}/status`, "utf8"))![1],
      ) / 1024;
    return { ...server, ...clientOf(server.url, apps), storage, startMs, megabytes };
  }

  async function bare() {
    const settings = {
      storage: await clusterStorage(services.urls),
      modelUrl: instant.url,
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
    await Promise.all([services.close(), stage.close(), instant.close()]);
    rmSync(stage.dir, { recursive: true });
  }
  return { dir: stage.dir, urls: services.urls, feishu: stage.feishu, model, talaria, bare, close };
}
