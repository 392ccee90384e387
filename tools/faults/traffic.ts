// The tenants of a fault run, and the people who write to them.
import { setTimeout as sleep } from "node:timers/promises";
import { type FeishuSay, seal } from "../../test/stand-ins/feishu-events.ts";
import type { ZulipSay } from "../../test/stand-ins/zulip.ts";
import type { Random } from "../../test/support/random.ts";
import { HOOK_SECRET, type Stage } from "../../test/support/stage.ts";
import { until } from "../../test/support/wait.ts";
import type { Records } from "./checker.ts";

const CHATS_PER_PLATFORM = 3;
const ZULIP_TOKEN = "made-up-token";

export function tenantsFor(
  stage: Stage,
  count: number,
  admins: { lark: string[]; chat: string[] },
): Record<string, any> {
  const entries = Array.from({ length: count }, (_, index) => {
    const name = `t${index}`;
    const channels = {
      lark: stage.feishu.app({
        pace: false,
        admins: admins.lark,
        streaming: index % 2 > 0,
        mode: index % 3 === 1 ? "websocket" : "webhook",
      }),
      chat: stage.zulip.bot({
        admins: admins.chat,
        ...(index % 2 ? { mode: "webhook", token: ZULIP_TOKEN } : {}),
      }),
      ci: stage.webhook({ callback: { url: stage.callback.url, secret: stage.callback.secret } }),
    };
    const main = stage.agent({
      system_prompt: `You serve tenant:${name}.`,
      retry_attempts: 8,
      outage_seconds: 0,
      llm_config: { idle_timeout: 3 },
    });
    return [name, stage.tenant(name, { channels, agents: { main } })];
  });
  return Object.fromEntries(entries);
}

interface Chat {
  tenant: string;
  name: string;
  place: string;
  /** Writes one message. Returns how the platform announces it, unless Talaria has to fetch it. */
  write(text: string): Announce | undefined;
}

/** Resolves with whether Talaria acknowledged it. */
export type Announce = (gateway: string) => Promise<boolean>;

const ACK_MS = 5000;

function byHook(tenant: string, channel: string, init: RequestInit): Announce {
  return async (gateway) => {
    const response = await fetch(`${gateway}/hooks/${tenant}/${channel}`, {
      ...init,
      signal: AbortSignal.timeout(ACK_MS),
    });
    await response.arrayBuffer();
    return response.ok;
  };
}

export function feishuWriter({ feishu }: Stage, tenant: string, app, channel = "lark") {
  return (say: FeishuSay): Announce => {
    const { payload } = feishu.write(app, say);
    if (app.mode === "webhook") return byHook(tenant, channel, { method: "POST", ...seal(app, payload) });
    return async () => (await Promise.race([feishu.sockets.push(app, payload), sleep(ACK_MS)]))?.code === 200;
  };
}

export function zulipWriter({ zulip }: Stage, tenant: string, bot) {
  return (say: ZulipSay): Announce | undefined => {
    const message = zulip.say(bot, say);
    return bot.token && byHook(tenant, "chat", zulip.webhook(ZULIP_TOKEN, message));
  };
}

/** Repeats an announcement until a gateway acknowledges it. */
export const deliverer = (gateways: string[], random: Random) => (announce: Announce) =>
  until(async () => (await announce(random.pick(gateways)).catch(() => false)) || sleep(300, false), 120_000);

function chatsOf(stage: Stage, tenants: Record<string, any>): Chat[] {
  return Object.entries(tenants).flatMap(([tenant, { channels }], index) =>
    Array.from({ length: CHATS_PER_PLATFORM }, (_, n): Chat[] => {
      const [chat, thread, stream, session] = [
        `oc_${tenant}_${n && 1}`,
        n === 2 ? `omt_${tenant}` : undefined,
        index + 1,
        `${tenant}-${n}`,
      ];
      return [
        {
          ...{ tenant, name: `f${n}`, place: `feishu ${channels.lark.app_id} ${chat} ${thread}` },
          write: (text) =>
            feishuWriter(stage, tenant, channels.lark)({ text, chat, thread, group: n > 0, mention: n > 0 }),
        },
        {
          ...{
            tenant,
            name: `z${n}`,
            place: `zulip ${channels.chat.email} ${n ? `${stream} topic ${n}` : "dm"}`,
          },
          write: (text) =>
            zulipWriter(
              stage,
              tenant,
              channels.chat,
            )(n ? { text, stream, topic: `topic ${n}`, mention: true } : { text }),
        },
        {
          ...{ tenant, name: `w${n}`, place: `webhook ${session}` },
          write(text) {
            const headers = { authorization: `Bearer ${HOOK_SECRET}`, "idempotency-key": text };
            return byHook(tenant, "ci", { method: "POST", headers, body: JSON.stringify({ text, session }) });
          },
        },
      ];
    }).flat(),
  );
}

/**
 * Each chat writes its share of `messages` over about `seconds`, repeating a request until it is acknowledged.
 * People write `burst` messages at a time. A webhook's messages are a turn each, so it writes one for each burst.
 */
export async function playTraffic(
  stage: Stage,
  tenants: Record<string, any>,
  {
    messages,
    seconds,
    burst,
    gateways,
    random,
  }: { messages: number; seconds: number; burst: number; gateways: string[]; random: Random },
) {
  const chats = chatsOf(stage, tenants);
  const burstOf = ({ name }: Chat) => (name.startsWith("w") ? 1 : burst);
  const bursts = Math.ceil(messages / chats.reduce((sum, chat) => sum + burstOf(chat), 0));
  const accepted: Records["accepted"] = [];
  const redeliveries: Promise<unknown>[] = [];
  const deliver = deliverer(gateways, random);

  const plans = chats.map((chat) =>
    Array.from({ length: bursts * burstOf(chat) }, (_, n) => ({
      wait: random(),
      tool: random() < 0.2 / burstOf(chat),
      again: random() < 0.1,
      opensBurst: n % burstOf(chat) === 0,
    })),
  );
  await Promise.all(
    chats.map(async ({ tenant, name, place, write }, index) => {
      for (const [n, { wait, tool, again, opensBurst }] of plans[index]!.entries()) {
        if (opensBurst) await sleep((wait * 2000 * seconds) / bursts);
        const marker = `[${tenant}.${name}.${n}]`;
        const announce = write(tool ? `${marker} use a tool` : marker);
        if (announce) await deliver(announce);
        accepted.push({ place, marker });
        if (announce && again) redeliveries.push(sleep(wait * 3000).then(() => deliver(announce)));
      }
    }),
  );
  await Promise.all(redeliveries);
  return { accepted, redelivered: redeliveries.length };
}

/** Reads the replies that are left standing. A long run asks often, so each post is filed by its place once. */
export function repliesOn({ feishu, zulip, callback }: Stage) {
  // A post may still be edited or deleted, so its text is read when it is asked for.
  const posts = new Map<string, (() => string | undefined)[]>();
  const filed = { feishu: 0, zulip: 0, callback: 0 };
  const file = (place: string, read: () => string | undefined) => {
    if (!posts.has(place)) posts.set(place, []);
    posts.get(place)!.push(read);
  };
  const fileNew = () => {
    for (const post of feishu.sent.slice(filed.feishu))
      file(`feishu ${post.app} ${post.chat} ${post.thread}`, () => {
        if (post.deleted) return undefined;
        return post.card?.streaming ? "a card that still spins" : post.text;
      });
    for (const post of zulip.messages.slice(filed.zulip)) {
      if (!post.sender_email.includes("-bot@")) continue;
      const where = post.stream_id ? `${post.stream_id} ${post.subject}` : "dm";
      file(`zulip ${post.sender_email} ${where}`, () => (post.deleted ? undefined : post.content));
    }
    for (const { data } of callback.replies.slice(filed.callback))
      file(`webhook ${data.session}`, () => data.text);
    filed.feishu = feishu.sent.length;
    filed.zulip = zulip.messages.length;
    filed.callback = callback.replies.length;
  };
  const textsIn = (place: string) => (posts.get(place) ?? []).flatMap((read) => read() ?? []);

  return {
    in(place: string): string[] {
      fileNew();
      return textsIn(place);
    },
    all(): Records["replies"] {
      fileNew();
      return [...posts.keys()].flatMap((place) => textsIn(place).map((text) => ({ place, text })));
    },
  };
}
