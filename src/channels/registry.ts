import type { ChannelConfig } from "../config/channels.ts";
import type { Channel, ChannelContext } from "../sdk/channel.ts";

/** A platform's code and SDK load only when a channel uses them. */
export async function openChannel(config: ChannelConfig, context: ChannelContext): Promise<Channel> {
  switch (config.type) {
    case "feishu":
      return (await import("./feishu/channel.ts")).feishuChannel(config, context);
    case "zulip":
      return (await import("./zulip/channel.ts")).zulipChannel(config, context);
    case "webhook":
      return (await import("./webhook/channel.ts")).webhookChannel(config);
  }
}
