import { defineChannel } from "../../sdk/channel.ts";
import { form } from "./form.ts";
import { settings } from "./settings.ts";

export const webhook = defineChannel({
  type: "webhook",
  settings,
  form,
  open: async (config, context) => (await import("./channel.ts")).webhookChannel(config, context),
  forPrograms: true,
  kindOf: ([sort]) => (sort === "session" ? "webhook" : undefined),
  warnings: (config) =>
    "deliver_to" in config && config.callback
      ? ["has deliver_to, so replies go to that chat and its callback is not called"]
      : [],
});
