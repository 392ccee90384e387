// The chat commands that every deployment has.

import { commandsOf, lastMessage, startSession, stopConversation } from "../../kernel/index.ts";
import type { Command, Plugin } from "../../sdk/plugin.ts";
import { inEveryLocale, t } from "../../text/locale.ts";

const help: Command = {
  name: "help",
  help: inEveryLocale("help.help"),
  immediate: true,
  run({ tenant }) {
    return commandsOf(tenant)
      .map(({ name, help }) => `- \`/${name}\` ${typeof help === "string" ? help : help[tenant.locale]}`)
      .join("\n");
  },
};

const fresh: Command = {
  name: "new",
  help: inEveryLocale("help.new"),
  run: (context) => async (tx) => {
    await startSession(tx, context.conversation, lastMessage(context));
    return t(tx.locale, "commands.new_session");
  },
};

const stop: Command = {
  name: "stop",
  help: inEveryLocale("help.stop"),
  immediate: true,
  async run({ tenant, conversation }) {
    if (!(await stopConversation(tenant, conversation.sessionKey)))
      return t(tenant.locale, "commands.nothing_to_stop");
    return t(tenant.locale, "commands.stopped");
  },
};

const status: Command = {
  name: "status",
  help: inEveryLocale("help.status"),
  immediate: true,
  run({ tenant, agent, conversation: { paused, leaseUntil, pending, session, sessionKey } }) {
    const state = t(
      tenant.locale,
      `state.${paused ? "paused" : leaseUntil ? "working" : pending ? "queued" : "idle"}`,
    );
    const model = agent.llm_config.model ? ` (${agent.llm_config.model})` : "";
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

export const commandsPlugin: Plugin = { name: "commands", commands: [help, fresh, stop, status] };
