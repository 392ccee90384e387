import { and, eq } from "drizzle-orm";
import type { Db } from "../../db/database.ts";
import type { ChannelStore, ChatCapabilities, Previewed } from "../../sdk/channel.ts";
import type { Turn, Watcher } from "../../sdk/plugin.ts";
import { outbox } from "../delivery/tables.ts";
import { channelStore } from "../ingress/channel-store.ts";
import { lastMessage } from "./complete-turn.ts";

function previewed(turn: Turn): Previewed {
  const { core, conversation } = turn;
  const storeOn = (db: Db): ChannelStore => channelStore(db, conversation.tenant, conversation.channel);
  return {
    turnId: turn.id,
    address: lastMessage(turn).detail.address ?? {},
    async inLine() {
      const unsent = and(eq(outbox.conversationId, conversation.id), eq(outbox.status, "pending"));
      return (await core.db.$count(outbox, unsent)) === 0;
    },
    store: {
      ...storeOn(core.db),
      set: (...entry) => turn.commit((tx) => storeOn(tx).set(...entry)),
      delete: (key) => turn.commit((tx) => storeOn(tx).delete(key)),
    },
  };
}

/** Feeds the chat's preview with the text being written and the tool in use. */
export function watchProgress(turn: Turn, room: ChatCapabilities | undefined): Watcher | undefined {
  const preview = room?.preview?.(previewed(turn));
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
