import type { Carrier } from "../kernel/ingress/receive.ts";
import type { Core } from "../kernel/services.ts";
import { roomsFeature } from "../plugins/attachments/index.ts";
import { basicCommands } from "../plugins/commands/index.ts";
import { copyThreadMemory } from "../plugins/memory/move.ts";
import type { Feature } from "../sdk/plugin.ts";

const movedThreads: Carrier = { name: "moved threads", carry: copyThreadMemory };

/** What the bot does in a chat besides answering. */
export function roomFeatures(core: Core): Feature[] {
  return [basicCommands, roomsFeature(core), movedThreads];
}
