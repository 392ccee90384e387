// `/answer` and `/keep`, in the duty chat.

import { type Command, type CommandContext, type InTransaction, Refusal } from "../../sdk/index.ts";
import { readCode } from "../../sdk/text.ts";
import { chatIdOf, MAX_ANSWER_CHARS } from "../knowledge/index.ts";
import { nameOf, sourceOfHandoff, tellDuty, wordsOf } from "./posts.ts";
import {
  answerHandoff,
  expectPending,
  findHandoff,
  keepHandoff,
  unknownCode,
  withdrawIfBarred,
} from "./settle.ts";
import type { Handoff } from "./tables.ts";
import { t } from "./words.ts";

/** Splits `CODE TEXT`. Chinese puts no space between them. */
function parse(args: string): { code: string; text: string } {
  const [, first = "", text = ""] = /^[`'"*]*([\w０-ｚ]+)[`'"*]*[:：,，]?\s*(.*)$/s.exec(args.trim()) ?? [];
  return { code: readCode(first), text };
}

/** A code means nothing outside the chat that its question was put to. */
async function named({ tenant, conversation, cite }: CommandContext, code: string): Promise<Handoff> {
  const handoff = await findHandoff(tenant, code);
  if (handoff?.dutyChat !== `${conversation.channel}:${chatIdOf(tenant, conversation)}`)
    throw unknownCode(tenant.locale);
  cite(sourceOfHandoff(handoff), ...handoff.sources, ...handoff.answerSources);
  return handoff;
}

function refusalOf(error: unknown): string {
  if (error instanceof Refusal) return error.message;
  throw error;
}

async function answer(context: CommandContext): Promise<string | InTransaction<string>> {
  const { tenant, conversation, actor, messages, place } = context;
  const { locale } = tenant;
  const { code, text } = parse(context.args);
  if (!code) return t(locale, "answer.how", { code: "CODE" });
  const handoff = expectPending(tenant, await named(context, code), locale);
  if (!text || !actor.person) return t(locale, "answer.how", { code });
  if (text.length > MAX_ANSWER_CHARS) return t(locale, "answer.tooLong", { most: MAX_ANSWER_CHARS });
  await withdrawIfBarred(tenant, handoff);
  const by = actor.person;
  const name = (await nameOf(context)) ?? by;
  const given = { code, text, by, name, locale, messageId: messages.at(-1)?.id, told: conversation.id };
  return (tx) =>
    answerHandoff(tx, given).then(async (answered) => {
      // The offer shows both texts, so that their author sees what a click would open to everyone.
      await tellDuty(tx, answered, "duty.sent", {
        at: place,
        buttons: [{ label: t(locale, "keep"), command: `/keep ${code}` }],
      });
      return "";
    }, refusalOf);
}

async function keep(context: CommandContext): Promise<string | InTransaction<string>> {
  const { tenant, actor, args } = context;
  const { code } = await named(context, parse(args).code);
  return (tx) =>
    keepHandoff(tx, code, actor.person ?? "", tenant.locale).then(
      (kept) => t(tx.locale, "keep.done", wordsOf(tx, kept)),
      refusalOf,
    );
}

export const dutyCommands: Command[] = [
  {
    name: "answer",
    help: t.inEveryLocale("help.answer"),
    run: (context) => answer(context).catch(refusalOf),
  },
  { name: "keep", help: t.inEveryLocale("help.keep"), run: (context) => keep(context).catch(refusalOf) },
];
