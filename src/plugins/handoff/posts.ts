// What the duty chat and the asker are shown. People's and the model's words are always set apart as a quote.

import { type Button, type ChatContext, splitPerson, type Tenant } from "../../sdk/index.ts";
import { cut, localTime } from "../../sdk/text.ts";
import type { Handoff } from "./tables.ts";
import { t } from "./words.ts";

export const sourceOfHandoff = ({ id }: Pick<Handoff, "id">): string => `handoff:${id}`;
/** Only the request has this source, so that its button can be taken away. */
export const sourceOfRequest = ({ id }: Handoff): string => `handoff-request:${id}`;

export const quoted = (text: string): string => text.trim().replace(/^/gm, "> ");

/** A name goes in a code span, so that it can pass for nothing else. */
export const plain = (name: string): string => cut(name.replace(/[`\s\p{Cc}\p{Cf}]+/gu, " ").trim(), 100);

/** A command's message may carry no name, so the platform is asked. */
export async function nameOf({ tenant, actor }: ChatContext): Promise<string | null> {
  if (!actor.person) return null;
  const { channel, id } = splitPerson(actor.person);
  return actor.name ?? (await tenant.channels.get(channel)?.chat?.nameOf?.(id)) ?? id;
}

export const askerOf = ({ mandate }: Handoff): string => plain(mandate.speaker ?? "?");

/** The values that the texts about a hand-over may use. */
export function wordsOf({ locale, timezone }: Tenant, handoff: Handoff): Record<string, string> {
  const { code, question, answer, answeredBy, answeredName, expiresAt } = handoff;
  return {
    code,
    asker: askerOf(handoff),
    name: plain(answeredName ?? (answeredBy ? t(locale, "someoneOnDuty") : "?")),
    question: quoted(question),
    start: quoted(cut(question, 200)),
    answer: answer ?? "",
    quotedAnswer: quoted(answer ?? ""),
    deadline: `${localTime(expiresAt, timezone)} ${timezone}`,
  };
}

type Key = Parameters<typeof t>[1];

const sourcesOf = (handoff: Handoff): string[] => [
  sourceOfHandoff(handoff),
  ...handoff.sources,
  ...handoff.answerSources,
];

export function tellAsker(tx: Tenant, handoff: Handoff, key: Key): Promise<boolean> {
  const { conversationId, address } = handoff;
  return tx.send({ conversationId, address }, t(tx.locale, key, wordsOf(tx, handoff)), {
    sources: sourcesOf(handoff),
  });
}

export function tellDuty(
  tx: Tenant,
  handoff: Handoff,
  key: Key,
  {
    buttons,
    also = [],
    at = handoff.dutyPlace,
  }: { buttons?: Button[]; also?: string[]; at?: Handoff["dutyPlace"] } = {},
): Promise<boolean> {
  return tx.send(at, t(tx.locale, key, wordsOf(tx, handoff)), {
    buttons,
    sources: [...sourcesOf(handoff), ...also],
  });
}

/** Puts the outcome in place of the request's button. `told` is a conversation that hears of it in another way. */
export function closeRequest(tx: Tenant, handoff: Handoff, key: Key, told?: string): Promise<void> {
  const note = t(tx.locale, key, wordsOf(tx, handoff));
  return tx.conversations.amend(sourceOfRequest(handoff), note, { told, sources: handoff.answerSources });
}
