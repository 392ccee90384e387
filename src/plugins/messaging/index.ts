// `send_message`: a post in another chat, which the asker confirms word for word and which bears their name.

import {
  definePlugin,
  defineTool,
  isChat,
  type Locale,
  type Mandate,
  sourceOf,
  splitPerson,
  type Tool,
  type Turn,
  z,
} from "../../sdk/index.ts";
import { cut } from "../../sdk/text.ts";
import { prompt } from "./prompts.ts";
import { confirmedRecipient, proposeRecipient } from "./recipients.ts";
import { t } from "./words.ts";

export { confirmedRecipient, mayPostTo, proposeRecipient, type Recipient } from "./recipients.ts";

/** The whole text must fit the card that asks for confirmation. */
const MAX_CHARS = 8000;

const input = z.object({
  to: z
    .string()
    .trim()
    .min(1)
    .max(300)
    .describe("A chat's or a person's name or id. A Zulip topic follows `>`."),
  text: z.string().trim().min(1).max(MAX_CHARS).describe("The message, in Markdown."),
});

const CUE =
  /send|post|forward|\btell (?!me\b)|notify|announce|\bdm\b|\bping\b|(let|inform) \w+ know|share (it|this|that)|a message|转发|转告|转达|通知|告诉[^我]|私信|私聊|发[给到送个一条消]|同步[给到]|(跟|和|给)[^我]{1,10}[说讲]/i;

/** Returns the line that says on whose behalf something is posted. The name is set as code, since anyone may choose theirs. */
export function onBehalfOf(locale: Locale, { person, speaker }: Pick<Mandate, "person" | "speaker">): string {
  const name = (speaker ?? splitPerson(person ?? "").id).replace(/[`*\p{C}\s]+/gu, " ").trim();
  return t(locale, "onBehalf", { name: `\`${cut(name, 60) || "?"}\`` });
}

function sendTool(turn: Turn): Tool {
  const { tenant } = turn;
  const { locale } = tenant;
  return defineTool({
    name: "send_message",
    description: prompt("tools/send_message"),
    input,
    offer: "standard",
    cue: CUE,
    repeatable: true,
    confirm: async ({ to, text }) => ({
      action: t(locale, "action"),
      details: [
        [t(locale, "to"), (await proposeRecipient(turn, to)).label],
        [t(locale, "text"), text],
      ],
    }),
    async run({ to, text }) {
      const { destination, label } = await confirmedRecipient(turn, to);
      const place = await tenant.conversations.locate(destination);
      const asker = turn.mandate();
      const sources = [sourceOf.person(asker.person ?? ""), sourceOf.conversation(turn.conversation.id)];
      return async (tx) => {
        if (!(await tx.send(place, `**${onBehalfOf(locale, asker)}**\n\n${text}`, { sources })))
          throw new Error(prompt("not-found"));
        await tx.audit(asker.person ?? "unknown", "message.send", place.conversationId);
        return prompt("sent", { to: label });
      };
    },
  });
}

export default definePlugin({
  name: "messaging",
  toolNames: { send_message: [] },
  tools: (turn) => (isChat(turn.conversation) ? [sendTool(turn)] : []),
});
