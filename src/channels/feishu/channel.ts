import { LRUCache } from "lru-cache";
import { pacer } from "../../sdk/chat.ts";
import {
  type Channel,
  type ChannelContext,
  type JsonObject,
  type Outgoing,
  Refusal,
} from "../../sdk/index.ts";
import { followedBy } from "../../sdk/text.ts";
import { feishuApi } from "./api.ts";
import { feishuChat } from "./chat.ts";
import { check } from "./check.ts";
import { feishuDirectory } from "./directory.ts";
import { FeishuError, fixFor } from "./errors.ts";
import { handlerFor } from "./events.ts";
import { feishuMemberships, isUnknown } from "./memberships.ts";
import { feishuNamed } from "./named.ts";
import { feishuPlatform } from "./platform.ts";
import { feishuQuota } from "./quota.ts";
import { renderParts, withMentions } from "./render.ts";
import { send } from "./send.ts";
import type { FeishuConfig } from "./settings.ts";
import { verify } from "./verify.ts";

export function feishuChannel(config: FeishuConfig, context: ChannelContext): Channel {
  const quota = feishuQuota(context, config.monthly_calls);
  const api = feishuApi(config, context.guard?.dispatcher, quota.count);
  // An answer is rendered just after its preview ends. If that opened no card, the send need not look for one.
  const cardless = new LRUCache<string, true>({ max: 5000 });
  const feishu = { ...context, api, quota, pace: pacer(config.pace, context.store) };
  const directory = feishuDirectory(feishu);
  const platform = feishuPlatform(config, feishu);
  const withFix = (error: unknown): never => {
    if (!(error instanceof FeishuError)) throw error;
    throw new Error(followedBy(error.message, fixFor(error, config.domain)));
  };

  return {
    async handle(request, intake) {
      if (config.mode !== "webhook" || request.id)
        throw new Refusal(404, "not_found", "This channel has no such hook.");
      const event = verify(config, request);
      if (event.type === "url_verification") return Response.json({ challenge: event.challenge });
      const handler = await handlerFor(feishu, directory, event);
      return Response.json((await handler?.(intake)) ?? {});
    },
    listen:
      config.mode === "websocket"
        ? async (lease) => {
            const { listen } = await import("./socket.ts");
            return listen(config, feishu, lease, (event) => handlerFor(feishu, directory, event)).catch(
              withFix,
            );
          }
        : undefined,
    render: (outgoing) => render(config, outgoing, cardless.delete(outgoing.answers?.turnId ?? "")),
    calls: quota.read,
    send: (delivery) => send(feishu, delivery),
    chat: {
      ...feishuChat(config, feishu, directory, platform, (turnId) => cardless.set(turnId, true)),
      directory: feishuNamed(platform, context),
      isUnknown: (id) => isUnknown(platform, id),
    },
    api: platform,
    ...feishuMemberships(platform, context),
    check: () => check(config, api, directory),
  };
}

function render(
  { streaming }: FeishuConfig,
  { markdown, answers, buttons, unfinished = "", mentions = [] }: Outgoing,
  cardless: boolean,
): JsonObject[] {
  const asCard = streaming && !!answers;
  const turnId = asCard && !cardless ? answers.turnId : undefined;
  const people = mentions.filter((id) => /^ou_[\w-]+$/.test(id));
  const texts = renderParts(markdown, asCard, people);
  // A turn that ends in silence may still have a card to close.
  if (turnId && texts.length === 0)
    return [
      {
        text: "",
        turnId,
        stopped: answers?.status === "cancelled",
        unfinished: renderParts(unfinished, true, [])[0],
      },
    ];
  return texts.map((text, index) => ({
    text,
    card: asCard || undefined,
    mentions: people.length ? people.filter((id) => withMentions(text, [id]) !== text) : undefined,
    turnId: index === 0 ? turnId : undefined,
    buttons: index === texts.length - 1 ? buttons?.map((item) => ({ ...item })) : undefined,
  }));
}
