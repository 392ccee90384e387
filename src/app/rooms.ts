import { basicCommands } from "../gateway/commands.ts";
import type { Core } from "../turns/core.ts";
import type { Feature } from "../turns/feature.ts";

/** What the bot does in a chat besides answering. */
export function roomFeatures(_core: Core): Feature[] {
  return [basicCommands];
}
