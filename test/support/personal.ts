// One person's side of their DM with the bot, for tools that act with that person's own account.
import { seal } from "../stand-ins/feishu-events.ts";
import { until } from "./wait.ts";
import type { World } from "./world.ts";

export const SECRET_KEY = "made-up-secret-key-of-32-characters-or-more";

export const call = (tool: string, input: object = {}) => `call ${tool} ${JSON.stringify(input)}`;
export const linkIn = (text: string) => /http\S+/.exec(text)![0];

/** `hook` is the path under `/hooks` of the channel whose settings are `app`. */
export function personIn(
  world: World,
  name: string,
  hook = "acme/lark",
  app = world.settings.tenants.acme.channels.lark,
) {
  const { feishu } = world;
  const [id, chat] = [`ou_${name}`, `oc_dm_ou_${name}`];
  const read = new Set<string>();
  const write = (text: string, group?: string) =>
    world.request(
      `/hooks/${hook}`,
      feishu.event(app, { user: id, text, chat: group ?? chat, group: !!group, mention: !!group }),
    );
  /** Waits for a message in their DM that matches, and that they have not read yet. */
  const next = async (pattern: RegExp, where = chat) => {
    const message = await until(() =>
      feishu
        .in(where)
        .find((one) => !read.has(one.id) && pattern.test(one.text) && (!one.card || one.card.replaced)),
    ).catch(() => {
      throw new Error(
        `Nothing new matches ${pattern} in:\n${feishu
          .in(where)
          .map(({ text }) => text)
          .join("\n---\n")}`,
      );
    });
    read.add(message.id);
    return { ...message };
  };
  const click = async (message, label: string) =>
    (
      await world.request(`/hooks/${hook}`, {
        method: "POST",
        ...seal(app, feishu.click(app, message, label, id)),
      })
    ).body;
  return {
    ...{ id, chat, name, write, next, click },
    person: `lark:${id}`,
    /** Writes in their DM, or in a group, and returns the text of the next message there that matches. */
    async ask(text: string, pattern = /^(result|error):/, group?: string) {
      for (const earlier of feishu.in(group ?? chat)) read.add(earlier.id);
      await write(text, group);
      return (await next(pattern, group)).text;
    },
    /** Presses Confirm on the next card. Returns what it showed, and the call's result. */
    async confirm() {
      const card = await next(/Please confirm/);
      await click(card, "Confirm");
      return { shown: card.text, result: (await next(/^(result|error):/)).text };
    },
  };
}
