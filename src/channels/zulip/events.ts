// The event queue. The cursor commits with the messages, and catching up ends before live events start.
import { z } from "zod";
import type { ChannelStore, Owner } from "../channel.ts";
import { type ZulipApi, ZulipError } from "./api.ts";
import { take, type ZulipMessage, zulipMessage } from "./parse.ts";
import type { People } from "./people.ts";

const PAGE = 200;

const cursorShape = z.object({
  lastMessageId: z.number(),
  queue: z.object({ id: z.string(), lastEventId: z.number(), timeoutSeconds: z.number() }).optional(),
});
type Cursor = z.infer<typeof cursorShape>;

const registered = z.object({
  queue_id: z.string(),
  last_event_id: z.number(),
  event_queue_longpoll_timeout_seconds: z.number().default(90),
});
const events = z.object({
  events: z.array(
    z.object({
      id: z.number(),
      type: z.string(),
      message: z.unknown().optional(),
      flags: z.array(z.string()).default([]),
    }),
  ),
});
export const messagePage = z.object({
  messages: z.array(zulipMessage),
  found_newest: z.boolean().default(true),
});

/** Without these, a fetch returns HTML and renames the empty topic. */
export const RAW = { apply_markdown: false, allow_empty_topic_name: true };

export async function listen(
  api: ZulipApi,
  people: People,
  store: ChannelStore,
  owner: Owner,
): Promise<void> {
  const bot = await people.me();
  const stored = cursorShape.safeParse(await store.get("cursor")).data;
  let cursor: Cursor = stored ?? { lastMessageId: await newestMessageId(api) };

  const save = async (messages: ZulipMessage[], queue: Cursor["queue"]): Promise<void> => {
    const human = new Map<number, boolean>();
    for (const { sender_id } of messages) human.set(sender_id, await people.isHuman(sender_id));
    const next = { queue, lastMessageId: Math.max(cursor.lastMessageId, ...messages.map(({ id }) => id)) };
    await owner.commit(async (intake) => {
      for (const message of messages) await take(intake, message, bot, human.get(message.sender_id) === true);
      await intake.store.set("cursor", next);
    });
    cursor = next;
  };

  // Register first and catch up second, so that no message falls between them.
  const register = async (): Promise<void> => {
    const queue = await openQueue(api);
    for (let done = false; !done; ) {
      const range = { anchor: cursor.lastMessageId, include_anchor: false, num_before: 0, num_after: PAGE };
      const page = messagePage.parse(await api.call("GET", "/messages", { ...range, ...RAW }));
      done = page.found_newest || page.messages.length === 0;
      await save(page.messages, done ? queue : undefined);
    }
  };

  if (!stored) await save([], undefined);
  while (!owner.signal.aborted) {
    const { queue } = cursor;
    if (!queue) {
      await register();
      continue;
    }
    owner.report(null);
    const batch = await nextEvents(api, queue, owner.signal);
    const messages = (batch ?? [])
      .filter((event) => event.type === "message")
      .flatMap(({ message, flags }) => zulipMessage.safeParse({ ...(message as object), flags }).data ?? []);
    await save(messages, batch && { ...queue, lastEventId: batch.at(-1)?.id ?? queue.lastEventId });
  }
}

async function newestMessageId(api: ZulipApi): Promise<number> {
  const page = await api.call("GET", "/messages", { anchor: "newest", num_before: 1, num_after: 0, ...RAW });
  return messagePage.parse(page).messages.at(-1)?.id ?? 0;
}

async function openQueue(api: ZulipApi): Promise<NonNullable<Cursor["queue"]>> {
  const queue = registered.parse(
    await api.call("POST", "/register", {
      event_types: ["message"],
      fetch_event_types: ["realm"],
      apply_markdown: false,
      client_capabilities: { notification_settings_null: true, empty_topic_name: true },
    }),
  );
  return {
    id: queue.queue_id,
    lastEventId: queue.last_event_id,
    timeoutSeconds: queue.event_queue_longpoll_timeout_seconds,
  };
}

/** Nothing, if the queue has expired or does not know the cursor. */
async function nextEvents(
  api: ZulipApi,
  queue: NonNullable<Cursor["queue"]>,
  signal: AbortSignal,
): Promise<z.infer<typeof events>["events"] | undefined> {
  try {
    const params = { queue_id: queue.id, last_event_id: queue.lastEventId };
    return events.parse(await api.poll(params, queue.timeoutSeconds * 1000, signal)).events.slice(0, PAGE);
  } catch (error) {
    if (error instanceof ZulipError && ["BAD_EVENT_QUEUE_ID", "BAD_REQUEST"].includes(error.code ?? ""))
      return undefined;
    throw error;
  }
}
