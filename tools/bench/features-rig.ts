// One server with two tenants, one of a usual size and one of ten times that, and the ways in which users reach each.
import { fork } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { FeishuSay } from "../../test/stand-ins/feishu-events.ts";
import { serve } from "../../test/stand-ins/http.ts";
import { startCurrentMcp } from "../../test/stand-ins/mcp-current.ts";
import { startOAuth } from "../../test/stand-ins/oauth.ts";
import type { Seen } from "../../test/stand-ins/script.ts";
import type { ZulipSay } from "../../test/stand-ins/zulip.ts";
import { runCli } from "../../test/support/processes.ts";
import { freePort, startServices } from "../../test/support/services.ts";
import { startStage } from "../../test/support/stage.ts";
import { clusterStorage } from "../../test/support/storage.ts";
import { visitor } from "../../test/support/visitor.ts";
import { html, openApi, properties, prose, times } from "./features-inputs.ts";

export type Call = [name: string, input: object];
export type Team = Awaited<ReturnType<typeof startFeatures>>["teams"][number];

const TOKEN = "made-up-admin-token";
const PLAIN = { streaming: false, reactions: false, pace: false };

export async function until<T>(probe: () => T | Promise<T>, everyMs = 1): Promise<NonNullable<T>> {
  for (const end = Date.now() + 30_000; Date.now() < end; await sleep(everyMs)) {
    const value = await probe();
    if (value) return value;
  }
  throw new Error(`This never became true: ${probe}`);
}

export async function startFeatures() {
  const [services, stage] = await Promise.all([startServices({ durable: true }), startStage()]);
  const [oauth, port] = await Promise.all([startOAuth(), freePort()]);
  const { feishu, model, zulip } = stage;
  const pages = new Map<string, string>();
  const web = await serve(({ url, json, response }) => {
    const [, scale, file] = url.pathname.split("/");
    if (scale === "robots.txt") return response.end("User-agent: *\nCrawl-delay: 0");
    if (file?.startsWith("site")) {
      const links = times(20 * Number(scale), (n) => `<a href="page${n}">${n}</a>`);
      if (!pages.has(url.pathname)) pages.set(url.pathname, html(10) + links.join(""));
      return response.writeHead(200, { "content-type": "text/html" }).end(pages.get(url.pathname));
    }
    if (scale === "sitemap.xml") return json({}, 404);
    if (file === "openapi.json") return json(openApi(`${web.url}/${scale}`, 100 * Number(scale)));
    json(times(50 * Number(scale), (id) => ({ id, text: prose() })));
  });
  const sized = await Promise.all(
    [1, 10].map(async (scale) => {
      const mcp = await startCurrentMcp();
      mcp.tools = Object.fromEntries(times(20 * scale, (n) => [`tool${n}`, properties()]));
      const agents: Record<string, object> = {
        main: stage.agent({
          office: { channel: "lark" },
          handoff: { channel: "lark", chat: `oc_duty${scale}` },
        }),
        api: stage.agent({
          openapi: [
            { name: "crm", spec: `${web.url}/${scale}/openapi.json`, base_url: `${web.url}/${scale}` },
          ],
        }),
        mcp: stage.agent({ mcp_servers: [{ name: "jira", url: mcp.url }] }),
        personal: stage.agent({ mcp_servers: [{ name: "desk", url: `${oauth.url}/mcp`, auth: "person" }] }),
      };
      const chats = { [`oc_api${scale}`]: { agent: "api" }, [`oc_mcp${scale}`]: { agent: "mcp" } };
      const lark = feishu.app({ ...PLAIN, agent: "main", chats });
      const bot = zulip.bot({ pace: false, agent: "main" });
      const desk = feishu.app({ ...PLAIN, agent: "personal" });
      const limits = { requests_per_minute: 1e6, concurrent_turns: 100 };
      const settings = {
        ...stage.tenant(`x${scale}`, { self_service: true, limits, agents }),
        channels: { lark, zulip: bot, desk },
      };
      return { scale, name: `x${scale}`, mcp, lark, desk, bot, settings };
    }),
  );
  const { allow: _, ...shared } = feishu.app(PLAIN);
  const settings = {
    storage: await clusterStorage(services.urls),
    server: {
      port,
      public_url: `http://127.0.0.1:${port}`,
      admin_token: TOKEN,
      secret_key: "made-up-secret-key-of-32-characters-or-more",
    },
    network: { allow_private: [new URL(web.url).host] },
    shared_channels: { shared },
    templates: { team: { agents: { main: stage.agent() } } },
    tenants: Object.fromEntries(sized.map(({ name, settings }) => [name, settings])),
  };
  const file = stage.writeConfig(settings);
  const child = fork(new URL("./features-server.ts", import.meta.url), [file], {
    env: { PATH: process.env.PATH },
  });
  const close = async () => {
    child.kill("SIGKILL");
    await Promise.all(
      [services, stage, web, oauth, ...sized.map(({ mcp }) => mcp)].map((one) => one.close()),
    );
    rmSync(stage.dir, { recursive: true });
  };
  child.on("exit", () => child.killed || close().finally(() => process.exit(1)));
  const [url] = await once(child, "message");
  const tell = async (message: object): Promise<number> => {
    child.send(message);
    return (await once(child, "message"))[0];
  };

  async function http(method: string, path: string, body: unknown, key: string): Promise<any> {
    const response = await fetch(url + path, {
      method,
      headers: { authorization: `Bearer ${key}`, "content-type": "application/json" },
      body: Buffer.isBuffer(body) ? body : JSON.stringify(body),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`${path} answered ${response.status}: ${text.slice(0, 300)}`);
    return response.headers.get("content-type")?.includes("json") ? JSON.parse(text) : text;
  }
  const browse = visitor();
  await browse(`${url}/console/login`, { key: TOKEN });

  /** The model makes the calls that were planned for a message, one after another, and then says how they went. */
  const plans = new Map<string, Call[]>();
  const follow = ({ system, opening, results }: Seen) => {
    model.requests.splice(0, model.requests.length - 1);
    if (system.includes("against one criterion")) return "PASS";
    const [name, input] = plans.get(/plan\d+/.exec(opening)?.[0] ?? "")?.[results.length] ?? [];
    const failed = results.find(({ isError }) => isError);
    if (failed) return `Failed: ${failed.text.slice(0, 300)}`;
    return name
      ? { calls: [{ name, input }] }
      : `Done ${results.length}: ${results.at(-1)?.text.slice(0, 300)}`;
  };
  const plan = (...calls: Call[]) => {
    plans.set(`plan${plans.size}`, calls);
    return `plan${plans.size - 1}`;
  };

  let made = 0;
  const teams = sized.map(({ scale, name, lark, desk, bot, settings: { agents } }) => {
    /** Sends a message. Resolves with the first one after it, in `where`, that matches. */
    async function say(
      { channel = "lark", ...message }: FeishuSay & { channel?: "lark" | "desk" },
      pattern = /^Done/,
      where = message.chat ?? `oc_dm_${message.user}`,
    ) {
      const from = feishu.sent.length;
      await fetch(`${url}/hooks/${name}/${channel}`, feishu.event({ lark, desk }[channel], message)).then(
        (response) => response.text(),
      );
      const isIt = ({ chat, text }) => /^Failed/.test(text) || (chat === where && pattern.test(text));
      const { text } = await until(() => feishu.sent.slice(from).find(isIt)).catch(() => feishu.sent.at(-1)!);
      if (!pattern.test(text)) throw new Error(`The bot said: ${text.slice(0, 400)}`);
      return text;
    }
    /** Gives the agent `site` a source that it has not read. */
    async function addSource(source: object) {
      agents.site = stage.agent({ knowledge: [source] });
      stage.writeConfig(settings);
      await http("POST", "/admin/v1/reload", {}, TOKEN);
    }
    return {
      ...{ scale, name, say, plan, addSource, feishu, oauth, model, dir: stage.dir },
      /** Posts the messages, and waits for as many answers as were `asked` for. */
      async zulip(messages: ZulipSay[], asked: number) {
        const from = zulip.messages.length;
        for (const message of messages) zulip.say(bot, message);
        await until(
          () => zulip.messages.slice(from).filter(({ content }) => /Done/.test(content)).length >= asked,
        );
      },
      person: () => `ou_p${made++}`,
      http: (method: string, path: string, body?: unknown) => http(method, path, body, `${name}-admin-key`),
      operator: (method: string, path: string, body?: unknown) =>
        http(method, `/admin/v1${path}`, body, TOKEN),
      async page(path: string, fields?: Record<string, string>) {
        const page = await browse(
          `${url}/console${path.startsWith("/tenants") ? "" : `/t/${name}`}${path}`,
          fields,
        );
        if (page.status !== 200) throw new Error(`${path} answered ${page.status}`);
        return page;
      },
      async cli(...args: string[]) {
        const { code, stdout, stderr } = await runCli(args.includes("-c") ? args : [...args, "-c", file]);
        if (code) throw new Error(stdout + stderr);
      },
      newSite: () => `${web.url}/${scale}/site${made++}/`,
      job: (job: string, hoursAhead = 0) => tell({ job, hoursAhead }),
    };
  });
  return {
    teams,
    resetModel: () => Object.assign(model, { script: follow }),
    /** Returns the event loop's longest stall since the last call, in ms. */
    stall: () => tell({}),
    close,
  };
}
