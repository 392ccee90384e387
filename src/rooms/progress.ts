import type { Room } from "../channels/channel.ts";
import { lastMessage } from "../turns/conclude.ts";
import type { Turn, Watcher } from "../turns/feature.ts";

/** Feeds the chat's preview with the text being written and the tool in use. */
export function watchProgress(turn: Turn, room: Room | undefined): Watcher | undefined {
  const preview = room?.preview?.(turn.id, lastMessage(turn).detail.address ?? {});
  if (!preview) return undefined;
  let text = "";
  return {
    event({ type, payload }) {
      if (type === "llm.requested" || type === "llm.restarted") text = "";
      if (type === "llm.delta") text += payload.text;
      if (type === "llm.delta" || type === "tool.called")
        preview.show?.(text, type === "tool.called" ? payload.tool_name : undefined);
    },
    end: (ending) => preview.end(ending !== undefined),
  };
}
