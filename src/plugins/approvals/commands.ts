// `/approve` and `/deny`, for tool calls and for pairings. An admin answers only for their own channel.
import { and, eq } from "drizzle-orm";
import { conversations } from "../../kernel/conversations/tables.ts";
import { readCode } from "../../kernel/ingress/codes.ts";
import { settlePairing } from "../../kernel/ingress/pairing.ts";
import type { Command, CommandContext } from "../../sdk/plugin.ts";
import type { Notice } from "../../text/locale.ts";
import { findPending, settleApproval } from "./store.ts";
import { approvals, pairings } from "./tables.ts";

export const verdictCommands: Command[] = [
  {
    name: "approve",
    help: {
      en: "admins: allow a waiting tool call or a pairing code",
      zh: "管理员：批准等待中的工具调用或配对码",
    },
    run: async (context) => (await answer(context, true))[context.tenant.locale],
  },
  {
    name: "deny",
    help: {
      en: "admins: refuse a waiting tool call or a pairing code",
      zh: "管理员：拒绝等待中的工具调用或配对码",
    },
    run: async (context) => (await answer(context, false))[context.tenant.locale],
  },
];

async function answer(context: CommandContext, approve: boolean): Promise<Notice> {
  const { core, tx, tenant, conversation, message, afterCommit } = context;
  if (!message.detail.admin || !message.person)
    return { en: "Only an admin can answer that.", zh: "只有管理员可以审批。" };
  const writing = { core, db: tx, afterCommit };
  const actor = { tenant: tenant.name, actor: message.person };
  const code = readCode(context.args);
  const verdict = (what: string): Notice =>
    approve
      ? { en: `Approved ${what}.`, zh: `已批准 ${what}。` }
      : { en: `Denied ${what}.`, zh: `已拒绝 ${what}。` };

  const which = code
    ? and(eq(approvals.code, code), eq(conversations.channel, conversation.channel))
    : eq(approvals.conversationId, conversation.id);
  const [call, another] = await findPending(tx, tenant.name, which);
  if (another)
    return { en: "Several calls are waiting. Give the code.", zh: "有多个调用在等待，请提供审批码。" };
  if (call && (await settleApproval(writing, actor, call, approve)))
    return verdict(`\`${call.tool}\` (${call.code})`);
  if (!code) return { en: "No tool call is waiting here.", zh: "这里没有等待审批的工具调用。" };

  const theirs = and(eq(pairings.code, code), eq(pairings.channel, conversation.channel));
  const pairing = await settlePairing(writing, actor, theirs, approve);
  return pairing
    ? verdict(`\`${pairing.person}\``)
    : {
        en: "Nothing is waiting under that code. It may have been answered or have expired.",
        zh: "该审批码没有对应的待办事项，可能已处理或已过期。",
      };
}
