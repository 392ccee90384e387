import { defineChannel } from "../../sdk/channel.ts";
import { settings } from "./settings.ts";

export const webhook = defineChannel({
  type: "webhook",
  settings,
  open: async (config) => (await import("./channel.ts")).webhookChannel(config),
  forPrograms: true,
  kindOf: ([sort]) => (sort === "session" ? "webhook" : undefined),
  warnings: (config) =>
    "deliver_to" in config && config.callback
      ? ["has deliver_to, so replies go to that chat and its callback is not called"]
      : [],
});
