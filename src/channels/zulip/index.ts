import { z } from "zod";
import { defineChannel } from "../../sdk/channel.ts";
import { form } from "./form.ts";
import { settings } from "./settings.ts";

export const zulip = defineChannel({
  type: "zulip",
  settings,
  form,
  open: async (config, context) => (await import("./channel.ts")).zulipChannel(config, context),
  kindOf([sort, id]) {
    if (sort === "dm") return id.includes(",") ? "group" : "dm";
    return sort === "stream" ? "group" : undefined;
  },
  account: ({ email, site }) => `the Zulip bot ${email} at ${site}`.toLowerCase(),
  ids: {
    person: /^(?:[1-9]\d*|[^\s@*<>,:]+@[^\s@*<>,]+)$/,
    chat: /^stream:[1-9]\d*$/,
    chatKey: z
      .string()
      .regex(/^(stream:)?\d+$/, "must be a stream's id, such as stream:7, since its name may change")
      .transform((key) => key.replace(/^(?=\d)/, "stream:")),
    hint: "Name a person by the user id or e-mail address in their profile, and a stream as stream:7, with the number in its URL.",
  },
  destination: z
    .object({
      stream: z.number().optional(),
      thread_template: z.string().optional(),
      topic: z
        .string()
        .refine(
          (topic) => [...topic].length <= 60,
          "must have at most 60 characters, as Zulip cuts longer names",
        )
        .optional(),
    })
    .refine(
      ({ stream, topic, thread_template }) => stream && (topic ?? thread_template) !== undefined,
      "needs stream and topic for a Zulip channel",
    ),
  whySilent: ({ mode }, hookPath) =>
    mode === "events"
      ? "make it a generic bot, and DM or mention it."
      : `set its endpoint URL to this server's ${hookPath}.`,
});
