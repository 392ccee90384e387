// Streams a slow turn into its card: one call at a time, always with the newest text. A quick one gets no card.

import { replaceMentions } from "../../sdk/chat.ts";
import { type Preview, type PreviewContext, SendError } from "../../sdk/index.ts";
import { head, isBlank } from "../../sdk/text.ts";
import { type CardWriter, createCard, takeCard } from "./card.ts";
import { isRefusal } from "./errors.ts";
import type { FeishuAddress } from "./parse.ts";
import { APP_RATE, type Feishu } from "./post.ts";
import { fits, safeMarkdown } from "./render.ts";
import { t } from "./words.ts";

/** A card opens once the turn has run this long, and has had something to show for this long. */
const OPEN_AFTER_MS = { turn: 900, words: 400 };
/** Each update is a call from the month's quota. The pause is a fifth of the turn's age, and Feishu types meanwhile. */
const PAUSE = { share: 0.2, shortestMs: 600, longestMs: 5000 };
const MAX_FAILURES = 3;

export function cardPreview(
  feishu: Feishu,
  turnId: string,
  to: FeishuAddress,
  { mayPost, posted, resumed }: Pick<PreviewContext, "mayPost" | "posted" | "resumed">,
  endedWithoutCard: () => void,
): Preview {
  const began = performance.now();
  let firstWords: number | undefined;
  let ended = false;
  let wake: (() => void) | undefined;
  /** A card may have been recorded for this turn. */
  let recorded = resumed;
  let announced = false;
  let writer: CardWriter | undefined;
  let wanted: { text: string; tool: string | undefined } | undefined;
  let shown = "";
  let said = "";
  let failures = 0;
  let running: Promise<void> | undefined;

  const open = async (content: string): Promise<CardWriter | undefined> => {
    const left = recorded ? await takeCard(feishu, turnId, to) : undefined;
    await left?.resume();
    if (left || !(await feishu.quota.hasSpare())) return left;
    await feishu.pace("card", APP_RATE, 0);
    recorded = true;
    const charsPerSecond = (1000 * said.length) / (performance.now() - (firstWords ?? began));
    const created = await createCard(feishu, turnId, to, content, charsPerSecond);
    shown = content;
    return created;
  };
  const update = async (current: NonNullable<typeof wanted>): Promise<void> => {
    const content = contentOf(feishu, current.text, current.tool);
    if (!writer && (await mayPost())) writer = await open(content);
    if (!writer) return;
    const messageId = await writer.show();
    if (!announced) await posted?.(messageId);
    announced = true;
    if (ended) return;
    if (content !== shown) {
      await feishu.pace("stream", APP_RATE, 0);
      await writer.stream(content);
    }
    shown = content;
    if (wanted === current) wanted = undefined;
  };
  const rest = (ms: number): Promise<void> =>
    new Promise((resolve) => {
      const timer = setTimeout(resolve, ended ? 0 : ms);
      wake = () => resolve(clearTimeout(timer));
    });
  const run = async (): Promise<void> => {
    if (!writer) await rest(Math.max(OPEN_AFTER_MS.words, began + OPEN_AFTER_MS.turn - performance.now()));
    while (wanted && failures < MAX_FAILURES && !ended) {
      await update(wanted).catch((error: unknown) => {
        if (error instanceof SendError && error.advice.deferred) return;
        failures += isRefusal(error) ? MAX_FAILURES : 1;
        feishu.log.warn({ turn: turnId, error }, "the live card could not be updated");
      });
      const pauseMs = (performance.now() - began) * PAUSE.share;
      await rest(Math.min(Math.max(pauseMs, PAUSE.shortestMs), PAUSE.longestMs));
    }
    running = undefined;
  };

  /** The request for approval goes below this card, and the answer must go below that. */
  const close = async (): Promise<void> => {
    // An earlier attempt may have left one.
    const card = writer ?? (recorded ? await takeCard(feishu, turnId, to) : undefined);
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
      firstWords ??= performance.now();
      running ??= run();
    },
    async end(turn) {
      ended = true;
      wake?.();
      await running;
      if (turn === "ended") return recorded ? undefined : endedWithoutCard();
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
