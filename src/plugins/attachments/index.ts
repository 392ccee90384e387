import { forgetWithdrawn } from "../../kernel/conversations/withdraw.ts";
import { removeLateTwins } from "../../kernel/delivery/duplicate-sends.ts";
import { pruneChannelData } from "../../kernel/ingress/channel-store.ts";
import { watchProgress } from "../../kernel/runner/preview.ts";
import type { Core } from "../../kernel/services.ts";
import type { ChatCapabilities } from "../../sdk/channel.ts";
import type { Feature, Turn } from "../../sdk/plugin.ts";
import { verdictCommands } from "../approvals/commands.ts";
import { erase } from "../approvals/erase.ts";
import { permit } from "../approvals/permit.ts";
import { fireDue } from "../schedules/index.ts";
import { scheduleTool } from "../schedules/tool.ts";
import { readMessages } from "./reading.ts";
import { sendFileTool } from "./send-file.ts";

function roomOf({ tenant, conversation }: Turn): ChatCapabilities | undefined {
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
