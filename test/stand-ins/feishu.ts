import { randomBytes } from "node:crypto";
import { type Card, cardKit, checkCard, type Refused, textOfCard } from "./feishu-cards.ts";
import {
  botIdOf,
  envelope,
  type FeishuApp,
  type FeishuSay,
  messageEvent,
  PLACEHOLDER,
  seal,
} from "./feishu-events.ts";
import { feishuOffice } from "./feishu-office.ts";
import { registrations } from "./feishu-registration.ts";
import { SCOPES, scopeFor } from "./feishu-scopes.ts";
import { feishuSignIn } from "./feishu-sign-in.ts";
import { longConnections } from "./feishu-socket.ts";
import { feishuWorkspace } from "./feishu-workspace.ts";
import { type Exchange, type SendFault, serve } from "./http.ts";
import { rateWindows } from "./rates.ts";

export interface FeishuMessage {
  id: string;
  app: string;
  chat: string;
  thread?: string;
  replyTo?: string;
  type: string;
  /** What it shows now. For an image or a file, its name. */
  text: string;
  /** Its parsed content, and the CardKit card behind it. */
  content: any;
  card?: Card;
  at: number;
  /** Whom it notified. A mention that is edited in later notifies nobody. */
  notified: string[];
  deleted?: boolean;
}

const AUDIT: Refused = [230028, "The messages do NOT pass the audit, ext=contain sensitive data"];

export async function startFeishu() {
  const apps = new Map<string, FeishuApp & { pace?: boolean }>();
  const tokens = new Map<string, FeishuApp & { pace?: boolean }>();
  const received = new Map<string, ReturnType<typeof messageEvent> & { say: FeishuSay }>();
  const byId = new Map<string, FeishuMessage>();
  const byUuid = new Map<string, FeishuMessage>();
  const cards = new Map<string, Card>();
  const over = rateWindows();
  const signIn = feishuSignIn(apps);

  const feishu = {
    /** What the bots have posted, in order. */
    sent: [] as FeishuMessage[],
    /** Each send takes the next. A number is an error code. */
    faults: [] as (SendFault | number)[],
    /** Sees each authorised call, as `METHOD /path`. It may return an error code, 500, 403 with no body, 404 for no such endpoint, or stall. */
    intercept: undefined as
      | ((route: string, body: any) => number | undefined | Promise<number | undefined>)
      | undefined,
    /** Makes the bot's own id unavailable. */
    botInfoFault: undefined as { code: number; status: number } | undefined,
    /** Refusals are documented as 400, and also seen as 200. */
    refusalStatus: 400,
    tokensIssued: 0,
    reactions: new Map<string, string>(),
    uploads: new Map<string, { name: string; bytes: Buffer }>(),
    /** The names that each app may read. An app with no entry lacks the scope. */
    contacts: new Map<string, Record<string, string>>(),
    /** The names that the profile API gives to any app with its scope, whatever the app's contact range. */
    profiles: new Map<string, string>(),
    /** The scopes that each app lacks. It has all the others that the manual lists. */
    lacking: new Map<string, string[]>(),
    /** What each app's organisation refuses to have sent. */
    dataLossRules: new Map<string, RegExp>(),
    /** What Feishu says of a group. One with no entry is a plain group. */
    groups: new Map<string, { name?: string; chat_mode?: string; group_message_type?: string }>(),
    /** The names of each group's members, by their ids. */
    members: new Map<string, Record<string, string>>(),
    /** One in this many new cards is refused as invalid when it is first sent. */
    lateCardEvery: 4,
    workspace: feishuWorkspace(),
    signIn,
    office: feishuOffice(signIn),
    revokeTokens: () => tokens.clear(),
    /** As after an hour. */
    forgetUuids: () => byUuid.clear(),
    /** A new app, as the keys of a channel. It streams, reacts and keeps pace, as by default. */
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
        ...app,
      };
    },
    /** Someone writes a message. Returns its event. */
    write(app: FeishuApp, say: FeishuSay) {
      const event = messageEvent(app, say);
      received.set(event.message.message_id, { ...event, say });
      return { id: event.message.message_id, payload: envelope(app, "im.message.receive_v1", event) };
    },
    /** The webhook request that announces a new message. */
    event(app: FeishuApp, say: FeishuSay) {
      const { id, payload } = feishu.write(app, say);
      return { id, method: "POST", ...seal(app, payload) };
    },
    /** The event for a click on one of a card's buttons. `typed` fills the input of that button's form. */
    click(app: FeishuApp, message: FeishuMessage, label: string, user: string, typed?: string) {
      const isPressed = ({ text }) => text?.content === label;
      const { elements } = message.content.body;
      const form = elements.find((element) => element.tag === "form" && element.elements.some(isPressed));
      const { behaviors, form_action_type } = (form?.elements ?? elements).find(isPressed);
      const input = form_action_type === "submit" && form.elements.find(({ tag }) => tag === "input");
      return envelope(app, "card.action.trigger", {
        operator: { open_id: user },
        token: "c-made-up",
        action: {
          tag: "button",
          value: behaviors[0].value,
          form_value: input ? { [input.name]: typed } : undefined,
        },
        context: { open_message_id: message.id, open_chat_id: message.chat },
      });
    },
    /** The first reply to a message that is whole. A live card is whole once the answer has replaced its content. */
    answerTo: (id: string) =>
      feishu.sent.find(
        ({ replyTo, card, deleted }) =>
          replyTo === id && !deleted && (!card || (card.replaced && card.message?.text !== "⬇️")),
      ),
    in: (chat: string) => feishu.sent.filter((message) => message.chat === chat && !message.deleted),
  };

  /** An app with `pace: false` has no rates. */
  function tooFast(app: { app_id: string; pace?: boolean }, key: string, limit: number, windowMs = 1000) {
    return app.pace !== false && over(`${app.app_id} ${key}`, limit, windowMs);
  }

  function shownBy(app: FeishuApp, type: string, content): Refused | { text?: string; card?: Card } {
    if (type === "text") return { text: content.text };
    if (type === "post") return { text: (content.zh_cn ?? content.en_us)?.content?.[0]?.[0]?.text };
    if (type !== "interactive") return { text: feishu.uploads.get(content[`${type}_key`])?.name };
    if (content.type !== "card") return checkCard(content) ?? { text: textOfCard(content) };
    const card = cards.get(content.data.card_id);
    return card?.app === app.app_id && !card.message
      ? { text: textOfCard(card.json), card }
      : [230099, "The card is unknown or was sent before"];
  }

  function post({ json, response, url, body: raw }: Exchange, app: FeishuApp, body, replyTo?: string) {
    const refuse = (code: number, msg: string, status = 400, headers = {}) =>
      json({ code, msg }, status, headers);
    if (typeof body.content !== "string" || body.uuid?.length > 50)
      return refuse(99992402, "field validation failed");
    const card = cards.get(/"card_id":"(\d+)"/.exec(body.content)?.[1] ?? "");
    if (card?.unknown) {
      card.unknown = false;
      return refuse(230099, "Failed to create card content, ext=ErrCode: 11310; ErrMsg: cardid is invalid; ");
    }
    // A chat that refuses a live card refuses the answer that follows it, too.
    const fault = card && feishu.faults[0] === "refuse" ? "refuse" : feishu.faults.shift();
    if (fault === "error") return void response.writeHead(502).end("Bad gateway");
    if (fault === "rate_limit" || tooFast(app, "send", 50) || tooFast(app, "sends", 1000, 60_000))
      return refuse(99991400, "request trigger frequency limit", 429, { "x-ogw-ratelimit-reset": "1" });
    if (fault === "refuse") return refuse(230002, "Bot is not in the chat", 200);
    if (fault === 99991403) return refuse(fault, "This month's API call quota has been exceeded", 429);
    if (typeof fault === "number") return refuse(fault, "Scripted failure");
    if (feishu.dataLossRules.get(app.app_id)?.test(body.content)) return refuse(...AUDIT);
    if (raw.length > (body.msg_type === "text" ? 150_000 : 30_000))
      return refuse(230025, "The message is too long");
    const own = byId.get(replyTo ?? "");
    if (own?.deleted) return refuse(230011, "The message was withdrawn");
    const to =
      url.searchParams.get("receive_id_type") === "open_id" ? `oc_dm_${body.receive_id}` : body.receive_id;
    const target = replyTo
      ? (received.get(replyTo)?.message ?? (own && { chat_id: own.chat, thread_id: own.thread }))
      : { chat_id: to, thread_id: undefined };
    if (!target?.chat_id) return refuse(230001, "invalid message or receive id");
    if (tooFast(app, target.chat_id, 5)) return refuse(230020, "This operation triggers the frequency limit");

    let message = byUuid.get(body.uuid);
    if (!message) {
      const content = JSON.parse(body.content);
      const shown = shownBy(app, body.msg_type, content);
      if (Array.isArray(shown)) return refuse(...shown);
      if (!shown.text?.trim()) return refuse(230001, "invalid content");
      const thread = target.thread_id ?? (body.reply_in_thread ? `omt_${replyTo}` : undefined);
      const place = {
        id: `om_bot_${feishu.sent.length}`,
        app: app.app_id,
        chat: target.chat_id,
        thread,
        replyTo,
      };
      message = {
        ...place,
        type: body.msg_type,
        text: shown.text,
        card: shown.card,
        content,
        notified: [...shown.text.matchAll(/<at (?:user_id="|id=)(\w+)/g)].map(([, id]) => id!),
        at: Date.now(),
      };
      if (shown.card) shown.card.message = message;
      feishu.sent.push(message);
      byId.set(message.id, message);
      if (body.uuid) byUuid.set(body.uuid, message);
    }
    if (fault === "lose") return void response.destroy();
    json({ code: 0, msg: "success", data: { message_id: message.id, chat_id: message.chat } });
  }

  const ownItem = ({ id, type, content, card, app, at, deleted }: FeishuMessage) => ({
    ...{
      message_id: id,
      msg_type: type,
      create_time: String(at),
      deleted,
      sender: { id: app, sender_type: "app" },
    },
    body: {
      content: JSON.stringify(card ? PLACEHOLDER : (content.zh_cn ?? content)),
    },
  });
  function item(app: FeishuApp, say: FeishuSay, wholeCards: boolean, upper_message_id?: string) {
    const { sender, message } = messageEvent(app, say);
    return {
      ...{ message_id: message.message_id, msg_type: message.message_type, upper_message_id },
      ...{ create_time: message.create_time, thread_id: say.thread },
      sender: { id: sender.sender_id.open_id, sender_type: "user" },
      body: { content: say.card && wholeCards ? JSON.stringify(say.card) : message.content },
    };
  }

  async function upload({ body, headers }: Exchange, kind: string): Promise<Refused | object> {
    const form = await new Response(body, {
      headers: { "content-type": headers["content-type"]! },
    }).formData();
    const file = form.get(kind) as File | null;
    const described =
      kind === "image"
        ? form.get("image_type") === "message"
        : form.get("file_type") && form.get("file_name");
    if (!described || !file?.size || file.size > (kind === "image" ? 10e6 : 30e6))
      return [234001, "Invalid request param"];
    const key = `${kind === "image" ? "img" : "file"}_${feishu.uploads.size}`;
    feishu.uploads.set(key, {
      name: String(form.get("file_name") ?? "image"),
      bytes: Buffer.from(await file.arrayBuffer()),
    });
    return { [`${kind}_key`]: key };
  }

  const lacks = (app: FeishuApp, scope = "") => !!feishu.lacking.get(app.app_id)?.includes(scope);

  /** Every call but a send: its `data`, its bytes or its refusal. */
  function answer(exchange: Exchange, app: FeishuApp, route: string, body): Refused | object {
    const [, method, id = "", rest = ""] = /^(\w+) \/im\/v1\/messages\/([^/]+)(.*)$/.exec(route) ?? [];
    const [theirs, own] = [received.get(id), byId.get(id)];
    if (route.includes(" /cardkit/v1/cards")) {
      const card = route.split("/")[4];
      if (card && tooFast(app, card, 10)) return [99991400, "request trigger frequency limit"];
      if (
        feishu.dataLossRules
          .get(app.app_id)
          ?.test(`${body.content} ${body.settings} ${body.card?.data} ${body.data}`)
      )
        return AUDIT;
      const data = cardKit(cards, app.app_id, route, body);
      if ("card_id" in data)
        cards.get(String(data.card_id))!.unknown = cards.size % feishu.lateCardEvery === 0;
      return data;
    }
    if (route === "GET /application/v6/scopes") {
      const status = (scope: string) => (lacks(app, scope) ? 2 : 1);
      return {
        scopes: SCOPES.map((scope_name) => ({
          scope_name,
          grant_status: status(scope_name),
          scope_type: "tenant",
        })),
      };
    }
    if (route.startsWith("GET /im/v1/chats/"))
      return {
        name: "",
        chat_mode: "group",
        group_message_type: "chat",
        ...feishu.groups.get(route.split("/")[4]!),
      };
    if (route === "POST /contact/v3/users/basic_batch") {
      if (!body.user_ids) return [99992402, "field validation failed"];
      const known = body.user_ids.filter((user_id) => feishu.profiles.has(user_id));
      return { users: known.map((user_id) => ({ user_id, name: feishu.profiles.get(user_id) })) };
    }
    const ofGroup = route === "GET /im/v1/messages" || (method === "GET" && !rest && theirs?.say.group);
    if (ofGroup && lacks(app, "im:message.group_msg"))
      return [230027, "Lack of necessary permissions, ext=need scope: im:message.group_msg"];
    if (/^POST \/im\/v1\/(image|file)s$/.test(route)) return upload(exchange, route.slice(12, -1));
    if (route.startsWith("GET /contact/v3/users/")) {
      const name = feishu.contacts.get(app.app_id)?.[route.split("/")[4]!];
      return name ? { user: { name } } : [feishu.contacts.has(app.app_id) ? 41050 : 99991672, "no authority"];
    }
    if (route === "GET /im/v1/messages") {
      const container = exchange.url.searchParams.get("container_id");
      const said = [...received].filter(
        ([, { message, say }]) => say.group && (message.thread_id ?? message.chat_id) === container,
      );
      const items = [
        ...feishu.sent.filter(({ chat, thread }) => (thread ?? chat) === container).map(ownItem),
        ...said.map(([id, { say }]) => item(app, { ...say, id }, true)),
      ];
      return {
        items: exchange.url.searchParams.get("sort_type") === "ByCreateTimeDesc" ? items.reverse() : items,
      };
    }
    if (method === "GET" && !rest && own) return { items: [ownItem(own)] };
    if (method === "GET" && !rest && theirs) {
      const whole = exchange.url.searchParams.get("card_msg_content_type") === "user_card_content";
      const inner = (theirs.say.forwards ?? []).map((say) => item(app, say, whole, id));
      return { items: [item(app, { ...theirs.say, id }, whole), ...inner] };
    }
    if (method === "GET" && rest.startsWith("/resources/")) {
      const key = rest.slice("/resources/".length);
      const typed = exchange.url.searchParams.get("type") === (key.startsWith("img") ? "image" : "file");
      return (typed && theirs?.say.files?.[key]) || [234003, "File not in msg"];
    }
    if (method === "POST" && rest === "/reactions" && theirs) {
      feishu.reactions.set(id, body.reaction_type.emoji_type);
      return { reaction_id: `r_${id}` };
    }
    if (method === "PATCH" && !rest && own?.app === app.app_id) {
      const content = JSON.parse(body.content);
      if (own.type !== "interactive" || !own.content.config?.update_multi)
        return [230001, "This message is not a shared card"];
      const refused = checkCard(content);
      if (!refused) Object.assign(own, { content, text: textOfCard(content) });
      return refused ?? {};
    }
    if (method !== "DELETE" || own?.app !== app.app_id) return [230001, "No such message or endpoint"];
    own.deleted = true;
    return {};
  }

  const server = await serve(async (exchange) => {
    const { json, method, url, headers } = exchange;
    const route = `${method} ${url.pathname.replace("/open-apis", "")}`;
    const body =
      exchange.body.length && headers["content-type"]?.includes("json")
        ? JSON.parse(exchange.body.toString())
        : {};
    if (signIn.serve(exchange, server.url) || feishu.office.serve(exchange, route, body)) return;
    if (route === "POST /oauth/v1/app/registration") return scans.serve(exchange, server.url);
    if (route === "POST /callback/ws/endpoint") {
      if (!body.AppSecret || apps.get(body.AppID)?.app_secret !== body.AppSecret)
        return json({ code: 1000040343, msg: "internal error" });
      return json({ code: 0, msg: "ok", data: sockets.endpoint(server.url, body.AppID) });
    }
    if (route === "POST /auth/v3/tenant_access_token/internal") {
      const app = apps.get(body.app_id);
      if (!app || app.app_secret !== body.app_secret) return json({ code: 10014, msg: "app secret invalid" });
      const token = `t-${++feishu.tokensIssued}`;
      tokens.set(token, app);
      return json({ code: 0, msg: "ok", tenant_access_token: token, expire: 7200 });
    }
    const app = tokens.get(headers.authorization?.replace("Bearer ", "") ?? "");
    if (!app) return json({ code: 99991663, msg: "Invalid access token" }, 400);
    const code = await feishu.intercept?.(route, body);
    if (code === 403) return void exchange.response.writeHead(403).end();
    if (code === 404) return void exchange.response.writeHead(404).end("404 page not found");
    if (code) return json({ code, msg: "Scripted failure" }, code === 500 ? 500 : 400);
    const members = route.endsWith("/members") && feishu.members.get(route.split("/")[4]!);
    if (members)
      return json({
        code: 0,
        data: { items: Object.entries(members).map(([member_id, name]) => ({ member_id, name })) },
      });
    if (feishu.workspace.serve(exchange, app, route, body, (scope) => !lacks(app, scope))) return;
    if (lacks(app, scopeFor(route)))
      return json(
        {
          code: 99991672,
          msg: `Access denied. One of the following scopes is required: [${scopeFor(route)}]`,
        },
        400,
      );
    if (route === "GET /bot/v3/info") {
      const fault = feishu.botInfoFault;
      if (fault) return json({ code: fault.code, msg: "Scripted failure" }, fault.status);
      return json({ code: 0, msg: "ok", bot: { open_id: botIdOf(app), app_name: "Talaria" } });
    }
    if (
      route === "POST /im/v1/messages" &&
      /^(chat|open)_id$/.test(url.searchParams.get("receive_id_type") ?? "")
    )
      return post(exchange, app, body);
    const replyTo = /^POST \/im\/v1\/messages\/([^/]+)\/reply$/.exec(route)?.[1];
    if (replyTo) return post(exchange, app, body, replyTo);
    const data = await answer(exchange, app, route, body);
    if (Buffer.isBuffer(data)) return void exchange.response.end(data);
    return Array.isArray(data)
      ? json({ code: data[0], msg: data[1] }, feishu.refusalStatus)
      : json({ code: 0, msg: "success", data });
  });
  const sockets = longConnections(server.server);
  const scans = registrations((id, scopes) => {
    const app = apps.get(id ?? "") ?? feishu.app();
    const lacked = id ? (feishu.lacking.get(id) ?? []) : SCOPES;
    feishu.lacking.set(
      app.app_id,
      lacked.filter((scope) => !scopes.includes(scope)),
    );
    return app;
  });
  return Object.assign(feishu, {
    url: server.url,
    sockets,
    scan: scans.scan,
    close() {
      sockets.close();
      return server.close();
    },
  });
}
