// The chat commands that every deployment has.
import { eq } from "drizzle-orm";
import { resumeTurn } from "../../kernel/conversations/lease.ts";
import { conversations } from "../../kernel/conversations/tables.ts";
import { commandsOf } from "../../kernel/ingress/commands.ts";
import { wake } from "../../kernel/services.ts";
import type { Command, Feature } from "../../sdk/plugin.ts";

const help: Command = {
  name: "help",
  help: { en: "list these commands", zh: "列出这些命令" },
  async run({ core, tenant }) {
    return commandsOf(core.features)
      .map((command) => `- \`/${command.name}\` ${command.help[tenant.locale]}`)
      .join("\n");
  },
};

const fresh: Command = {
  name: "new",
  help: { en: "start a new session", zh: "开始新的会话" },
  queued: true,
  async run({ tx, tenant, conversation, message }) {
    await tx
      .update(conversations)
      .set({ session: conversation.session + 1, prefix: null, observedSeq: message.seq })
      .where(eq(conversations.id, conversation.id));
    return { en: "Started a new session.", zh: "已开始新的会话。" }[tenant.locale];
  },
};

const stop: Command = {
  name: "stop",
  help: { en: "cancel the work that is running or waiting", zh: "取消正在进行和等待中的任务" },
  async run({ core, tx, tenant, conversation, message, afterCommit }) {
    if (conversation.pending === 0)
      return { en: "Nothing to stop.", zh: "没有需要停止的任务。" }[tenant.locale];
    await tx.update(conversations).set({ stopSeq: message.seq }).where(eq(conversations.id, conversation.id));
    const job = await resumeTurn(tx, conversation.id);
    afterCommit(() => (job ? wake(core, job) : core.signals.publish(`stop:${conversation.id}`)));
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
  async run({ tenant, agent, conversation: { paused, leaseUntil, pending, session, sessionKey } }) {
    const state = STATES[paused ? "paused" : leaseUntil ? "working" : pending ? "queued" : "idle"];
    const model = agent.llm_config.model ? ` (${agent.llm_config.model})` : "";
    return {
      en: `Status: ${state.en}\nUnanswered messages: ${pending}\nAgent: ${agent.id}${model}\nSession ${session} of \`${sessionKey}\``,
      zh: `状态：${state.zh}\n待回复消息：${pending}\n智能体：${agent.id}${model}\n\`${sessionKey}\` 的第 ${session} 个会话`,
    }[tenant.locale];
  },
};

export const basicCommands: Feature = { name: "commands", commands: [help, fresh, stop, status] };
