// `/usage`: today's tokens and cost, in a chat.

import type { UsageTotal } from "../../kernel/index.ts";
import { formatCost, totalOf, usageLines } from "../../kernel/index.ts";
import type { Command, Plugin } from "../../sdk/plugin.ts";
import { localDay } from "../../text/locale.ts";

const usageCommand: Command = {
  name: "usage",
  help: { en: "show today's tokens and cost", zh: "查看今天的 token 用量和费用" },
  immediate: true,
  async run({ tenant, conversation }) {
    const today = localDay(tenant.now(), tenant.timezone);
    const total = async (conversationId?: string): Promise<UsageTotal> =>
      totalOf(await usageLines(tenant, { from: today, to: today, conversationId }));
    const [here, all] = [await total(conversation.id), await total()];
    const words = {
      en: ["Today, in this conversation", "Today, in all", "input", "output", "cached", "Daily budget"],
      zh: ["今天（本会话）", "今天（全部）", "输入", "输出", "缓存", "每日预算"],
    }[tenant.locale];
    const [hereLabel, allLabel, input, output, cached, budget] = words;
    const describe = (used: UsageTotal): string =>
      [
        `${input} ${used.input_tokens}`,
        `${output} ${used.output_tokens}`,
        `${cached} ${used.cache_read_tokens + used.cache_write_tokens}`,
        formatCost(used),
      ]
        .filter(Boolean)
        .join(", ");
    const limit = tenant.limits.daily_tokens;
    const lines = [`${hereLabel}: ${describe(here)}`, `${allLabel}: ${describe(all)}`];
    return [...lines, ...(limit === undefined ? [] : [`${budget}: ${all.total_tokens} / ${limit}`])].join(
      "\n",
    );
  },
};

export const usagePlugin: Plugin = { name: "usage", commands: [usageCommand] };
