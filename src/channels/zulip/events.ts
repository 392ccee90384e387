// The event queue. The cursor commits with the messages, and catching up ends before live events start.
import { z } from "zod";
import type { ConnectionLease } from "../../sdk/index.ts";
import { type ZulipApi, ZulipError } from "./api.ts";
import { applyEvent, EVENT_TYPES, knownEvent, removes, type ZulipEvent } from "./apply.ts";
import { addedMention, contentEdit, missedMentions } from "./edits.ts";
import { applyMissedLeavers } from "./leavers.ts";
import { applyMissed, recheck, subscribedStreams } from "./missed.ts";
import { messagePage, RAW, textOf } from "./parse.ts";
import { learnMentioned } from "./people.ts";
import { revise } from "./removals.ts";
import type { Zulip } from "./send.ts";
import type { ZulipConfig } from "./settings.ts";
import { noteUploads } from "./upload-rights.ts";

const PAGE = 200;
const ANSWER_MS = 15_000;

const cursorShape = z.object({
  lastMessageId: z.number(),
  heardAt: z.number().optional(),
  /** The site and bot whose messages these are, from `since` on. */
  owner: z.object({ name: z.string(), since: z.number() }).optional(),
  queue: z
    .object({
      id: z.string(),
      lastEventId: z.number(),
      timeoutSeconds: z.number(),
      messageLimit: z.number().optional(),
    })
    .optional(),
});
type Cursor = z.infer<typeof cursorShape>;

const registered = z.object({
  queue_id: z.string(),
  last_event_id: z.number(),
  event_queue_longpoll_timeout_seconds: z.number().default(90),
  max_message_length: z.number().optional(),
});
const events = z.object({ events: z.array(z.looseObject({ id: z.number() })) });

export async function listen(
  { site, max_message_length }: ZulipConfig,
  zulip: Zulip,
  lease: ConnectionLease,
): Promise<void> {
  const { api, people, streams, store } = zulip;
  let bot = await people.me();
  const stored = cursorShape.safeParse(await store.get("cursor")).data;
  let cursor: Cursor = stored ?? { lastMessageId: await newestMessageId(api) };
  const name = `${bot.user_id} at ${site}`;
  // Version 0.2.0 stored no owner, and its queue asked for fewer events. What it missed is found as after an outage.
  const upgraded = !!stored && !stored.owner;
  const owner =
    cursor.owner?.name === name ? cursor.owner : { name, since: upgraded ? 0 : cursor.lastMessageId };

  let subscribed = await subscribedStreams(api);

  const save = async (batch: ZulipEvent[], queue: Cursor["queue"]): Promise<void> => {
    // All that needs Zulip is asked first, since the commit may make no call.
    const humans = new Set<number>();
    for (const event of batch) {
      if (event.type === "message") {
        const { sender_id, stream_id } = event.message;
        if (stream_id) await streams.learn(stream_id);
        if (stream_id && !subscribed.has(stream_id))
          await recheck(zulip, lease.commit, stream_id, owner.since);
        if (await people.isHuman(sender_id, event.message)) humans.add(sender_id);
        await learnMentioned(people, event.message.content, bot);
        await noteUploads(api, store, event.message);
      } else if (event.type === "reaction" && (await people.isHuman(event.user_id)))
        humans.add(event.user_id);
      else if (event.type === "realm_user" && (event.person.new_email ?? event.person.full_name))
        await people.refresh(event.person.user_id);
    }
    bot = await people.me();
    const ids = batch.map((event) => (event.type === "message" ? event.message.id : 0));
    // An edit is looked for from the last time that the queue was read.
    const heardAt = queue ? Date.now() : cursor.heardAt;
    const next = { queue, owner, heardAt, lastMessageId: Math.max(cursor.lastMessageId, ...ids) };
    await lease.commit(async (intake) => {
      for (const event of batch)
        await applyEvent({ site, bot, humans, emailOf: people.emailOf, idOf: people.idOf, intake }, event);
      await intake.store.set("cursor", next);
    });
    cursor = next;
  };

  // Register first and catch up second, so that no message falls between them.
  const register = async (): Promise<void> => {
    const queue = await openQueue(api);
    subscribed = await subscribedStreams(api);
    streams.expire();
    await applyMissed(zulip, lease, owner.since, subscribed);
    await applyMissedLeavers(api, store, lease);
    if (cursor.heardAt)
      await save(await missedMentions(api, cursor.lastMessageId, cursor.heardAt), undefined);
    for (let done = false; !done; ) {
      const range = { anchor: cursor.lastMessageId, include_anchor: false, num_before: 0, num_after: PAGE };
      const page = messagePage.parse(await api.call("GET", "/messages", { ...range, ...RAW }));
      done = page.found_newest || page.messages.length === 0;
      await save(
        page.messages.map((message) => ({ type: "message", message, flags: message.flags })),
        undefined,
      );
    }
    // What was missed belongs to the old era, since nothing says when a newcomer joined.
    for (const streamId of subscribed) await streams.recount(streamId);
    await save([], queue);
  };

  if (!stored) await save([], undefined);
  if (upgraded) cursor = { ...cursor, queue: undefined };
  // The first poll does not block, so that the channel counts as connected only once Zulip has answered.
  let answered = false;
  while (!lease.signal.aborted) {
    const { queue } = cursor;
    if (!queue) {
      await register();
      continue;
    }
    const batch = await nextEvents(api, queue, answered, lease.signal);
    answered = true;
    lease.report(lengthProblem(max_message_length, queue.messageLimit));
    let known: ZulipEvent[] = [];
    let lastEventId = queue.lastEventId;
    const commit = async (): Promise<void> => {
      await save(known, batch && { ...queue, lastEventId });
      known = [];
    };
    for (const raw of batch ?? []) {
      const event = knownEvent.safeParse(raw).data;
      const edit = contentEdit.safeParse(raw).data;
      // A removal or a deactivation locks before any conversation does, and an edit's links are noted after earlier ones.
      if (known.length && (edit || (event && (removes(event) || event.type === "realm_user"))))
        await commit();
      if (edit) {
        await noteUploads(api, store, { id: edit.message_id, content: edit.content });
        await lease.commit((intake) => revise(intake, edit.message_id, textOf(edit.content, bot)));
      }
      if (raw.type === "stream") streams.expire();
      if (raw.type === "subscription" && (raw.op === "add" || raw.op === "remove"))
        subscribed = await subscribedStreams(api);
      // One edit may both move a topic and add a mention.
      known.push(...[event, await addedMention(api, bot, raw)].filter((one) => one !== undefined));
      lastEventId = raw.id;
    }
    await commit();
  }
}

function lengthProblem(ours: number, theirs: number = ours): string | null {
  return theirs < ours
    ? `Zulip cuts messages at ${theirs} characters. Set this channel's max_message_length to ${theirs}.`
    : null;
}

async function newestMessageId(api: ZulipApi): Promise<number> {
  const page = await api.call("GET", "/messages", { anchor: "newest", num_before: 1, num_after: 0, ...RAW });
  return messagePage.parse(page).messages.at(-1)?.id ?? 0;
}

async function openQueue(api: ZulipApi): Promise<NonNullable<Cursor["queue"]>> {
  const queue = registered.parse(
    await api.call("POST", "/register", {
      event_types: EVENT_TYPES,
      fetch_event_types: ["realm"],
      apply_markdown: false,
      client_capabilities: {
        notification_settings_null: true,
        empty_topic_name: true,
        bulk_message_deletion: true,
      },
    }),
  );
  return {
    id: queue.queue_id,
    lastEventId: queue.last_event_id,
    timeoutSeconds: queue.event_queue_longpoll_timeout_seconds,
    messageLimit: queue.max_message_length,
  };
}

/** Returns nothing if the queue has expired or does not know the cursor. */
async function nextEvents(
  api: ZulipApi,
  queue: NonNullable<Cursor["queue"]>,
  block: boolean,
  signal: AbortSignal,
): Promise<z.infer<typeof events>["events"] | undefined> {
  try {
    const params = {
      queue_id: queue.id,
      last_event_id: queue.lastEventId,
      dont_block: block ? undefined : true,
    };
    const timeoutMs = Math.min(queue.timeoutSeconds * 1000, block ? Number.POSITIVE_INFINITY : ANSWER_MS);
    return events.parse(await api.poll(params, timeoutMs, signal)).events.slice(0, PAGE);
  } catch (error) {
    if (error instanceof ZulipError && ["BAD_EVENT_QUEUE_ID", "BAD_REQUEST"].includes(error.code ?? ""))
      return undefined;
    throw error;
  }
}
