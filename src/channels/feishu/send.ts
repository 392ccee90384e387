// A stored part goes out as a card, a post or text: the richest that Feishu accepts.

import { z } from "zod";
import type { Notice } from "../../sdk/index.ts";
import { type Delivery, SendError } from "../../sdk/index.ts";
import { finishCard, takeCard } from "./card.ts";
import { DATA_LOSS, FeishuError, ifRefused, isRefusal, SENSITIVE } from "./errors.ts";
import { findSent } from "./history.ts";
import { maskedForms } from "./mask.ts";
import { type FeishuAddress, feishuAddress } from "./parse.ts";
import { APP_RATE, type Feishu, post } from "./post.ts";
import { button, card, postContent, withField, withMentions } from "./render.ts";
import { t } from "./words.ts";

/** Feishu honours a `uuid` for an hour. */
const UUID_MS = 55 * 60_000;
const BAD_FORM = [230001, 230025, 230099, 11310, 99992402];

const NOTICES: Record<number, Notice> = {
  [DATA_LOSS]: t.inEveryLocale("data_loss"),
  [SENSITIVE]: t.inEveryLocale("sensitive"),
};

const feishuPart = z.object({
  text: z.string(),
  card: z.boolean().optional(),
  mentions: z.array(z.string()).optional(),
  /** The turn whose live card this part completes. */
  turnId: z.string().optional(),
  /** A part with no text only closes that card: either the turn was stopped, or a request for approval follows. */
  stopped: z.boolean().default(true),
  unfinished: z.string().optional(),
  buttons: z
    .array(z.object({ label: z.string(), command: z.string(), field: z.string().optional() }))
    .optional(),
  upload: z.object({ type: z.enum(["image", "file"]), key: z.string() }).optional(),
});
type FeishuPart = z.infer<typeof feishuPart>;

export async function send(feishu: Feishu, delivery: Delivery): Promise<string | null> {
  const part = feishuPart.parse(delivery.payload);
  const to = feishuAddress.parse(delivery.address);
  try {
    if (delivery.amends) return await amend(feishu, delivery.amends, part.text);
    const writer = part.turnId ? await takeCard(feishu, part.turnId, to) : undefined;
    const closing = (): string => (part.stopped ? t(feishu.locale, "stopped") : "⬇️");
    const text = part.text || [part.unfinished ?? [], closing()].flat().join("\n\n");
    const finished = writer && (await finishCard(writer, text, part.mentions, delivery));
    if (finished && part.mentions?.length) await notify(feishu, to, part.mentions, delivery.key);
    if (finished || !part.text) return finished ?? null;
    const forgotten = delivery.retry && feishu.now().getTime() - delivery.createdAt.getTime() > UUID_MS;
    const found = forgotten && (await findSent(feishu, to, delivery.createdAt, versionsOf(feishu, part)));
    // After a refused live card, the same text would be refused as another card.
    return found || (await postPastFilter(feishu, to, part, !writer, delivery.key));
  } catch (error) {
    if (!(error instanceof FeishuError)) throw error;
    const { explained, transient, concernsApp, waitMs, code = 0 } = error;
    throw new SendError(explained, {
      final: !transient,
      channelDown: concernsApp,
      waitMs,
      notice: NOTICES[code],
    });
  }
}

/** A request that went out as plain text cannot be rewritten, and is then left as it is. */
async function amend({ api, pace }: Feishu, messageId: string, text: string): Promise<null> {
  await pace("card", APP_RATE);
  const content = JSON.stringify(card(text));
  await api
    .call("PATCH", `/im/v1/messages/${encodeURIComponent(messageId)}`, { content })
    .catch(ifRefused(undefined));
  return null;
}

/** A mention that is edited into a card shows but notifies nobody, so a short message follows it. */
async function notify(feishu: Feishu, to: FeishuAddress, mentions: string[], uuid: string): Promise<void> {
  const text = withMentions(`${mentions.map((id) => `[](mention:${id})`).join(" ")} ⬆️`, mentions);
  await post(feishu, to, { msg_type: "text", content: JSON.stringify({ text }), uuid }, 60_000).catch(
    ifRefused(undefined),
  );
}

/** The text as written, then its masked forms. A file is known by its key. */
function versionsOf({ locale }: Feishu, { text, upload }: FeishuPart): string[] {
  return upload
    ? [upload.key]
    : [text, ...maskedForms(text).map((masked) => `${masked}\n\n${t(locale, "masked")}`)];
}

/** Each time the data-loss filter refuses the text, it is sent again with more of it masked. */
async function postPastFilter(
  feishu: Feishu,
  to: FeishuAddress,
  part: FeishuPart,
  mayUseCard: boolean,
  uuid: string,
): Promise<string> {
  let masked: string[] | undefined;
  for (let { text } = part; ; ) {
    try {
      return await postRichest(feishu, to, formsOf({ ...part, text }, to, mayUseCard), uuid, !!masked);
    } catch (error) {
      if (!isRefusal(error) || error.code !== DATA_LOSS) throw error;
      masked ??= versionsOf(feishu, part).slice(1);
      const next = masked.shift();
      if (next === undefined) throw error;
      text = next;
    }
  }
}

type Form = [type: string, content: string];

function formsOf({ text, upload, ...part }: FeishuPart, to: FeishuAddress, mayUseCard: boolean): Form[] {
  if (upload) return [[upload.type, JSON.stringify({ [`${upload.type}_key`]: upload.key })]];
  const written = withMentions(text, part.mentions);
  const plain: Form[] = [
    ["post", postContent(written)],
    ["text", JSON.stringify({ text: written })],
  ];
  if (!mayUseCard || !(part.card || part.buttons)) return plain;
  const buttons = part.buttons?.map(({ label, command, field }, index) =>
    withField(button(label, { command, address: to }, index === 0), field, index),
  );
  return [["interactive", JSON.stringify(card(text, { buttons, mentions: part.mentions }))], ...plain];
}

/** All forms share the key, so at most one of them is ever shown. */
async function postRichest(
  feishu: Feishu,
  to: FeishuAddress,
  forms: Form[],
  uuid: string,
  begun: boolean,
): Promise<string> {
  let refusal: unknown;
  for (const [msg_type, content] of forms) {
    try {
      // A later form waits longer for its rate, because a retry from the outbox would start again at the first.
      return await post(feishu, to, { msg_type, content, uuid }, begun || refusal ? 60_000 : undefined);
    } catch (error) {
      if (!isRefusal(error) || !concernsForm(error.code ?? 0)) throw error;
      refusal = error;
    }
  }
  throw refusal;
}

/** A plainer form may get past such a refusal. The codes 200xxx and 300xxx are all about cards. */
function concernsForm(code: number): boolean {
  return BAD_FORM.includes(code) || [200, 300].includes(Math.floor(code / 1000));
}
