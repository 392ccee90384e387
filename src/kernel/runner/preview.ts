// The live views of a turn: a chat's preview, and the events that a caller listens to. Losing one loses nothing.

import type { PreviewContext } from "../../sdk/channel.ts";
import type { Watcher } from "../../sdk/plugin.ts";
import type { Json } from "../../text/json.ts";
import { t } from "../../text/locale.ts";
import { chatCapabilities, lastMessage, mayStaySilent } from "../chat.ts";
import { underTitle } from "../conversations/children.ts";
import { eventTopic, requestOf } from "../conversations/request.ts";
import { hasUnsent } from "../delivery/outbox.ts";
import { storeOfTurn } from "../ingress/channel-store.ts";
import type { Turn } from "../types.ts";
import type { Attempt } from "./complete-turn.ts";

function previewContext({ turn, key, journal }: Attempt): PreviewContext {
  const { db } = turn.tenant;
  return {
    turnId: turn.id,
    address: lastMessage(turn).detail.address ?? {},
    resumed: turn.resumed,
    // What it posts is known by the turn's id, which a later attempt must find.
    mayPost: () => journal.stored().then(async () => !(await hasUnsent(db, turn.conversation.id))),
    store: storeOfTurn(turn.tenant, key),
  };
}

/** Feeds the chat's preview with the text being written and the tool in use. */
export function watchProgress(attempt: Attempt): Watcher | undefined {
  const { turn } = attempt;
  // A turn that may end in silence must leave no trace.
  if (mayStaySilent(turn)) return undefined;
  const preview = chatCapabilities(turn)?.preview?.(previewContext(attempt));
  if (!preview) return undefined;
  const { conversation, tenant } = turn;
  let text = "";
  let step: string | undefined;
  return {
    event({ type, payload }) {
      if (type === "llm.requested" || type === "llm.restarted") text = "";
      if (type === "llm.requested" && conversation.parentId)
        step = t(tenant.locale, "child.step", { step: payload.iteration });
      if (type === "llm.delta") text += payload.text;
      if (type === "llm.delta" || type === "tool.called")
        preview.show?.(
          underTitle(conversation, text, step),
          type === "tool.called" ? payload.tool_name : undefined,
        );
    },
    end(ending, paused) {
      // The model's call broke off, so what it had written is void.
      if (paused) preview.show?.("", undefined);
      return preview.end(
        paused || ending?.reason === "deferred" ? "paused" : ending ? "ended" : "interrupted",
      );
    },
  };
}

/** Publishes the events of a turn whose caller listens. */
export function publishEvents(turn: Turn): Watcher | undefined {
  const { events } = requestOf(turn);
  if (!events) return undefined;
  const topic = eventTopic(turn.messages[0]?.id ?? "");
  return {
    event({ type, payload }) {
      const live = type === "llm.delta" || type === "llm.restarted";
      if (type === "subagent.event" || (live && events !== "all")) return;
      turn.tenant.services.signals.publish(topic, { type, payload: payload as Json });
    },
  };
}
