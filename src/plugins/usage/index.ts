// `/usage`: today's tokens and cost, in a chat.

import type { UsageTotal } from "../../kernel/index.ts";
import { formatCost, totalOf, usageLines } from "../../kernel/index.ts";
import type { Command, Plugin } from "../../sdk/plugin.ts";
import { inEveryLocale, t } from "../../text/locale.ts";
import { localDay } from "../../text/time.ts";

const usageCommand: Command = {
  name: "usage",
  help: inEveryLocale("help.usage"),
  immediate: true,
  async run({ tenant, conversation }) {
    const today = localDay(tenant.now(), tenant.timezone);
    const total = async (conversationId?: string): Promise<UsageTotal> =>
      totalOf(await usageLines(tenant, { from: today, to: today, conversationId }));
    const [here, all] = [await total(conversation.id), await total()];
    const {
      locale,
      limits: { daily_tokens: limit },
    } = tenant;
    const describe = (used: UsageTotal): string => {
      const tokens = {
        input: used.input_tokens,
        output: used.output_tokens,
        cached: used.cache_read_tokens + used.cache_write_tokens,
      };
      return [t(locale, "usage.tokens", tokens), formatCost(used)].filter(Boolean).join(", ");
    };
    return [
      t(locale, "usage.here", { used: describe(here) }),
      t(locale, "usage.all", { used: describe(all) }),
      ...(limit === undefined ? [] : [t(locale, "usage.budget", { used: all.total_tokens, limit })]),
    ].join("\n");
  },
};

export const usagePlugin: Plugin = { name: "usage", commands: [usageCommand] };
