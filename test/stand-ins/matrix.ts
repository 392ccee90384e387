// A Matrix homeserver with one bot. A token is the number of events so far.
import { type Exchange, type SendFault, serve } from "./http.ts";

export const MATRIX_BOT = "@bot:matrix.test";
const TOKEN = "made-up-matrix-token";
/** Servers may give fewer events than a filter asks for. */
const TIMELINE_LIMIT = 3;

export async function startMatrix() {
  const events: any[] = [];
  const members = new Map<string, Set<string>>();
  const transactions = new Map<string, string>();
  const waiting = new Set<() => void>();

  function append(room_id: string, event: object) {
    const stored = { event_id: `$${events.length}`, room_id, ...event };
    events.push(stored);
    for (const wake of waiting) wake();
    return stored;
  }
  const membership = (room: string, sender: string, state: string) =>
    append(room, { type: "m.room.member", sender, state_key: MATRIX_BOT, content: { membership: state } });
  const inRoom = (room: string, from: number, to?: number) =>
    events.slice(from, to).filter(({ room_id }) => room_id === room);

  function sync({ json, url, response }: Exchange) {
    const since = Number(url.searchParams.get("since") ?? 0);
    const answer = () => {
      waiting.delete(answer);
      const rooms = { join: {}, invite: {} };
      for (const room of new Set(events.slice(since).map(({ room_id }) => room_id))) {
        const own = inRoom(room, since).filter(({ state_key }) => state_key === MATRIX_BOT);
        // A room that was just joined comes with its history.
        const fresh = inRoom(room, own.some(({ content }) => content.membership === "join") ? 0 : since);
        const shown = fresh.slice(own.length ? -100 : -TIMELINE_LIMIT);
        const timeline = {
          events: shown,
          limited: shown.length < fresh.length,
          prev_batch: String(events.indexOf(shown[0])),
        };
        if (members.get(room)?.has(MATRIX_BOT)) rooms.join[room] = { timeline };
        else if (own.length) rooms.invite[room] = { invite_state: { events: own } };
      }
      json({ next_batch: String(events.length), rooms });
    };
    if (since < events.length || !url.searchParams.has("timeout")) return answer();
    waiting.add(answer);
    response.on("close", () => waiting.delete(answer));
  }

  function send({ json, body, response }: Exchange, room: string, transaction: string) {
    const fault = matrix.faults.shift();
    if (fault === "error") return void response.writeHead(502).end("Bad gateway");
    if (fault === "rate_limit") return json({ errcode: "M_LIMIT_EXCEEDED", retry_after_ms: 200 }, 429);
    if (fault === "refuse") return json({ errcode: "M_FORBIDDEN", error: "You may not post here" }, 403);
    if (body.length > 65_000) return json({ errcode: "M_TOO_LARGE" }, 413);
    const event = { type: "m.room.message", sender: MATRIX_BOT, content: JSON.parse(body.toString()) };
    if (!transactions.has(transaction)) transactions.set(transaction, append(room, event).event_id);
    return fault === "lose" ? void response.destroy() : json({ event_id: transactions.get(transaction) });
  }

  const server = await serve((exchange) => {
    const { json, url, headers } = exchange;
    if (headers.authorization !== `Bearer ${TOKEN}`) return json({ errcode: "M_UNKNOWN_TOKEN" }, 401);
    const [area, room = "", action, , transaction] = url.pathname.split("/").slice(4).map(decodeURIComponent);
    if (area === "account") return json({ user_id: MATRIX_BOT });
    if (area === "sync") return sync(exchange);
    if (area === "join") {
      members.get(room)!.add(MATRIX_BOT);
      membership(room, MATRIX_BOT, "join");
      return json({ room_id: room });
    }
    if (!members.get(room)?.has(MATRIX_BOT)) return json({ errcode: "M_FORBIDDEN" }, 403);
    if (action === "send") return send(exchange, room, transaction!);
    if (action === "joined_members")
      return json({
        joined: Object.fromEntries(
          [...members.get(room)!].map((id) => [id, { display_name: id.slice(1, 4) }]),
        ),
      });
    if (action !== "messages") return json({ errcode: "M_NOT_FOUND" }, 404);
    const chunk = inRoom(
      room,
      Number(url.searchParams.get("from")),
      Number(url.searchParams.get("to")),
    ).slice(0, 2);
    json({ chunk, end: chunk.length ? String(events.indexOf(chunk.at(-1)) + 1) : undefined });
  });

  const matrix = {
    faults: [] as SendFault[],
    settings: { homeserver: server.url, access_token: TOKEN },
    /** Someone makes a room with these people in it, says something, and only then invites the bot. */
    createRoom(room: string, people: string[]) {
      members.set(room, new Set(people));
      matrix.say(room, people[0]!, "«from before the invitation»");
      membership(room, people[0]!, "invite");
    },
    has: (room: string) => members.has(room),
    say: (room: string, sender: string, body: string) =>
      append(room, {
        type: "m.room.message",
        sender,
        content: { msgtype: "m.text", body: `bot: ${body}`, "m.mentions": { user_ids: [MATRIX_BOT] } },
      }),
    redeliver: (event: any) => append(event.room_id, event),
    replies: (room: string): string[] =>
      inRoom(room, 0).flatMap(({ sender, content }) => (sender === MATRIX_BOT && content.body) || []),
    close: server.close,
  };
  return matrix;
}
