import { z } from "zod";
import type { FeishuConfig } from "../../config/channels.ts";
import type { Channel, ChannelContext, Outgoing } from "../../sdk/channel.ts";
import { messageOf } from "../../text/clean.ts";
import type { JsonObject } from "../../text/json.ts";
import { Refusal } from "../../text/refusal.ts";
import { pacer } from "../pace.ts";
import { remember } from "../remember.ts";
import { FeishuError, feishuApi } from "./api.ts";
import { handlerFor } from "./events.ts";
import { feishuNames } from "./names.ts";
import { renderParts } from "./render.ts";
import { feishuRoom } from "./room.ts";
import { send } from "./send.ts";
import { listen } from "./socket.ts";
import { verify } from "./verify.ts";

const botInfo = z.object({ bot: z.object({ open_id: z.string(), app_name: z.string().default("") }) });

const FIXES: [number[], string][] = [
  [
    [10003, 10014, 10015, 514, 1000040343],
    "Copy app_id and app_secret from Credentials & Basic Info, and set domain to lark for a Lark app.",
  ],
  [[230006, 11205], "Add the Bot feature to the app and publish a version."],
  [[99991672, 230027], "Add the missing scope under Permissions & Scopes and publish a version."],
  [[99991662, 99991673], "Publish the app and have an admin of the organisation enable it."],
  [[99991401], "Add this server's address to the app's IP allowlist."],
  [[99991403], "The month's API quota is spent. With streaming: false and reactions: false it lasts longer."],
  [[1000040350], "The app has 50 long connections open. Stop the other programs that use it."],
];

export function feishuChannel(config: FeishuConfig, context: ChannelContext): Channel {
  const api = feishuApi(config);
  const feishu = { ...context, api, pace: pacer(config.pace, context.store) };
  const names = feishuNames(feishu);
  const bot = remember(async () => botInfo.parse(await api.call("GET", "/bot/v3/info")).bot);

  const botId = async (): Promise<string | undefined> => {
    try {
      return (await bot()).open_id;
    } catch (error) {
      context.log.warn({ error }, "the bot's own id is unknown, so it cannot tell when it is mentioned");
      // Feishu delivers the event again, and by then the id may be known.
      if (error instanceof FeishuError && error.transient)
        throw new Refusal(503, "unavailable", error.message);
      return undefined;
    }
  };
  const withFix = (error: unknown): never => {
    if (!(error instanceof FeishuError)) throw error;
    const fix = FIXES.find(([codes]) => codes.includes(error.code ?? 0))?.[1];
    throw new Error(
      `${messageOf(error).replace(/\.?$/, ".")} ${fix ?? `Check that ${config.domain} is the right domain and can be reached.`}`,
    );
  };

  return {
    async handle(request, intake) {
      if (config.mode !== "webhook" || request.id)
        throw new Refusal(404, "not_found", "This channel has no such hook.");
      const event = verify(config, request);
      if (event.type === "url_verification") return Response.json({ challenge: event.challenge });
      const handler = await handlerFor(event, names, botId);
      return Response.json((await handler?.(intake)) ?? {});
    },
    listen:
      config.mode === "websocket"
        ? (owner) => listen(config, feishu, owner, (event) => handlerFor(event, names, botId)).catch(withFix)
        : undefined,
    render: (outgoing) => render(config, outgoing),
    send: (delivery) => send(feishu, delivery),
    room: feishuRoom(config, feishu, names),
    async check() {
      const signedIn = `signed in as ${(await bot().catch(withFix)).app_name}`;
      if (config.mode === "webhook") return signedIn;
      await api.discover().catch(withFix);
      return `${signedIn}; if no message arrives, the app is set to webhook delivery: choose persistent connection under Events & Callbacks`;
    },
  };
}

function render({ streaming }: FeishuConfig, { markdown, answers, buttons }: Outgoing): JsonObject[] {
  const turnId = streaming ? answers?.turnId : undefined;
  const texts = renderParts(markdown, !!turnId);
  // A turn that ends in silence may still have a card to close.
  if (turnId && texts.length === 0) return [{ text: "", turnId }];
  return texts.map((text, index) => ({
    text,
    card: turnId ? true : undefined,
    turnId: index === 0 ? turnId : undefined,
    buttons: index === texts.length - 1 ? buttons?.map((item) => ({ ...item })) : undefined,
  }));
}
