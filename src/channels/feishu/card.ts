// A turn's live card. It is recorded before it is shown, so whoever delivers the answer can finish it.
// Only the holder of the turn's lease can record, so a worker that wakes late neither shows a card nor takes one.
import { z } from "zod";
import { type Delivery, SendError } from "../../sdk/index.ts";
import { isRefusal } from "./errors.ts";
import type { FeishuAddress } from "./parse.ts";
import { APP_RATE, type Feishu, post, retract } from "./post.ts";
import { BODY_ELEMENT, card, cardMarkdown, summaryOf } from "./render.ts";

/** As long as Feishu keeps a card. */
const KEEP_SECONDS = 14 * 86_400;
/**
 * Feishu wants a card's calls numbered in rising order. Each writer takes a block of numbers above all earlier
 * writers'.
 */
const BLOCK = 100_000;
/**
 * After this many attempts the answer goes without the card. There are more while it is unsure whether the card
 * was posted.
 */
const ATTEMPTS = { shown: 3, unsure: 6 };
/** These refusals of a stop mean that the stream has already timed out. After any other, the card is still streaming. */
const STREAM_IS_OFF = [200850, 300309];

const stateShape = z.object({
  cardId: z.string().regex(/^[\w-]+$/),
  messageId: z.string().optional(),
  writers: z.number(),
  /** It is to be taken down, and the answer goes in a message of its own. */
  abandoned: z.boolean().optional(),
});
type CardState = z.infer<typeof stateShape>;

const created = z.object({ data: z.object({ card_id: stateShape.shape.cardId }) });

export interface CardWriter {
  /** Makes sure that the card is in the chat, and returns its message's id. */
  show(patienceMs?: number): Promise<string>;
  stream(safe: string): Promise<unknown>;
  resume(): Promise<unknown>;
  /** Stops the spinner, in the card and in the chat list. */
  settle(safe: string): Promise<unknown>;
  replace(safe: string, mentions?: string[]): Promise<unknown>;
  /** Leaves the card as it is, so that the rest of the turn gets a new one. */
  release(): Promise<void>;
  readonly abandoned: boolean;
  /** Takes the card down as far as Feishu allows. No failure to do so holds up the answer. */
  abandon(delivery: Delivery): Promise<void>;
}

export async function createCard(
  feishu: Feishu,
  turnId: string,
  to: FeishuAddress,
  safe: string,
  charsPerSecond: number,
): Promise<CardWriter> {
  const data = JSON.stringify(card(safe, { charsPerSecond }));
  const { card_id } = created.parse(
    await feishu.api.call("POST", "/cardkit/v1/cards", { type: "card_json", data }),
  ).data;
  return writerOf(feishu, turnId, to, { cardId: card_id, writers: 0 });
}

/** Becomes the one writer of the turn's card, if it has one. */
export async function takeCard(
  feishu: Feishu,
  turnId: string,
  to: FeishuAddress,
): Promise<CardWriter | undefined> {
  const state = stateShape.safeParse(await feishu.store.get(`card:${turnId}`)).data;
  return state && writerOf(feishu, turnId, to, state);
}

async function writerOf(
  feishu: Feishu,
  turnId: string,
  to: FeishuAddress,
  state: CardState,
): Promise<CardWriter> {
  const save = (change: Partial<CardState>): Promise<void> =>
    feishu.store.set(`card:${turnId}`, Object.assign(state, change), KEEP_SECONDS);
  let sequence = state.writers * BLOCK;
  await save({ writers: state.writers + 1 });
  const write = (method: string, path: string, body: object): Promise<unknown> =>
    feishu.api.call(method, `/cardkit/v1/cards/${state.cardId}${path}`, { ...body, sequence: ++sequence });
  const configure = (config: object): Promise<unknown> =>
    write("PATCH", "/settings", { settings: JSON.stringify({ config }) });
  const writer: CardWriter = {
    async show(patienceMs) {
      if (state.messageId) return state.messageId;
      const content = JSON.stringify({ type: "card", data: { card_id: state.cardId } });
      const messageId = await post(
        feishu,
        to,
        { msg_type: "interactive", content, uuid: `card-${state.cardId}` },
        patienceMs,
      );
      await save({ messageId });
      return messageId;
    },
    stream: (safe) => write("PUT", `/elements/${BODY_ELEMENT}/content`, { content: cardMarkdown(safe) }),
    resume: () => configure({ streaming_mode: true }),
    settle: (safe) =>
      configure({ streaming_mode: false, summary: summaryOf(safe) }).catch((error: unknown) => {
        if (!isRefusal(error) || !STREAM_IS_OFF.includes(error.code ?? 0)) throw error;
      }),
    async replace(safe, mentions) {
      await feishu.pace("card", APP_RATE);
      return write("PUT", "", {
        card: { type: "card_json", data: JSON.stringify(card(safe, { mentions })) },
      });
    },
    release: () => feishu.store.delete(`card:${turnId}`),
    abandoned: !!state.abandoned,
    async abandon(delivery) {
      // This is recorded first, so that no retry puts the answer in the card as well.
      await save({ abandoned: true });
      // An attempt that begins after this check finds the record. One that began before it may be using the card.
      if (!(await delivery.isCurrent())) throw new SendError("A later attempt has taken over.");
      // The card is also stopped and emptied, in case the message cannot be recalled.
      await writer.settle("⬇️").catch(() => undefined);
      await writer.replace("⬇️").catch(() => undefined);
      if (!state.messageId) return;
      await retract(feishu, state.messageId).catch((error: unknown) =>
        feishu.log.warn({ turn: turnId, error }, "a card was not taken down"),
      );
    },
  };
  return writer;
}

/** Puts the answer in the card and returns its message's id. If Feishu will not have that, it takes the card down. */
export async function finishCard(
  writer: CardWriter,
  safe: string,
  mentions: string[] | undefined,
  delivery: Delivery,
): Promise<string | undefined> {
  if (writer.abandoned) return writer.abandon(delivery).then(() => undefined);
  let shown: string | undefined;
  try {
    shown = await writer.show();
    await writer.settle(safe);
    await writer.replace(safe, mentions);
    return shown;
  } catch (error) {
    if (!isRefusal(error) && (delivery.retry?.attempt ?? 1) < ATTEMPTS[shown ? "shown" : "unsure"])
      throw error;
    await writer.abandon(delivery);
    return undefined;
  }
}
