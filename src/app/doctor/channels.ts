import { drizzle } from "drizzle-orm/postgres-js";
import { openChannel } from "../../channels/registry.ts";
import type { ChannelConfig } from "../../config/channels.ts";
import type { TenantConfig } from "../../config/schema.ts";
import type { Db } from "../../db/database.ts";
import { channelStore } from "../../kernel/ingress/channel-store.ts";
import { channelHealth } from "../../kernel/tenants/health.ts";
import { createLogging } from "../../telemetry/log.ts";
import { localTime } from "../../text/locale.ts";
import type { Finding } from "./finding.ts";
import { attempt } from "./finding.ts";

const { log } = createLogging("silent");

export async function* checkChannel(
  tenant: TenantConfig,
  name: string,
  config: ChannelConfig,
  db: Db | undefined,
): AsyncGenerator<Finding> {
  const subject = `channel ${tenant.name}/${name}`;
  // Unpaced, a check never touches the store, which may be out of reach.
  const context = {
    log,
    store: channelStore(db ?? drizzle.mock(), tenant.name, name),
    locale: tenant.locale,
    now: () => new Date(),
  };
  const keys = {
    feishu: "app_id, app_secret and domain",
    zulip: "site, email and api_key",
    webhook: "templates",
  }[config.type];
  const finding = await attempt(subject, `Check the channel's ${keys}.`, async () => {
    const channel = await openChannel(
      config.type === "webhook" ? config : { ...config, pace: false },
      context,
    );
    return channel.check?.() ?? `takes calls at /hooks/${tenant.name}/${name}`;
  });
  yield finding;
  if (finding.level !== "ok" || config.type === "webhook") return;
  const health = db && (await channelHealth(db, [tenant])).find(({ channel }) => channel === name);
  const at = health?.lastMessageAt;
  if (at)
    yield { level: "ok", subject, text: `the last message arrived at ${localTime(at, tenant.timezone)}` };
  else {
    const text = db ? "no message has arrived yet" : "whether messages arrive is shown in the console";
    yield {
      level: db ? "warn" : "skip",
      subject,
      text,
      fix: `If the bot stays silent: ${whySilent(config, `/hooks/${tenant.name}/${name}`)}`,
    };
  }
}

function whySilent(config: Exclude<ChannelConfig, { type: "webhook" }>, hook: string): string {
  if (config.type === "zulip") {
    return config.mode === "events"
      ? "make it a generic bot, and DM or mention it."
      : `set its endpoint URL to this server's ${hook}.`;
  }
  const delivery =
    config.mode === "websocket"
      ? "an app set to webhook delivery connects but gets nothing. Choose persistent connection in Feishu's console"
      : `set the request URL in Feishu's console to this server's ${hook}`;
  return `${delivery}, subscribe to im.message.receive_v1 and publish a version.`;
}
