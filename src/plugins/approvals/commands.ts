import { readCode, settlePairing } from "../../kernel/index.ts";
import type { Command, CommandContext } from "../../sdk/plugin.ts";
import type { Notice } from "../../text/locale.ts";
import { findPending, settleApproval } from "./store.ts";

export const verdictCommands: Command[] = [
  {
    name: "approve",
    help: {
      en: "admins: allow a waiting tool call or a pairing code",
      zh: "管理员：批准等待中的工具调用或配对码",
    },
    immediate: true,
    run: async (context) => (await answer(context, true))[context.tenant.locale],
  },
  {
    name: "deny",
    help: {
      en: "admins: refuse a waiting tool call or a pairing code",
      zh: "管理员：拒绝等待中的工具调用或配对码",
    },
    immediate: true,
    run: async (context) => (await answer(context, false))[context.tenant.locale],
  },
];

async function answer(context: CommandContext, approve: boolean): Promise<Notice> {
  const {
    tenant,
    conversation,
    actor: { admin, person },
  } = context;
  if (!admin || !person) return { en: "Only an admin can answer that.", zh: "只有管理员可以审批。" };
  const code = readCode(context.args);
  const verdict = (what: string): Notice =>
    approve
      ? { en: `Approved ${what}.`, zh: `已批准 ${what}。` }
      : { en: `Denied ${what}.`, zh: `已拒绝 ${what}。` };

  const { channel } = conversation;
  const [call, another] = await findPending(
    tenant,
    code ? { code, channel } : { conversationId: conversation.id },
  );
  if (another)
    return { en: "Several calls are waiting. Give the code.", zh: "有多个调用在等待，请提供审批码。" };
  if (call && (await settleApproval(tenant, person, call, approve)))
    return verdict(`\`${call.tool}\` (${call.code})`);
  if (!code) return { en: "No tool call is waiting here.", zh: "这里没有等待审批的工具调用。" };

  const pairing = await settlePairing(tenant, person, { code, channel }, approve);
  return pairing
    ? verdict(`\`${pairing.person}\``)
    : {
        en: "Nothing is waiting under that code. It may have been answered or have expired.",
        zh: "该审批码没有对应的待办事项，可能已处理或已过期。",
      };
}
