import { z } from "zod";
import type { ZulipConfig } from "../../config/channels.ts";
import { parseJson } from "../../text/json.ts";
import { sameSecret } from "../../text/secrets.ts";
import { expectShape } from "../../text/shape.ts";
import { type Channel, type ChannelContext, type HookRequest, type Intake, Refusal } from "../channel.ts";
import { zulipApi } from "./api.ts";
import { listen } from "./events.ts";
import { take, zulipMessage } from "./parse.ts";
import { type People, zulipPeople } from "./people.ts";
import { renderParts } from "./render.ts";
import { send } from "./send.ts";

const authenticated = z.object({ token: z.string() });
const outgoingWebhook = z.object({ trigger: z.string(), message: zulipMessage });

export function zulipChannel(config: ZulipConfig, { store }: ChannelContext): Channel {
  const api = zulipApi(config);
  const people = zulipPeople(api);
  const inbound: Pick<Channel, "handle" | "listen"> =
    config.mode === "events"
      ? { listen: (owner) => listen(api, people, store, owner) }
      : { handle: (request, intake) => handle(config, people, request, intake) };
  return {
    ...inbound,
    render: ({ markdown }) => renderParts(markdown).map((text) => ({ text })),
    send: (delivery) => send(api, people, delivery),
    async retract(receipt) {
      await api.call("DELETE", `/messages/${Number(receipt)}`);
    },
    check: async () => `signed in as ${(await people.me()).full_name}`,
  };
}

async function handle(
  config: ZulipConfig,
  people: People,
  request: HookRequest,
  intake: Intake,
): Promise<Response> {
  if (request.id) throw new Refusal(404, "not_found", "This channel has no such hook.");
  const body = parseJson(request.body);
  if (!sameSecret(authenticated.safeParse(body).data?.token, config.token ?? "")) {
    throw new Refusal(401, "unauthorized", "The token is missing or wrong.");
  }
  const { trigger, message } = expectShape(outgoingWebhook, body);
  // Zulip calls no outgoing webhook for a bot's message.
  await take(
    intake,
    { ...message, flags: trigger === "mention" ? ["mentioned"] : [] },
    await people.me(),
    true,
  );
  // Zulip posts "Failure!" for an empty body.
  return Response.json({ response_not_required: true });
}
