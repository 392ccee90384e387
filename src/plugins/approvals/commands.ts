import { readCode, settlePairing } from "../../kernel/index.ts";
import type { Command, CommandContext } from "../../sdk/plugin.ts";
import { inEveryLocale, t } from "../../text/locale.ts";
import { findPending, settleApproval } from "./store.ts";

export const verdictCommands: Command[] = [
  {
    name: "approve",
    help: inEveryLocale("help.approve"),
    immediate: true,
    run: (context) => answer(context, true),
  },
  {
    name: "deny",
    help: inEveryLocale("help.deny"),
    immediate: true,
    run: (context) => answer(context, false),
  },
];

async function answer(context: CommandContext, approve: boolean): Promise<string> {
  const {
    tenant,
    conversation,
    actor: { admin, person },
  } = context;
  if (!admin || !person) return t(tenant.locale, "approvals.admins_only");
  const code = readCode(context.args);
  const verdict = (what: string): string =>
    approve
      ? t(tenant.locale, "approvals.approved", { what })
      : t(tenant.locale, "approvals.denied", { what });

  const { channel } = conversation;
  const [call, another] = await findPending(
    tenant,
    code ? { code, channel } : { conversationId: conversation.id },
  );
  if (another) return t(tenant.locale, "approvals.several");
  if (call && (await settleApproval(tenant, person, call, approve)))
    return verdict(`\`${call.tool}\` (${call.code})`);
  if (!code) return t(tenant.locale, "approvals.none_here");

  const pairing = await settlePairing(tenant, person, { code, channel }, approve);
  return pairing ? verdict(`\`${pairing.person}\``) : t(tenant.locale, "approvals.unknown_code");
}
