// One Zulip organisation. Users 1 to 99 are people; bots are numbered from 100.
import { randomUUID } from "node:crypto";
import { type Exchange, type SendFault, serve } from "./http.ts";
import { rateWindows } from "./rates.ts";
import { liveText } from "./zulip-markdown.ts";
import { zulipUploads } from "./zulip-uploads.ts";

export interface ZulipSay {
  text: string;
  user?: number;
  /** With a topic, a stream's message. Otherwise a DM with the bot and `others`. */
  stream?: number;
  topic?: string;
  others?: number[];
  mention?: boolean;
  /** The bot is not subscribed to the stream by this. */
  unsubscribed?: boolean;
}

interface EventQueue {
  bot: number;
  types?: string[];
  events: any[];
  nextId: number;
  waiting?: () => void;
}

/** The sender of mail to a stream. It belongs to no organisation, so no bot can look it up. */
export const EMAIL_GATEWAY = 9000;
const NOTIFICATION_BOT = 9001;

const emailOf = (id: number) =>
  ({ [EMAIL_GATEWAY]: "emailgateway@zulip.com", [NOTIFICATION_BOT]: "notification-bot@zulip.com" })[id] ??
  (id < 100 ? `user${id}@zulip.test` : `no${id}-bot@zulip.test`);
const PEOPLE = Array.from({ length: 60 }, (_, index) => index + 1);

export async function startZulip() {
  const bots = new Map<string, number>();
  const queues = new Map<string, EventQueue>();
  const subscribers = new Map<number, Set<number>>();
  const messages: any[] = [];
  const outgoing = new Set<number>();
  const paced = new Set<number>();
  const over = rateWindows();
  const isPrivate = (stream: number) =>
    zulip.privateStreams.has(stream) || zulip.protectedStreams.has(stream);
  /** Whether the user can find the message in Zulip, even without having received it. */
  const canSee = (message, user: number) =>
    !message.deleted &&
    (reaches(message, user) ||
      (message.type === "stream" && !isPrivate(message.stream_id) && !zulip.guests.has(user)));
  const uploads = zulipUploads(canSee);

  const names = new Map<number, string>();
  const nameOf = (id: number) => names.get(id) ?? (id < 100 ? `User ${id}` : `Bot ${id}`);
  const isMember = (message, bot: number) =>
    message.type === "stream"
      ? subscribers.get(message.stream_id)?.has(bot)
      : message.display_recipient.some(({ id }) => id === bot);
  /** A mention reaches a bot that is not subscribed, even in a private stream. */
  const reaches = (message, bot: number) => isMember(message, bot) || message.notified?.includes(bot);
  const flagsFor = (message, bot: number) => (message.notified?.includes(bot) ? ["mentioned"] : []);
  /** A mention must follow a space. It is by id, by a name in any case, or by a group, and not in code or a quote. */
  const notifiedBy = (content: string) =>
    [
      ...liveText(content).matchAll(/(?<![^\s'"({[/<])@\*(?:\*([^*|\n]*)(?:\|(\d+))?\*|([^*\n]+))\*/g),
    ].flatMap(([, name, id, group]) => {
      if (group) return zulip.groups.get(group) ?? [];
      if (id) return !name || name === nameOf(Number(id)) ? Number(id) : [];
      return [...PEOPLE, ...bots.values()].filter(
        (user) => nameOf(user).toLowerCase() === name!.toLowerCase(),
      );
    });

  function publish(
    sender: number,
    content: string,
    to: { stream?: number; topic?: string; users?: number[] },
    widget?: object,
  ) {
    const message = {
      id: messages.length + 1,
      sender_id: sender,
      sender_email: emailOf(sender),
      sender_full_name: nameOf(sender),
      sender_realm_str: sender >= EMAIL_GATEWAY ? "zulipinternal" : "acme",
      content,
      widget,
      notified: notifiedBy(content),
      timestamp: Math.floor(Date.now() / 1000),
      ...(to.stream
        ? {
            type: "stream",
            stream_id: to.stream,
            subject: to.topic,
            display_recipient: zulip.streamNames.get(to.stream) ?? `stream ${to.stream}`,
          }
        : {
            type: "private",
            subject: "",
            display_recipient: [...new Set([sender, ...to.users!])].map((id) => ({ id, email: emailOf(id) })),
          }),
    };
    messages.push(message);
    uploads.claim(message, server.url);
    return announce(message);
  }

  function announce(message, given: any = { type: "message", message: { ...message } }) {
    for (const queue of queues.values()) {
      const event = typeof given === "function" ? given(queue.bot) : given;
      const wanted = event.type === "heartbeat" || queue.types?.includes(event.type) !== false;
      // Only the message itself reaches a bot that is not subscribed, and not what happens to it later.
      if (!wanted || !(event.type === "message" ? reaches : isMember)(message, queue.bot)) continue;
      queue.events.push({
        ...event,
        id: queue.nextId++,
        flags: flagsFor(message, queue.bot),
      });
      queue.waiting?.();
    }
    return message;
  }

  const zulip = {
    messages,
    queues,
    subscribers,
    guests: new Set<number>(),
    webPublic: new Set<number>(),
    privateStreams: new Set<number>(),
    /** The private streams whose history a newcomer cannot read. */
    protectedStreams: new Set<number>(),
    deactivated: new Set<number>(),
    streamNames: new Map<number, string>(),
    topicPolicies: new Map<number, "empty_topic_only" | "disable_empty_topic">(),
    /** The members of each user group. */
    groups: new Map<string, number[]>(),
    /** Each authorised call, as `METHOD /path`. */
    calls: [] as { bot: number; route: string; params: any }[],
    /** `late` answers 504 and keeps the message, for `landLate` to post. */
    faults: [] as (SendFault | "late")[],
    /** Sees each authorised call, as `METHOD /path`. It may return an HTTP status, which goes with the catch-all code. */
    intercept: undefined as ((route: string) => number | undefined) | undefined,
    landLate: (): unknown => undefined,
    uploads,
    /** Each bot's last typing notice. */
    typing: new Map<number, any>(),
    registrations: 0,
    maxLength: 10_000,
    /** Streams where only admins may post. */
    readOnly: new Set<number>(),
    /** A new bot, as the keys of a channel. */
    bot(overrides = {}) {
      const id = 100 + bots.size;
      if ("pace" in overrides && overrides.pace) paced.add(id);
      if ("token" in overrides) outgoing.add(id);
      const api_key = randomUUID();
      bots.set(`Basic ${btoa(`${emailOf(id)}:${api_key}`)}`, id);
      return {
        type: "zulip",
        site: server.url,
        email: emailOf(id),
        api_key,
        allow: ["*"],
        pace: false,
        ...overrides,
      };
    },
    idOf: (bot: { email: string }) => Number(/\d+/.exec(bot.email)![0]),
    /** Someone writes where the bot can see it. */
    say(
      bot: { email: string },
      { text, user = 1, stream, topic = "general", others = [], mention, unsubscribed }: ZulipSay,
    ) {
      const id = zulip.idOf(bot);
      if (stream && !unsubscribed) subscribers.set(stream, (subscribers.get(stream) ?? new Set()).add(id));
      return publish(user, mention ? `@**${nameOf(id)}** ${text}` : text, {
        stream,
        topic,
        users: [id, ...others],
      });
    },
    /** Someone adds the bot to a stream. */
    subscribe(bot: { email: string }, stream_id: number) {
      subscribers.set(stream_id, (subscribers.get(stream_id) ?? new Set()).add(zulip.idOf(bot)));
      const event = {
        type: "subscription",
        op: "add",
        subscriptions: [{ stream_id, name: `stream ${stream_id}` }],
      };
      announce({ type: "private", content: "", display_recipient: [{ id: zulip.idOf(bot) }] }, event);
    },
    /** A person is added to a stream, or with `peer_remove` taken out. */
    join(user: number, stream_id: number, op = "peer_add") {
      const members = subscribers.get(stream_id) ?? new Set();
      subscribers.set(stream_id, members);
      members[op === "peer_add" ? "add" : "delete"](user);
      announce(
        { type: "stream", stream_id },
        { type: "subscription", op, stream_ids: [stream_id], user_ids: [user] },
      );
    },
    /** The request that an outgoing-webhook bot gets for a message. */
    webhook(token: string, message, bot?: { email: string }) {
      const trigger = message.type === "stream" ? "mention" : "direct_message";
      const self = bot && { bot_email: bot.email, bot_full_name: nameOf(zulip.idOf(bot)) };
      return {
        method: "POST",
        body: JSON.stringify({ token, trigger, data: message.content, message, ...self }),
      };
    },
    sentBy: (bot: { email: string }) =>
      messages.filter((message) => message.sender_id === zulip.idOf(bot) && !message.deleted),
    listening: (bot: { email: string }) =>
      [...queues.values()].some((queue) => queue.bot === zulip.idOf(bot) && queue.waiting),
    redeliver: (id: number) => announce(messages[id - 1]),
    /** Moves the topic of a message, or with `change_one` only that message. `notify` leaves a notice of a rename. */
    move(id: number, to: { stream?: number; topic?: string }, propagate_mode = "change_all", notify = false) {
      const before = { ...messages[id - 1] };
      const { stream_id, subject: orig_subject } = before;
      const inTopic = (message) =>
        message.stream_id === stream_id && message.subject.toLowerCase() === orig_subject.toLowerCase();
      const moved = propagate_mode === "change_all" ? messages.filter(inTopic) : [messages[id - 1]];
      for (const message of moved)
        Object.assign(message, { stream_id: to.stream ?? stream_id, subject: to.topic ?? orig_subject });
      const ids = { message_id: id, message_ids: moved.map((message) => message.id) };
      const event = { type: "update_message", ...ids, stream_id, orig_subject, propagate_mode };
      const hidden = { type: "delete_message", message_ids: ids.message_ids, stream_id, topic: orig_subject };
      // A bot that cannot see the destination is told of a deletion.
      announce(before, (bot: number) =>
        canSee(messages[id - 1], bot) ? { ...event, subject: to.topic, new_stream_id: to.stream } : hidden,
      );
      if (propagate_mode !== "change_all") return;
      const resolves = to.topic?.replace("✔ ", "") === orig_subject.replace("✔ ", "") && !to.stream;
      if (resolves)
        publish(NOTIFICATION_BOT, "This topic was resolved or unresolved.", {
          stream: stream_id,
          topic: to.topic,
        });
      else if (to.stream || notify)
        publish(NOTIFICATION_BOT, "This topic was moved.", { stream: stream_id, topic: orig_subject });
    },
    rename(bot: { email: string }, full_name: string) {
      const user_id = zulip.idOf(bot);
      names.set(user_id, full_name);
      const event = { type: "realm_user", op: "update", person: { user_id, full_name } };
      announce({ type: "private", content: "", display_recipient: [{ id: user_id }] }, event);
    },
    /** An admin deactivates or reactivates someone. */
    setActive(user_id: number, is_active: boolean) {
      zulip.deactivated[is_active ? "delete" : "add"](user_id);
      const everyone = [...bots.values()].map((id) => ({ id }));
      const event = { type: "realm_user", op: "update", person: { user_id, is_active } };
      announce({ type: "private", content: "", display_recipient: everyone }, event);
    },
    /** Its sender edits a message. Zulip follows the edit with the event for a link preview. */
    edit(id: number, content: string) {
      const message = messages[id - 1];
      const edit = { type: "update_message", message_id: id, message_ids: [id], content };
      const orig_content = message.content;
      Object.assign(message, {
        content,
        notified: notifiedBy(content),
        last_edit_timestamp: Math.floor(Date.now() / 1000),
      });
      uploads.claim(message, server.url);
      announce(message, { ...edit, orig_content, user_id: message.sender_id, rendering_only: false });
      announce(message, { ...edit, orig_content, user_id: null, rendering_only: true });
    },
    /** Any other event, to whoever can see this message. */
    tell: (id: number, event: object) => announce(messages[id - 1], event),
    react: (id: number, emoji_name: string, user_id = 1, op = "add") =>
      announce(messages[id - 1], { type: "reaction", op, message_id: id, user_id, emoji_name }),
    remove(id: number) {
      messages[id - 1].deleted = true;
      const { stream_id, subject } = messages[id - 1];
      announce(messages[id - 1], {
        type: "delete_message",
        message_ids: [id],
        stream_id,
        topic: stream_id && subject,
      });
    },
    expireQueues() {
      const expired = [...queues.values()];
      queues.clear();
      for (const queue of expired) queue.waiting?.();
    },
  };

  const ok = ({ json }: Exchange, fields = {}) => json({ result: "success", msg: "", ...fields });
  const fail = ({ json }: Exchange, msg: string, code = "BAD_REQUEST", status = 400, fields = {}) =>
    json({ result: "error", msg, code, ...fields }, status);

  function poll(exchange: Exchange, bot: number, params) {
    const queue = queues.get(params.queue_id);
    if (queue?.bot !== bot) return fail(exchange, "Bad event queue ID", "BAD_EVENT_QUEUE_ID");
    const last = Number(params.last_event_id);
    if (last >= queue.nextId) return fail(exchange, `Event ${last} was not in this queue`);
    if (last < (queue.events[0]?.id ?? queue.nextId) - 1)
      return fail(exchange, `An event newer than ${last} has already been pruned!`);
    queue.events = queue.events.filter((event) => event.id > last);
    queue.waiting?.();
    const answer = () => {
      queue.waiting = undefined;
      ok(exchange, { events: queue.events });
    };
    if (queue.events.length || params.dont_block === "true") return answer();
    queue.waiting = answer;
    exchange.response.on("close", () => {
      if (queue.waiting === answer) queue.waiting = undefined;
    });
  }

  const shownTo = (bot: number, message, params) => ({
    ...message,
    content: params.apply_markdown === "false" ? message.content : `<p>${message.content}</p>`,
    flags: flagsFor(message, bot),
  });

  function fetchMessages(exchange: Exchange, bot: number, params) {
    if (Number(params.num_after) > 5000) return fail(exchange, "Too many messages requested");
    if (params.message_ids) {
      if (params.anchor) return fail(exchange, "Unsupported parameter combination");
      const found = JSON.parse(params.message_ids)
        .map((id) => messages[id - 1])
        .filter((m) => m && canSee(m, bot));
      return ok(exchange, { messages: found.map((message) => shownTo(bot, message, params)) });
    }
    const matches = (message, { operator, operand }) => {
      if (operator === "topic") return message.subject.toLowerCase() === operand.toLowerCase();
      if (operator === "id") return message.id === operand;
      if (operator === "has") return uploads.hasAttachment(message);
      if (operator === "streams") return message.type === "stream" && !isPrivate(message.stream_id);
      if (operator !== "dm") return message.stream_id === operand;
      const ids = message.type === "private" ? message.display_recipient.map(({ id }) => id) : [];
      return ids.sort().join() === [bot, ...operand].sort().join();
    };
    const narrow = JSON.parse(params.narrow ?? "[]");
    const sees = narrow.some(({ operator }) => /^streams?$/.test(operator)) ? canSee : reaches;
    const all = messages.filter(
      (m) => !m.deleted && sees(m, bot) && narrow.every((term) => matches(m, term)),
    );
    const from = Number(params.anchor) + (params.include_anchor === "false" ? 1 : 0);
    const page =
      params.anchor === "newest"
        ? all.slice(-params.num_before)
        : all.filter(({ id }) => id >= from).slice(0, params.num_after);
    const shown = page.map((message) => shownTo(bot, message, params));
    ok(exchange, { messages: shown, found_newest: page.length === 0 || page.at(-1) === all.at(-1) });
  }

  function send(exchange: Exchange, bot: number, params) {
    const fault = zulip.faults.shift();
    if (fault === "error") return void exchange.response.writeHead(502).end("<html>Bad gateway</html>");
    if (fault === "rate_limit")
      return fail(exchange, "API usage exceeded rate limit", "RATE_LIMIT_HIT", 429, { "retry-after": 0.3 });
    if (fault === "refuse") return fail(exchange, "Channel does not exist", "STREAM_DOES_NOT_EXIST");
    if (params.type === "stream" && zulip.readOnly.has(Number(params.to)))
      return fail(exchange, "You do not have permission to post in this channel.");
    const points = [...(params.content ?? "").replace(/^\n+/, "").trimEnd()];
    if (points.length === 0 || points.includes("\0")) return fail(exchange, "Message must not be empty");
    const content =
      points.length > zulip.maxLength
        ? `${points.slice(0, zulip.maxLength - 20).join("")}\n[message truncated]`
        : points.join("");
    if ([...(params.topic ?? "")].length > 60) params.topic = `${[...params.topic].slice(0, 57).join("")}...`;
    if (/[\p{Cc}\p{Cs}\p{Noncharacter_Code_Point}]/u.test(params.topic ?? ""))
      return fail(exchange, "Invalid character in topic");
    const policy = params.type === "stream" && zulip.topicPolicies.get(Number(params.to));
    if (policy && (policy === "empty_topic_only") === !!params.topic)
      return fail(exchange, "This channel does not allow that topic");
    if (
      /@\*\*(all|everyone|channel|stream)\*\*/.test(content) &&
      (subscribers.get(Number(params.to))?.size ?? 0) > 15
    )
      return fail(exchange, "No wildcards", "STREAM_WILDCARD_MENTION_NOT_ALLOWED");
    const to =
      params.type === "stream"
        ? { stream: Number(params.to), topic: params.topic }
        : { users: JSON.parse(params.to) };
    const widget = params.widget_content && JSON.parse(params.widget_content);
    const complete = (choice) => choice.short_name && choice.long_name && choice.reply;
    if (
      widget &&
      !(
        widget.widget_type === "zform" &&
        widget.extra_data?.heading &&
        widget.extra_data.choices?.every(complete)
      )
    )
      return fail(exchange, "Widgets: API programmer sent invalid JSON content");
    if (fault === "late") {
      zulip.landLate = () => publish(bot, content, to, widget);
      return void exchange.response.writeHead(504).end("<html>Gateway time-out</html>");
    }
    const { id } = publish(bot, content, to, widget);
    return fault === "lose" ? void exchange.response.destroy() : ok(exchange, { id });
  }

  const server = await serve(async (exchange) => {
    const { method, url, headers, body } = exchange;
    if (uploads.serveLink(exchange)) return;
    const bot = bots.get(headers.authorization ?? "");
    if (!bot) return fail(exchange, "Invalid API key", "INVALID_API_KEY", 401);
    if (paced.has(bot) && over(`${bot} ${url.pathname.endsWith("/events")}`, 200, 60_000))
      return fail(exchange, "API usage exceeded rate limit", "RATE_LIMIT_HIT", 429, { "retry-after": 0.27 });
    const form = body.length
      ? await new Response(body, { headers: { "content-type": headers["content-type"]! } }).formData()
      : [];
    const params = Object.fromEntries([...url.searchParams, ...form]);
    const route = `${method} ${url.pathname.replace("/api/v1", "")}`;
    zulip.calls.push({ bot, route, params });
    zulip.calls.splice(0, zulip.calls.length - 2000);
    const status = zulip.intercept?.(route);
    if (status) return fail(exchange, "Das ging nicht", "BAD_REQUEST", status);
    const user = (id: number) => ({
      user_id: id,
      full_name: nameOf(id),
      email: emailOf(id),
      is_bot: id >= 100,
      is_guest: zulip.guests.has(id),
      is_active: !zulip.deactivated.has(id),
    });
    const id = Number(/\/(\d+)$/.exec(route)?.[1]);
    if (route === "GET /users/me") return ok(exchange, { ...user(bot), bot_type: outgoing.has(bot) ? 3 : 1 });
    const member = /^GET \/users\/(\d+)\/subscriptions\//.exec(route)?.[1];
    const stream = Number(member ? id : /^GET \/streams\/(\d+)/.exec(route)?.[1]);
    if (isPrivate(stream) && !subscribers.get(stream)?.has(bot)) return fail(exchange, "Invalid channel ID");
    if (member) return ok(exchange, { is_subscribed: !!subscribers.get(id)?.has(Number(member)) });
    if (route === "GET /users") return ok(exchange, { members: [...PEOPLE, ...bots.values()].map(user) });
    if (route === "GET /users/me/subscriptions") {
      const streams = [...subscribers].filter(([, members]) => members.has(bot));
      return ok(exchange, {
        subscriptions: streams.map(([stream_id]) => ({ stream_id, invite_only: isPrivate(stream_id) })),
      });
    }
    if (route === "GET /streams") {
      const all = new Set([...subscribers.keys(), ...messages.flatMap(({ stream_id }) => stream_id ?? [])]);
      const streams = [...all].filter((one) => !isPrivate(one) || subscribers.get(one)?.has(bot));
      return ok(exchange, {
        streams: streams.map((stream_id) => ({
          stream_id,
          invite_only: isPrivate(stream_id),
          history_public_to_subscribers: !zulip.protectedStreams.has(stream_id),
        })),
      });
    }
    if (route === `GET /streams/${id}`)
      return ok(exchange, {
        stream: {
          name: zulip.streamNames.get(id) ?? `stream ${id}`,
          is_web_public: zulip.webPublic.has(id),
          invite_only: isPrivate(id),
          topics_policy: zulip.topicPolicies.get(id) ?? "inherit",
        },
      });
    const listed = /^GET \/streams\/(\d+)\/members$/.exec(route)?.[1];
    if (listed) return ok(exchange, { subscribers: [...(subscribers.get(Number(listed)) ?? [])] });
    if (route === `GET /users/${EMAIL_GATEWAY}`) return fail(exchange, "No such user");
    if (route === `GET /users/${id}`) return ok(exchange, { user: user(id) });
    if (route === "GET /events") return poll(exchange, bot, params);
    if (route === "GET /messages") return fetchMessages(exchange, bot, params);
    if (route === "POST /messages") return send(exchange, bot, params);
    if (route.includes(" /user_uploads")) {
      const url = await uploads.handle(route, params, bot);
      return typeof url === "string"
        ? ok(exchange, { url })
        : void exchange.response.writeHead(url).end("<p>No</p>");
    }
    if (route === "POST /typing") {
      if (
        params.type === "private" ||
        !(params.type === "stream" ? params.stream_id && "topic" in params : params.to)
      )
        return fail(exchange, "Invalid typing target");
      zulip.typing.set(bot, params);
      return ok(exchange);
    }
    if (route === `GET /messages/${id}` && messages[id - 1] && canSee(messages[id - 1], bot))
      return ok(exchange, { message: shownTo(bot, messages[id - 1], params) });
    if (route === `DELETE /messages/${id}` && messages[id - 1]?.sender_id === bot) {
      zulip.remove(id);
      return ok(exchange);
    }
    if (route !== "POST /register") return fail(exchange, "Not found", "BAD_REQUEST", 404);
    if (
      params.client_capabilities &&
      !("notification_settings_null" in JSON.parse(params.client_capabilities))
    ) {
      return fail(exchange, "notification_settings_null is missing");
    }
    const queue_id = `queue-${++zulip.registrations}`;
    queues.set(queue_id, {
      bot,
      types: params.event_types && JSON.parse(params.event_types),
      events: [],
      nextId: 0,
    });
    ok(exchange, {
      queue_id,
      last_event_id: -1,
      event_queue_longpoll_timeout_seconds: 90,
      max_message_length: zulip.maxLength,
    });
  });
  return Object.assign(zulip, { url: server.url, close: server.close });
}
