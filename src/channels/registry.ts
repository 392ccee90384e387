// The built-in channels. Each one's code and SDK load only when a channel of its type is opened.
import type { ChannelDefinition } from "../sdk/channel.ts";
import { feishu } from "./feishu/index.ts";
import { webhook } from "./webhook/index.ts";
import { zulip } from "./zulip/index.ts";

export const BUILT_IN_CHANNELS: readonly ChannelDefinition[] = [feishu, zulip, webhook];
