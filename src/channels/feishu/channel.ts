import { z } from "zod";
import type { FeishuConfig } from "../../config/channels.ts";
import { expectShape } from "../../text/shape.ts";
import { type Channel, type ChannelContext, Refusal } from "../channel.ts";
import { remember } from "../remember.ts";
import { FeishuError, feishuApi } from "./api.ts";
import { received, toIncoming } from "./parse.ts";
import { renderParts } from "./render.ts";
import { send } from "./send.ts";
import { verify } from "./verify.ts";

const botInfo = z.object({ bot: z.object({ open_id: z.string(), app_name: z.string().default("") }) });

export function feishuChannel(config: FeishuConfig, { log }: ChannelContext): Channel {
  const api = feishuApi(config);
  const bot = remember(async () => botInfo.parse(await api.call("GET", "/bot/v3/info")).bot);

  const botId = async (): Promise<string | undefined> => {
    try {
      return (await bot()).open_id;
    } catch (error) {
      log.warn({ error }, "the bot's own id is unknown, so it cannot tell when it is mentioned");
      // Feishu delivers the event again, and by then the id may be known.
      if (error instanceof FeishuError && error.transient)
        throw new Refusal(503, "unavailable", error.message);
      return undefined;
    }
  };

  return {
    async handle(request, intake) {
      if (config.mode !== "webhook" || request.id)
        throw new Refusal(404, "not_found", "This channel has no such hook.");
      const { type, challenge, header, event } = verify(config, request);
      if (type === "url_verification") return Response.json({ challenge });
      if (header?.event_type === "im.message.receive_v1") {
        const parsed = expectShape(received, event);
        await intake.accept(
          toIncoming(parsed, parsed.message.chat_type === "p2p" ? undefined : await botId()),
        );
      }
      return Response.json({});
    },
    render: ({ markdown }) => renderParts(markdown).map((text) => ({ text })),
    send: (delivery) => send(api, delivery),
    async retract(receipt) {
      await api.call("DELETE", `/im/v1/messages/${encodeURIComponent(receipt)}`);
    },
    check: async () => `signed in as ${(await bot()).app_name}`,
  };
}
