// An agent's `handoff` settings.

import { type Destination, defineAgentKey, destinationSchema, nonNegative, z } from "../../sdk/index.ts";
import { t } from "./words.ts";

const schema = destinationSchema.extend({
  timeout_hours: nonNegative.pipe(z.number().positive().max(720)).default(72),
});

export const handoffKey = defineAgentKey({
  name: "handoff",
  schema: schema.optional(),
  // An editor could otherwise bring questions from DMs to a chat of their choice.
  own: [{ schema, kind: "chat", label: t.inEveryLocale("form"), hint: t.inEveryLocale("form.hint") }],
});

/** Names the duty chat as a list of readers would, such as `lark:oc_1` or `zulip:stream:7`. */
export const dutyChatOf = ({ channel, chat, stream }: Destination): string =>
  `${channel}:${chat ?? `stream:${stream}`}`;
