import { randomBytes } from "node:crypto";
import { botIdOf, envelope, type FeishuApp, type FeishuSay, messageEvent, seal } from "./feishu-events.ts";
import { type Exchange, type SendFault, serve } from "./http.ts";

export interface FeishuMessage {
  id: string;
  app: string;
  chat: string;
  thread?: string;
  replyTo?: string;
  type: string;
  text: string;
  deleted?: boolean;
}

export async function startFeishu() {
  const apps = new Map<string, FeishuApp>();
  const tokens = new Map<string, FeishuApp>();
  const received = new Map<string, { chat: string; thread?: string }>();
  const byUuid = new Map<string, FeishuMessage>();

  const feishu = {
    /** What the bots have posted, in order. */
    sent: [] as FeishuMessage[],
    /** Each send takes the next. A number is an error code. */
    faults: [] as (SendFault | number)[],
    /** Makes the bot's own id unavailable. */
    botInfoFault: undefined as { code: number; status: number } | undefined,
    tokensIssued: 0,
    revokeTokens: () => tokens.clear(),
    /** A new app, as the keys of a channel. */
    app(overrides = {}) {
      const hex = () => randomBytes(8).toString("hex");
      const app = {
        app_id: `cli_${hex()}`,
        app_secret: hex(),
        verification_token: hex(),
        encrypt_key: hex(),
        ...overrides,
      };
      apps.set(app.app_id, app);
      return {
        type: "feishu",
        domain: server.url,
        allow: ["*"],
        pace: false,
        streaming: false,
        reactions: false,
        ...app,
      };
    },
    /** The webhook request that announces a new message. */
    event(app: FeishuApp, say: FeishuSay) {
      const event = messageEvent(app, say);
      const { message_id: id, chat_id: chat, thread_id: thread } = event.message;
      received.set(id, { chat, thread });
      return { id, method: "POST", ...seal(app, envelope(app, "im.message.receive_v1", event)) };
    },
    in: (chat: string) => feishu.sent.filter((message) => message.chat === chat && !message.deleted),
  };

  function post({ json, response, body: raw }: Exchange, app: FeishuApp, body, replyTo?: string) {
    const refuse = (code: number, msg: string, status = 400, headers = {}) =>
      json({ code, msg }, status, headers);
    const fault = feishu.faults.shift();
    if (fault === "error") return void response.writeHead(502).end("Bad gateway");
    if (fault === "rate_limit")
      return refuse(99991400, "request trigger frequency limit", 429, { "x-ogw-ratelimit-reset": "1" });
    if (fault === "refuse") return refuse(230002, "Bot is not in the chat", 200);
    if (typeof fault === "number") return refuse(fault, "Scripted failure");
    if (typeof body.content !== "string" || body.uuid?.length > 50)
      return refuse(99992402, "field validation failed");
    if (raw.length > (body.msg_type === "text" ? 150_000 : 30_000))
      return refuse(230025, "The message is too long");
    const content = JSON.parse(body.content);
    const text =
      body.msg_type === "text" ? content.text : (content.zh_cn ?? content.en_us)?.content?.[0]?.[0]?.text;
    if (!text?.trim()) return refuse(230001, "invalid content");
    const target = replyTo ? received.get(replyTo) : { chat: body.receive_id, thread: undefined };
    if (!target?.chat) return refuse(230001, "invalid message or receive id");

    let message = byUuid.get(body.uuid);
    if (!message) {
      const thread = target.thread ?? (body.reply_in_thread ? `omt_${replyTo}` : undefined);
      message = {
        id: `om_bot_${feishu.sent.length}`,
        app: app.app_id,
        chat: target.chat,
        thread,
        replyTo,
        type: body.msg_type,
        text,
      };
      feishu.sent.push(message);
      if (body.uuid) byUuid.set(body.uuid, message);
    }
    if (fault === "lose") return void response.destroy();
    json({ code: 0, msg: "success", data: { message_id: message.id, chat_id: message.chat } });
  }

  const server = await serve((exchange) => {
    const { json, method, url } = exchange;
    const route = `${method} ${url.pathname.replace("/open-apis", "")}`;
    const body = exchange.body.length ? JSON.parse(exchange.body.toString()) : {};
    if (route === "POST /auth/v3/tenant_access_token/internal") {
      const app = apps.get(body.app_id);
      if (!app || app.app_secret !== body.app_secret) return json({ code: 10014, msg: "app secret invalid" });
      const token = `t-${++feishu.tokensIssued}`;
      tokens.set(token, app);
      return json({ code: 0, msg: "ok", tenant_access_token: token, expire: 7200 });
    }
    const app = tokens.get(exchange.headers.authorization?.replace("Bearer ", "") ?? "");
    if (!app) return json({ code: 99991663, msg: "Invalid access token" }, 400);
    if (route === "GET /bot/v3/info") {
      const fault = feishu.botInfoFault;
      if (fault) return json({ code: fault.code, msg: "Scripted failure" }, fault.status);
      return json({ code: 0, msg: "ok", bot: { open_id: botIdOf(app), app_name: "Talaria" } });
    }
    if (route === "POST /im/v1/messages" && url.searchParams.get("receive_id_type") === "chat_id")
      return post(exchange, app, body);
    const [, id, reply] = /^\w+ \/im\/v1\/messages\/([^/]+)(\/reply)?$/.exec(route) ?? [];
    if (method === "POST" && reply) return post(exchange, app, body, id);
    const own = feishu.sent.find((message) => message.id === id && message.app === app.app_id);
    if (method !== "DELETE" || !own) return json({ code: 404, msg: "not found" }, 404);
    own.deleted = true;
    json({ code: 0, msg: "success" });
  });
  return Object.assign(feishu, { url: server.url, close: server.close });
}
