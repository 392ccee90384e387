// A real server with one channel, between a scripted model and the platform's stand-in.
import assert from "node:assert/strict";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "drizzle-orm";
import { type Server, startServer } from "../../app/server.ts";
import { configFrom, expectNoneRejected } from "../../config/load.ts";
import type { Source } from "../../config/source.ts";
import { rows } from "../../db/database.ts";
import { BUILT_IN_PLUGINS } from "../../plugins/index.ts";
import { createLogging } from "../../telemetry/log.ts";
import type { Channel, ChannelDefinition } from "../channel.ts";
import { quoted, type ScriptedModel, startModel } from "./model.ts";

/** Only a case that has already failed waits this long. */
const PATIENCE_MS = 40_000;

/** `error` and `rate_limit` pass. `lose` posts the message and drops the response. `refuse` is final. */
export type SendFault = "error" | "rate_limit" | "lose" | "refuse";

export interface TestMessage {
  /** A small number. Each stands for one chat of the platform. */
  chat: number;
  text: string;
  /** It is from someone whom `allow` does not list. */
  stranger: boolean;
  /** Sends a request to the channel's hook, for a platform that delivers that way. */
  hook(request: RequestInit): Promise<void>;
}

/** Your stand-in for the platform, as the cases drive it. */
export interface Platform {
  /** The channel's keys in `talaria.yaml`. `allow` lists the usual sender and nobody else. */
  settings: object;
  /** Someone addresses the bot. Returns a function that has the platform deliver that message again. */
  say(message: TestMessage): Promise<() => unknown>;
  /** The text of the bot's messages in a chat, oldest first. */
  replies(chat: number): string[] | Promise<string[]>;
  failNextSend(fault: SendFault): unknown;
  close?(): unknown;
}

export interface RigOptions {
  /** Gives the `storage` settings. The default is an embedded store in a temporary folder. */
  storage?(): object | Promise<object>;
}

export interface Rig {
  platform: Platform;
  model: ScriptedModel;
  readonly channel: Channel;
  /** Undoes the last case's script, and returns a chat whose number and the next are unused. */
  beginCase(): number;
  /** A preview would take the fault that is meant for the answer, so this turns previews off for the case. */
  failNextSend(fault: SendFault): Promise<void>;
  say(chat: number, words: string, stranger?: boolean): Promise<() => unknown>;
  /** Waits until the model has been asked about these words. */
  asked(words: string): Promise<void>;
  /** Waits until the model has been asked about `words` and nothing is left to do. Returns the chat's replies. */
  repliesAfter(chat: number, words: string): Promise<string[]>;
  restart(whileDown: () => unknown): Promise<void>;
  close(): Promise<void>;
}

export async function startRig(
  definition: ChannelDefinition,
  startPlatform: () => Platform | Promise<Platform>,
  options: RigOptions,
): Promise<Rig> {
  const platform = await startPlatform();
  const model = await startModel();
  const dir = await mkdtemp(join(tmpdir(), "talaria-contract-"));
  const logged: string[] = [];
  const state = { previews: true, connected: false, chats: 0 };
  let server: Server | undefined;
  let channel: Channel;

  const until = async (what: string, probe: () => unknown): Promise<void> => {
    for (const deadline = Date.now() + PATIENCE_MS; !(await probe()); await sleep(15))
      assert(
        Date.now() < deadline,
        `Gave up waiting until ${what}. The server's last warnings:\n${logged.slice(-5).join("")}`,
      );
  };
  const watched: ChannelDefinition = {
    ...definition,
    async open(settings, context) {
      channel = await definition.open(settings, context);
      return watch(channel, state);
    },
  };
  const start = async (storage: object): Promise<void> => {
    const llm_config = {
      api_type: "openai_chat_completion",
      model: "scripted",
      api_key: "made-up",
      base_url: model.url,
    };
    const channels = { chat: { ...platform.settings, type: definition.type } };
    const tenant = { agents: { main: { llm_config, memory: { review_every: 0 } } }, channels };
    const value = { server: { port: 0 }, storage, worker: { drain_seconds: 0 }, tenants: { test: tenant } };
    const source: Source = {
      dir: process.cwd(),
      value,
      describe: (path, problem) => `${path.join(".")}: ${problem}`,
    };
    const features = BUILT_IN_PLUGINS.map((plugin) => ({ ...plugin, channels: [] }));
    const plugins = [...features, { name: "under-test", channels: [watched] }];
    const config = expectNoneRejected(configFrom(source, {}, plugins));
    server = await startServer(config, "all", {
      logging: createLogging("warn", { write: (line) => logged.push(line) }),
    });
    await until("listen() commits, or reports null", () => !channel.listen || state.connected);
  };
  const close = async (): Promise<void> => {
    await server?.close();
    model.close();
    await platform.close?.();
    await rm(dir, { recursive: true });
  };
  const hook = async (request: RequestInit): Promise<void> => {
    const response = await fetch(`${server?.url}/hooks/test/chat`, { method: "POST", ...request });
    const body = await response.text();
    assert(response.ok, `The hook answered ${response.status}: ${body}`);
  };
  const asked = (words: string): Promise<void> =>
    until(`the model is asked about ${words}`, () =>
      model.requests.some((body) => body.includes(quoted(words))),
    );
  const busy = sql`select from talaria.conversations where pending > 0 union all select from talaria.outbox where status = 'pending'`;

  let storage: object;
  try {
    storage = (await options.storage?.()) ?? { data_dir: dir };
    await start(storage);
  } catch (error) {
    await close();
    throw error;
  }
  return {
    platform,
    model,
    asked,
    close,
    get channel() {
      return channel;
    },
    beginCase() {
      model.script = async () => undefined;
      model.requests.length = 0;
      state.previews = true;
      state.chats += 2;
      return state.chats;
    },
    async failNextSend(fault) {
      state.previews = false;
      await platform.failNextSend(fault);
    },
    say: (chat, words, stranger = false) => platform.say({ chat, text: quoted(words), stranger, hook }),
    async repliesAfter(chat, words) {
      await asked(words);
      await until(
        "every reply is sent",
        async () => server && (await rows(server.talaria.storage.db, busy)).length === 0,
      );
      return platform.replies(chat);
    },
    async restart(whileDown) {
      await server?.close();
      server = undefined;
      await whileDown();
      await start(storage);
    },
  };
}

/** The channel as it is, but that it notes when it has connected and lets its previews be turned off. */
function watch(channel: Channel, state: { previews: boolean; connected: boolean }): Channel {
  const { listen, chat } = channel;
  const watching: Partial<Channel> = {
    listen:
      listen &&
      ((lease) =>
        listen.call(channel, {
          signal: lease.signal,
          async commit(work) {
            await lease.commit(work);
            state.connected = true;
          },
          report(problem) {
            state.connected ||= problem === null;
            lease.report(problem);
          },
        })),
    chat:
      chat && Object.create(chat, { preview: { get: () => (state.previews ? chat.preview : undefined) } }),
  };
  return Object.assign(Object.create(channel), watching);
}
