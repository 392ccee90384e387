import { basicCommands } from "../gateway/commands.ts";
import type { Carrier } from "../gateway/receive.ts";
import { copyThreadMemory } from "../memory/move.ts";
import { roomsFeature } from "../rooms/feature.ts";
import type { Core } from "../turns/core.ts";
import type { Feature } from "../turns/feature.ts";

const movedThreads: Carrier = { name: "moved threads", carry: copyThreadMemory };

/** What the bot does in a chat besides answering. */
export function roomFeatures(core: Core): Feature[] {
  return [basicCommands, roomsFeature(core), movedThreads];
}
