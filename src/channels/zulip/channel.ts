import { z } from "zod";
import { sameSecret } from "../../sdk/chat.ts";
import {
  type Channel,
  type ChannelContext,
  expectShape,
  type HookRequest,
  type Intake,
  Refusal,
} from "../../sdk/index.ts";
import { parseJson } from "../../sdk/text.ts";
import { ZulipError, zulipApi } from "./api.ts";
import { applyEvent } from "./apply.ts";
import { zulipChat } from "./chat.ts";
import { check } from "./check.ts";
import { zulipStreams } from "./eras.ts";
import { listen } from "./events.ts";
import { zulipIsInternal, zulipMemberships } from "./memberships.ts";
import { recheck } from "./missed.ts";
import { type ZulipUser, zulipMessage } from "./parse.ts";
import { learnMentioned, zulipPeople } from "./people.ts";
import { defuse, renderParts, zform } from "./render.ts";
import { copies, send, type Zulip } from "./send.ts";
import type { ZulipConfig } from "./settings.ts";
import { inferResolve } from "./topics.ts";
import { noteUploads } from "./upload-rights.ts";
import { t } from "./words.ts";

const authenticated = z.object({ token: z.string() });
const outgoingWebhook = z.object({
  trigger: z.string(),
  message: zulipMessage,
  bot_email: z.string().optional(),
  bot_full_name: z.string().optional(),
});

export function zulipChannel(config: ZulipConfig, context: ChannelContext): Channel {
  const { store, locale } = context;
  const api = zulipApi(config, store, context.guard);
  const people = zulipPeople(api, context.now);
  const streams = zulipStreams(api, store, context.now);
  const zulip = { ...context, api, people, streams, hearsEvents: config.mode === "events" };
  const inbound: Pick<Channel, "handle" | "listen"> =
    config.mode === "events"
      ? { listen: (lease) => listen(config, zulip, lease) }
      : { handle: (request, intake) => handle(config, zulip, request, intake) };
  return {
    ...inbound,
    render({ markdown, buttons, mentions }) {
      const parts = renderParts(markdown, config.max_message_length, mentions).map((text) => ({ text }));
      if (!buttons) return parts;
      // A client that draws a widget hides its message's text, so the buttons get a message of their own.
      const text = defuse(buttons.map(({ label, command }) => `${label}: \`${command}\``).join("\n"));
      return [...parts, { text, widget: zform(t(locale, "your_answer"), buttons) }];
    },
    send: (delivery) => send(zulip, delivery),
    copies: (delivery) => copies(zulip, delivery),
    async retract(receipt) {
      await api.call("DELETE", `/messages/${Number(receipt)}`);
    },
    chat: zulipChat(zulip),
    memberships: zulipMemberships(api, context),
    isInternal: zulipIsInternal(api, context),
    check: () => check(config, api),
  };
}

async function handle(
  config: ZulipConfig,
  zulip: Zulip,
  request: HookRequest,
  intake: Intake,
): Promise<Response> {
  const { api, people } = zulip;
  if (request.id) throw new Refusal(404, "not_found", "This channel has no such hook.");
  const body = parseJson(request.body);
  if (!sameSecret(authenticated.safeParse(body).data?.token, config.token ?? "")) {
    throw new Refusal(401, "unauthorized", "The token is missing or wrong.");
  }
  const call = expectShape(outgoingWebhook, body);
  const { trigger, message } = call;
  // Zulip does not send a refused call again, so an outage of its API must not refuse this one.
  const me = await people.me().catch((error: unknown) => botNamedIn(call) ?? Promise.reject(error));
  const bot = { ...me, full_name: call.bot_full_name ?? me.full_name };
  if (message.stream_id) {
    await catchUp(zulip, intake, message.stream_id).catch((error: unknown) =>
      error instanceof ZulipError
        ? zulip.log.warn({ error }, "a stream was not checked")
        : Promise.reject(error),
    );
    await inferResolve(intake.store, { streamId: message.stream_id, topic: message.subject });
  }
  // Zulip calls no outgoing webhook for a bot's message.
  const humans = new Set([message.sender_id]);
  const scene = { site: config.site, bot, humans, emailOf: people.emailOf, idOf: people.idOf, intake };
  await learnMentioned(people, message.content, bot);
  await noteUploads(api, intake.store, message);
  await applyEvent(scene, { type: "message", message, flags: trigger === "mention" ? ["mentioned"] : [] });
  // Zulip posts "Failure!" for an empty body.
  return Response.json({ response_not_required: true });
}

/** Asks Zulip for what its event queue would have told of the stream. */
async function catchUp(zulip: Zulip, intake: Intake, streamId: number): Promise<void> {
  await zulip.streams.learn(streamId);
  await zulip.streams.recount(streamId);
  await recheck(zulip, (work) => work(intake), streamId);
}

/** Only a DM gives the bot's id, and only a DM's key needs it. */
function botNamedIn({
  message,
  bot_email,
  bot_full_name,
}: z.infer<typeof outgoingWebhook>): ZulipUser | undefined {
  const recipients = message.display_recipient;
  const id = typeof recipients === "string" ? 0 : recipients.find(({ email }) => email === bot_email)?.id;
  return id !== undefined && bot_full_name
    ? { user_id: id, full_name: bot_full_name, is_bot: true }
    : undefined;
}
