// Streams a turn into its card: one call at a time, always with the newest text.

import { setTimeout as sleep } from "node:timers/promises";
import { replaceMentions } from "../../sdk/chat.ts";
import { type Preview, type PreviewContext, SendError } from "../../sdk/index.ts";
import { head, isBlank } from "../../sdk/text.ts";
import { type CardWriter, createCard, takeCard } from "./card.ts";
import { isRefusal } from "./errors.ts";
import type { FeishuAddress } from "./parse.ts";
import { APP_RATE, type Feishu } from "./post.ts";
import { fits, safeMarkdown } from "./render.ts";
import { t } from "./words.ts";

/** A card takes 10 calls a second, but each one counts against the tenant's monthly quota. */
const EVERY_MS = 400;
const MAX_FAILURES = 3;

export function cardPreview(
  feishu: Feishu,
  turnId: string,
  to: FeishuAddress,
  { mayPost, posted }: Pick<PreviewContext, "mayPost" | "posted">,
): Preview {
  const ending = new AbortController();
  let writer: CardWriter | undefined;
  let wanted: { text: string; tool: string | undefined } | undefined;
  let shown = "";
  let said = "";
  let failures = 0;
  let running: Promise<void> | undefined;

  const update = async (): Promise<void> => {
    if (!writer) {
      if (!(await mayPost())) return;
      writer = await takeCard(feishu, turnId, to);
      await writer?.resume();
      writer ??= await createCard(feishu, turnId, to);
    }
    const messageId = await writer.show();
    if (!shown) await posted?.(messageId);
    if (ending.signal.aborted || !wanted) return;
    await feishu.pace("stream", APP_RATE, 0);
    const current = wanted;
    const content = contentOf(feishu, current.text, current.tool);
    if (content !== shown) await writer.stream(content);
    shown = content;
    if (wanted === current) wanted = undefined;
  };
  const rest = (): Promise<void> =>
    sleep(EVERY_MS, undefined, { signal: ending.signal }).catch(() => undefined);
  const run = async (): Promise<void> => {
    // A first call with no words may be about to wait for approval, which needs no card.
    if (!writer && isBlank(said)) await rest();
    while (wanted && failures < MAX_FAILURES && !ending.signal.aborted) {
      await update().catch((error: unknown) => {
        if (error instanceof SendError && error.advice.deferred) return;
        failures += isRefusal(error) ? MAX_FAILURES : 1;
        feishu.log.warn({ turn: turnId, error }, "the live card could not be updated");
      });
      await rest();
    }
    running = undefined;
  };

  /** The request for approval goes below this card, and the answer must go below that. */
  const close = async (): Promise<void> => {
    // An earlier attempt may have left one.
    const card = writer ?? (await takeCard(feishu, turnId, to));
    if (!card) return;
    const content = contentOf(feishu, said, undefined) || "⬇️";
    await card.settle(content);
    await card.replace(content);
    await card.release();
  };

  return {
    show(text, tool) {
      said = text;
      if ((isBlank(text) && !tool) || failures >= MAX_FAILURES) return;
      wanted = { text, tool };
      running ??= run();
    },
    async end(turn) {
      ending.abort();
      await running;
      if (turn === "ended") return;
      await (turn === "paused" ? close() : writer?.settle(shown || "…"))?.catch((error: unknown) =>
        feishu.log.warn({ turn: turnId, error }, "the live card could not be closed"),
      );
    },
  };
}

function contentOf({ locale }: Feishu, text: string, tool: string | undefined): string {
  let start = head(text, 26_000);
  while (!fits(start)) start = head(start, Math.floor(start.length * 0.8));
  const name = tool?.replace(/[^\w.-]/g, "").slice(0, 64);
  const status = name === undefined ? "" : t(locale, "using_tool", { name });
  return safeMarkdown([replaceMentions(start), status].filter((part) => !isBlank(part)).join("\n\n"));
}
