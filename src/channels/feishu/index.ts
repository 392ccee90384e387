import { z } from "zod";
import { defineChannel } from "../../sdk/channel.ts";
import { form } from "./form.ts";
import { settings } from "./settings.ts";

export const feishu = defineChannel({
  type: "feishu",
  settings,
  form,
  open: async (config, context) => (await import("./channel.ts")).feishuChannel(config, context),
  account: ({ app_id, domain }) => `the Feishu app ${app_id} at ${domain}`,
  warnings: ({ mode, encrypt_key }) =>
    mode === "webhook" && !encrypt_key
      ? ["has no encrypt_key, so Feishu's events are neither signed nor encrypted"]
      : [],
  ids: {
    // An organisation chooses its own user ids, so only what is plainly something else is ruled out.
    person: /^(?!(?:oc|om|omt|cli)_|od-|(?:OU|ON|OC)_)\w[\w.-]*$/,
    chat: /^oc_[\w-]+$/,
    hint: "A person's id starts with ou_ and a group's with oc_. The bot tells a stranger their id in a DM, and /status shows a chat's.",
  },
  destination: z.object({ chat: z.string({ error: "is required for a Feishu channel" }) }),
  whySilent({ mode }, hookPath) {
    const delivery =
      mode === "websocket"
        ? "an app set to webhook delivery connects but gets nothing. Choose persistent connection in Feishu's console"
        : `set the request URL in Feishu's console to this server's ${hookPath}`;
    return `${delivery}, subscribe to im.message.receive_v1 and publish a version.`;
  },
});
