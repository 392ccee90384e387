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
import { hasRead, withheld } from "./withhold.ts";

/** Once a turn has read something, what it streams is checked as its answer will be, and again after this long. */
const CLEARED_MS = 2000;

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
  let tool: string | undefined;
  let clearedUntil = 0;
  let checking: Promise<void> | undefined;
  const show = (): void => preview.show?.(underTitle(conversation, text, step), tool);
  /** After a refusal or a failure `checking` stays set, so nothing more is shown. */
  const showIfCleared = async (): Promise<void> => {
    const read = turn.steps.length;
    if (await withheld(turn)) return;
    if (read < turn.steps.length) return showIfCleared();
    [clearedUntil, checking] = [performance.now() + CLEARED_MS, undefined];
    show();
  };
  return {
    event({ type, payload }) {
      if (type === "llm.requested" || type === "llm.restarted") text = "";
      if (type === "llm.requested") clearedUntil = 0;
      if (type === "llm.requested" && conversation.parentId)
        step = t(tenant.locale, "child.step", { step: payload.iteration });
      if (type === "llm.delta") text += payload.text;
      if (type !== "llm.delta" && type !== "tool.called") return;
      tool = type === "tool.called" ? payload.tool_name : undefined;
      if (!preview.show || checking) return;
      if (performance.now() < clearedUntil || !hasRead(turn)) show();
      else checking = tenant.services.tasks.run("a preview's check", showIfCleared);
    },
    async end(ending, paused) {
      await checking;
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
