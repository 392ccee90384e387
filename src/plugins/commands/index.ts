// The chat commands that every deployment has.

import { type Command, type CommandContext, defineExtensionPoint, definePlugin } from "../../sdk/index.ts";
import { cut, defineWords, inLocale } from "../../sdk/text.ts";
import en from "./locales/en.json" with { type: "json" };
import zh from "./locales/zh.json" with { type: "json" };

const t = defineWords({ en, zh });

/** Adds work that goes on beside a conversation, and that `/stop NAME` ends. */
export const stoppable = defineExtensionPoint<{
  /** Returns the reply, or nothing if the command's words are not meant for this plug-in. */
  stop?(context: CommandContext): Promise<string | undefined>;
  /** Ends the actor's work that a plain `/stop` here means too, though it runs elsewhere. Returns whether there was any. */
  stopElsewhere?(context: CommandContext): Promise<boolean>;
  /** Returns a sentence about what a plain `/stop` leaves running, if anything. */
  leftRunning?(context: CommandContext): Promise<string | undefined>;
}>("commands.stoppable");

const help: Command = {
  name: "help",
  help: t.inEveryLocale("help.help"),
  immediate: true,
  run({ tenant, conversation }) {
    // A shared channel answers this command before any tenant sees it.
    const team = tenant.channels.get(conversation.channel)?.shared && {
      name: "team",
      help: t.inEveryLocale("help.team"),
    };
    return [...tenant.server.commands, ...(team ? [team] : [])]
      .map(({ name, help }) => `- \`/${name}\` ${inLocale(help, tenant.locale)}`)
      .join("\n");
  },
};

const fresh: Command = {
  name: "new",
  help: t.inEveryLocale("help.new"),
  run:
    ({ actor, conversation, messages: [message] }) =>
    async (tx) => {
      if (!actor.mayControl || !message) return t(tx.locale, "commands.new_admins_only");
      await tx.conversations.startSession(conversation.id, message.id);
      return t(tx.locale, "commands.new_session");
    },
};

const stop: Command = {
  name: "stop",
  help: t.inEveryLocale("help.stop"),
  immediate: true,
  followsUp: true,
  async run(context) {
    const { tenant, conversation, actor, args } = context;
    const { conversations, locale } = tenant;
    const { id } = conversation;
    const others = tenant.extensions(stoppable);
    for (const other of args ? others : []) {
      const reply = await other.stop?.(context);
      if (reply) return reply;
    }
    const notes = await Promise.all(others.map((other) => other.leftRunning?.(context)));
    const say = (key: Parameters<typeof t>[1]): string =>
      [t(locale, key), ...notes].filter(Boolean).join(" ");
    let stopped = await conversations.stop(id, actor.mayControl ? undefined : (actor.person ?? ""));
    for (const other of others) stopped = (await other.stopElsewhere?.(context)) || stopped;
    if (stopped) return say("commands.stopped");
    const othersWait = !actor.mayControl && (await conversations.find(id))?.pending;
    return say(othersWait ? "commands.stop_asker_only" : "commands.nothing_to_stop");
  },
};

/** A channel sends this for the person who adds the bot to a group. */
const hello: Command = {
  name: "hello",
  help: t.inEveryLocale("help.hello"),
  immediate: true,
  run(context) {
    const {
      tenant: { locale },
      agent: { name, description },
    } = context;
    const who = name ? t(locale, "hello.named", { name }) : t(locale, "hello.nameless");
    const purpose = cut(description?.trim().split("\n")[0] ?? "", 200);
    const how = t(locale, context.overhears ? "hello.listening" : "hello.how");
    return `${`${who} ${purpose}`.trim()}\n${how}`;
  },
};

const status: Command = {
  name: "status",
  help: t.inEveryLocale("help.status"),
  immediate: true,
  async run({ tenant, agent, conversation: { id, sessionKey } }) {
    const { running, pending = 0, session = 1 } = (await tenant.conversations.find(id)) ?? {};
    const state = t(tenant.locale, `state.${running ? "working" : pending ? "queued" : "idle"}`);
    const model = agent.model ? ` (${agent.model})` : "";
    return t(tenant.locale, "commands.status", {
      state,
      pending,
      agent: agent.id,
      model,
      session,
      sessionKey,
    });
  },
};

export default definePlugin({
  name: "commands",
  // What is added to `stoppable` reads its tables through this plug-in's handle.
  migrations: [],
  commands: [help, hello, fresh, stop, status],
});
