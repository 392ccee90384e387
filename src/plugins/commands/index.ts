// The chat commands that every deployment has.

import { commandsOf, lastMessage, startSession, stopConversation } from "../../kernel/index.ts";
import type { Command, Plugin } from "../../sdk/plugin.ts";

const help: Command = {
  name: "help",
  help: { en: "list these commands", zh: "列出这些命令" },
  immediate: true,
  run({ tenant }) {
    return commandsOf(tenant)
      .map(({ name, help }) => `- \`/${name}\` ${typeof help === "string" ? help : help[tenant.locale]}`)
      .join("\n");
  },
};

const fresh: Command = {
  name: "new",
  help: { en: "start a new session", zh: "开始新的会话" },
  run: (context) => async (tx) => {
    await startSession(tx, context.conversation, lastMessage(context));
    return { en: "Started a new session.", zh: "已开始新的会话。" }[tx.locale];
  },
};

const stop: Command = {
  name: "stop",
  help: { en: "cancel the work that is running or waiting", zh: "取消正在进行和等待中的任务" },
  immediate: true,
  async run({ tenant, conversation }) {
    if (!(await stopConversation(tenant, conversation.sessionKey)))
      return { en: "Nothing to stop.", zh: "没有需要停止的任务。" }[tenant.locale];
    return { en: "Stopped.", zh: "已停止。" }[tenant.locale];
  },
};

const STATES = {
  idle: { en: "idle", zh: "空闲" },
  working: { en: "working", zh: "处理中" },
  paused: { en: "waiting for approval", zh: "等待审批" },
  queued: { en: "queued", zh: "排队中" },
};

const status: Command = {
  name: "status",
  help: { en: "show what I am doing here", zh: "查看当前状态" },
  immediate: true,
  run({ tenant, agent, conversation: { paused, leaseUntil, pending, session, sessionKey } }) {
    const state = STATES[paused ? "paused" : leaseUntil ? "working" : pending ? "queued" : "idle"];
    const model = agent.llm_config.model ? ` (${agent.llm_config.model})` : "";
    return {
      en: `Status: ${state.en}\nUnanswered messages: ${pending}\nAgent: ${agent.id}${model}\nSession ${session} of \`${sessionKey}\``,
      zh: `状态：${state.zh}\n待回复消息：${pending}\n智能体：${agent.id}${model}\n\`${sessionKey}\` 的第 ${session} 个会话`,
    }[tenant.locale];
  },
};

export const commandsPlugin: Plugin = { name: "commands", commands: [help, fresh, stop, status] };
