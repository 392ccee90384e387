import { and, eq } from "drizzle-orm";
import type { Room } from "../channels/channel.ts";
import { outbox } from "../db/schema/delivery.ts";
import { lastMessage } from "../turns/conclude.ts";
import type { Turn, Watcher } from "../turns/feature.ts";

/** Feeds the chat's preview with the text being written and the tool in use. */
export function watchProgress(turn: Turn, room: Room | undefined): Watcher | undefined {
  const inLine = async (): Promise<boolean> => {
    const unsent = and(eq(outbox.conversationId, turn.conversation.id), eq(outbox.status, "pending"));
    return (await turn.core.db.$count(outbox, unsent)) === 0;
  };
  const preview = room?.preview?.(turn.id, lastMessage(turn).detail.address ?? {}, inLine);
  if (!preview) return undefined;
  let text = "";
  return {
    event({ type, payload }) {
      if (type === "llm.requested" || type === "llm.restarted") text = "";
      if (type === "llm.delta") text += payload.text;
      if (type === "llm.delta" || type === "tool.called")
        preview.show?.(text, type === "tool.called" ? payload.tool_name : undefined);
    },
    end: (ending, paused) => preview.end(ending ? "ended" : paused ? "paused" : "interrupted"),
  };
}
