// Adds Matrix as a channel. It reads and writes text in rooms that are not end-to-end encrypted.
//
//   plugins: [./matrix/index.mjs]
//   …
//   channels:
//     matrix:
//       type: matrix
//       homeserver: https://matrix.acme.example
//       access_token: ${env.MATRIX_ACCESS_TOKEN}
//       allow: ["@ann:acme.example", "!room:acme.example"]
import { createHash } from "node:crypto";
import { defineChannel, definePlugin, SendError, splitMarkdown, z } from "talaria/plugin";

const POLL_MS = 30_000;
/** An event may be 65,536 bytes, with its envelope and signatures. */
const TEXT_BYTES = 40_000;
const FILTER = JSON.stringify({
  presence: { types: [] },
  room: { timeline: { limit: 100 }, state: { lazy_load_members: true }, ephemeral: { types: [] } },
});

export const matrix = defineChannel({
  type: "matrix",
  settings: z.strictObject({
    homeserver: z.url({ protocol: /^https?$/ }).transform((url) => url.replace(/\/+$/, "")),
    access_token: z.string().trim().min(1),
  }),
  account: ({ homeserver, access_token }) =>
    `the Matrix token ${createHash("sha256").update(access_token).digest("hex").slice(0, 8)} at ${homeserver}`,
  ids: {
    person: /^@[^\s:]+:\S+$/,
    chat: /^!\S+$/,
    hint: "Name a person as @ann:acme.example, and a room by the id in its advanced settings, which starts with !.",
  },
  destination: z.object({ chat: z.string() }),
  whySilent: () => "invite it to a room that is not encrypted, and mention it there.",

  open(settings, { store, log }) {
    const call = client(settings);
    const names = new Map();
    return {
      listen: (lease) => listen({ call, settings, store, log, names }, lease),
      render: ({ markdown }) =>
        splitMarkdown(markdown, (text) => Buffer.byteLength(JSON.stringify(text)) <= TEXT_BYTES).map(
          (text) => ({ text }),
        ),
      send: (delivery) => send(call, delivery),
      async *check() {
        try {
          yield { level: "ok", text: `signed in as ${(await call("GET", "/account/whoami")).user_id}` };
        } catch (error) {
          yield { level: "fail", text: error.message, fix: "Check homeserver and access_token." };
        }
      },
      chat: {
        describe: async ({ room }) => names.get(room) ?? {},
        locate: async ({ chat }) => [targetOf(chat, "group"), targetOf(chat, "dm")],
      },
    };
  },
});

export default definePlugin({ name: "matrix", channels: [matrix] });

/** Calls the client-server API. Its errors tell the outbox whether and when to try again. */
function client({ homeserver, access_token }) {
  return async (method, path, body, stop) => {
    const response = await fetch(`${homeserver}/_matrix/client/v3${path}`, {
      method,
      headers: { authorization: `Bearer ${access_token}`, "content-type": "application/json" },
      body: body && JSON.stringify(body),
      signal: stop ? AbortSignal.any([stop, AbortSignal.timeout(2 * POLL_MS)]) : AbortSignal.timeout(15_000),
    });
    if (response.ok) return response.json();
    const { errcode, error = "", retry_after_ms } = await response.json().catch(() => ({}));
    throw new SendError(`Matrix answered ${response.status} ${errcode ?? ""} ${error}`.trim(), {
      final: errcode !== undefined && response.status < 500 && response.status !== 429,
      channelDown: response.status === 401,
      waitMs: retry_after_ms,
    });
  };
}

const roomPath = (room) => `/rooms/${encodeURIComponent(room)}`;

/** A DM becomes another conversation once a third person joins, so that they cannot ask about its past. */
function targetOf(room, kind, thread) {
  return {
    scope: { kind, audience: [kind, room], thread: kind === "group" ? thread : undefined },
    chatIds: [room],
    address: { room, thread },
  };
}

/** Matrix posts one event for each transaction id, so a retry under the delivery's key doubles nothing. */
async function send(call, { key, address: { room, thread }, payload }) {
  const { event_id } = await call("PUT", `${roomPath(room)}/send/m.room.message/${key}`, {
    // Other bots do not answer a notice.
    msgtype: "m.notice",
    // The model's text must notify nobody, and older servers look for @room in it.
    body: payload.text.replace(/@(?=room\b)/gi, "@\u200b"),
    "m.mentions": {},
    "m.relates_to": thread && { rel_type: "m.thread", event_id: thread },
  });
  return event_id;
}

/** Each batch of messages commits together with the token that follows it, so a crash loses none. */
async function listen(bot, lease) {
  const { call, store } = bot;
  const { user_id: self } = await call("GET", "/account/whoami");
  let since = await store.get("since");
  while (!lease.signal.aborted) {
    const query = new URLSearchParams({ filter: FILTER, ...(since && { since, timeout: POLL_MS }) });
    const { next_batch, rooms = {} } = await call("GET", `/sync?${query}`, undefined, lease.signal);
    for (const [room, invite] of Object.entries(rooms.invite ?? {}))
      await answerInvite(bot, self, room, invite);
    // The first sync holds what was said before the bot ever ran.
    const joined = since ? Object.entries(rooms.join ?? {}) : [];
    const actions = [];
    for (const [room, { timeline = {} }] of joined)
      actions.push(
        ...((await readRoom(bot, self, room, timeline, since).catch(skipIfRefused(bot, room))) ?? []),
      );
    await lease.commit(async (intake) => {
      for (const action of actions) await action(intake);
      await intake.store.set("since", next_batch);
    });
    since = next_batch;
    lease.report(null);
  }
}

/** A room that refuses the bot must not hold up the others. Any other failure has the batch read again. */
function skipIfRefused({ log }, room) {
  return (error) => {
    if (!error.advice?.final) throw error;
    log.warn({ room, error }, "a Matrix room refused the bot");
  };
}

/** It joins a stranger's DM too, where Talaria offers them a pairing code. */
async function answerInvite(bot, self, room, { invite_state }) {
  const invite = invite_state?.events?.find(
    ({ type, state_key }) => type === "m.room.member" && state_key === self,
  );
  const listed = [...bot.settings.allow, ...bot.settings.admins];
  if (invite?.content?.is_direct || ["*", room, invite?.sender].some((id) => listed.includes(id)))
    await bot.call("POST", `/join/${encodeURIComponent(room)}`, {}).catch(skipIfRefused(bot, room));
}

/** Asks Matrix for all that a room's new events need. Returns what to store, since a commit may make no call. */
async function readRoom({ call, log, names }, self, room, timeline, since) {
  const all = [
    ...(timeline.limited ? await missedEvents(call, room, since, timeline.prev_batch) : []),
    ...(timeline.events ?? []),
  ];
  const events = all.slice(arrivalOf(all, self)).filter(({ sender }) => sender !== self);
  if (events.some(({ type }) => type === "m.room.encrypted"))
    log.warn({ room }, "the bot cannot read an encrypted room");
  if (!events.some(({ type }) => type === "m.room.message" || type === "m.room.redaction")) return [];

  const { joined } = await call("GET", `${roomPath(room)}/joined_members`);
  const { name } = await call("GET", `${roomPath(room)}/state/m.room.name`).catch(() => ({}));
  names.set(room, { bot: joined[self]?.display_name ?? self, chat: name });
  return events.flatMap((event) => {
    const redacted = event.type === "m.room.redaction" && (event.redacts ?? event.content?.redacts);
    if (typeof redacted === "string") return (intake) => intake.withdraw(redacted);
    const incoming = event.type === "m.room.message" && incomingOf(event, self, room, joined);
    return incoming ? (intake) => intake.accept(incoming) : [];
  });
}

/** A sync holds only a room's newest events. This pages through those before them. */
async function missedEvents(call, room, since, until) {
  const events = [];
  for (let from = since; from; ) {
    const query = new URLSearchParams({ dir: "f", from, to: until, limit: 100 });
    const { chunk, end } = await call("GET", `${roomPath(room)}/messages?${query}`);
    events.push(...chunk);
    from = end === from ? undefined : end;
  }
  return events;
}

/** A room that was just joined comes with its history. Returns the index at which the bot was asked in. */
function arrivalOf(events, self) {
  const became = (wanted) =>
    events.findLastIndex(
      ({ type, state_key, content, unsigned }) =>
        type === "m.room.member" &&
        state_key === self &&
        content.membership === wanted &&
        unsigned?.prev_content?.membership !== wanted,
    );
  return Math.max(0, became("invite") >= 0 ? became("invite") : became("join"));
}

/** Any member can send any JSON. */
const message = z.object({
  msgtype: z.string(),
  body: z.string(),
  "m.mentions": z
    .object({ user_ids: z.array(z.string()).default([]) })
    .optional()
    .catch(undefined),
  "m.relates_to": z
    .object({ rel_type: z.string(), event_id: z.string().regex(/^\$[!-~]{1,254}$/) })
    .optional()
    .catch(undefined),
});

function incomingOf({ event_id, sender, content }, self, room, members) {
  const {
    msgtype,
    body,
    "m.mentions": mentions,
    "m.relates_to": relation,
  } = message.safeParse(content).data ?? {};
  if (body === undefined || relation?.rel_type === "m.replace") return undefined;
  const kind = Object.keys(members).length > 2 ? "group" : "dm";
  // Older clients quote the message that they reply to, and write a mention only as a name.
  const said = body.replace(/^> <[^\n]*\n(?:>[^\n]*\n)*\n/, "");
  const lead = [self, members[self]?.display_name].find(
    (name) => name && said.startsWith(name) && /^(?:[:,\s]|$)/.test(said.slice(name.length)),
  );
  const mentioned = mentions ? mentions.user_ids.includes(self) : lead !== undefined || said.includes(self);
  const words = lead ? said.slice(lead.length).replace(/^[:,]?\s*/, "") : said;
  return {
    ...targetOf(room, kind, relation?.rel_type === "m.thread" ? relation.event_id : undefined),
    sourceId: event_id,
    sender: {
      id: sender,
      name: members[sender]?.display_name ?? undefined,
      human: msgtype !== "m.notice",
    },
    text: ["m.text", "m.notice", "m.emote"].includes(msgtype)
      ? words
      : `[an attachment that cannot be opened: ${words}]`,
    addressed: kind === "dm" || mentioned,
    mentionsOthers: mentions?.user_ids.some((id) => id !== self),
  };
}
