import type { Room } from "../channels/channel.ts";
import { pruneChannelData } from "../gateway/channel-store.ts";
import { forgetWithdrawn } from "../gateway/withdraw.ts";
import type { Core } from "../turns/core.ts";
import type { Feature, Turn } from "../turns/feature.ts";
import { erase } from "./erase.ts";
import { permit } from "./permit.ts";
import { watchProgress } from "./progress.ts";
import { readMessages } from "./reading.ts";
import { scheduleTool } from "./schedule-tool.ts";
import { fireDue } from "./schedules.ts";
import { sendFileTool } from "./send-file.ts";
import { removeLateTwins } from "./twins.ts";
import { verdictCommands } from "./verdicts.ts";

function roomOf({ tenant, conversation }: Turn): Room | undefined {
  return tenant.open.get(conversation.channel)?.room;
}

export function roomsFeature(core: Core): Feature {
  return {
    name: "rooms",
    permit,
    erase,
    commands: verdictCommands,
    tools: (turn) => [
      { tool: scheduleTool(turn), standard: true },
      { tool: sendFileTool(turn, roomOf(turn)), standard: !!roomOf(turn) },
    ],
    async attachments(turn) {
      const room = roomOf(turn);
      return room && readMessages(turn, room);
    },
    watch: (turn) => watchProgress(turn, roomOf(turn)),
    closing: (turn, { status }) =>
      status === "cancelled" ? (tx) => forgetWithdrawn(tx, turn.id) : undefined,
    jobs: [
      { name: "firing schedules", everyMs: 1000, run: () => fireDue(core) },
      { name: "removing late twins", everyMs: 2000, run: () => removeLateTwins(core) },
      {
        name: "pruning channel data",
        everyMs: 3600_000,
        exclusive: true,
        run: () => pruneChannelData(core.db),
      },
    ],
  };
}
