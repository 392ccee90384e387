// Holds a listed tool's call until an admin has answered.

import { createHash } from "node:crypto";
import { and, eq, sql } from "drizzle-orm";
import type {} from "../../agent/tool.ts";
import { secondsFromNow } from "../../db/database.ts";
import { newCode, Paused, queueText, recordAudit, replyTarget } from "../../kernel/index.ts";
import type { Tenant, ToolCall } from "../../sdk/plugin.ts";
import type { JsonObject } from "../../text/json.ts";
import { t } from "../../text/locale.ts";
import { prompt } from "../../text/prompts.ts";
import { localTime } from "../../text/time.ts";
import { approvals } from "./tables.ts";

/** Returns the reason why the call may not run, or parks the turn while nobody has answered. */
export async function permit(call: ToolCall): Promise<string | undefined> {
  const { turn } = call;
  const { tools, timeout_seconds } = turn.agent.approval;
  if (![call.name, ...call.aliases].some((name) => tools.includes(name))) return;
  const config = turn.tenant.channels.get(turn.conversation.channel);
  if (!config?.admins.length) return prompt("approvals/nobody-to-ask");

  // Some providers reuse call ids, so the id alone would let one answer cover another call.
  const iteration = turn.steps.findLast((step) => step.kind === "reply")?.iteration;
  const callKey = createHash("sha256")
    .update(JSON.stringify([iteration, call.id, call.name, call.input]))
    .digest("hex");
  const stored = and(eq(approvals.turnId, turn.id), eq(approvals.callKey, callKey));
  const [known] = await turn.tenant.db
    .select({
      id: approvals.id,
      status: approvals.status,
      left: sql<number>`extract(epoch from ${approvals.expiresAt} - now())::float8`,
    })
    .from(approvals)
    .where(stored);
  if (!known) throw new Paused(timeout_seconds, (tx) => ask(tx, call, callKey));
  if (known.status === "approved") return;
  if (known.status !== "pending") return prompt(`approvals/${known.status}`);

  const unanswered = and(stored, eq(approvals.status, "pending"));
  if (known.left > 0) {
    throw new Paused(known.left, async (tx) => {
      // An answer that came while this worker held the lease woke nobody.
      if ((await tx.db.$count(approvals, unanswered)) === 0)
        throw new Error("The call was answered meanwhile.");
    });
  }
  await turn.commit(async (tx) => {
    const expired = await tx.db
      .update(approvals)
      .set({ status: "expired" })
      .where(unanswered)
      .returning({ id: approvals.id });
    if (expired.length) await recordAudit(tx, "talaria", "approval.expire", known.id);
  });
  return permit(call);
}

async function ask(tx: Tenant, { turn, name, input }: ToolCall, callKey: string): Promise<void> {
  const { tenant, conversation } = turn;
  const seconds = turn.agent.approval.timeout_seconds;
  const code = newCode();
  await tx.db.insert(approvals).values({
    tenant: tenant.name,
    conversationId: conversation.id,
    turnId: turn.id,
    callKey,
    code,
    tool: name,
    input,
    person: turn.actor.person,
    expiresAt: secondsFromNow(seconds),
  });
  const shown = `\`\`\`json\n${exactly(input)}\n\`\`\``;
  const deadline = `${localTime(new Date(tenant.now().getTime() + seconds * 1000), tenant.timezone)} ${tenant.timezone}`;
  const text = t(
    tenant.locale,
    conversation.kind === "group" ? "approvals.request_in_group" : "approvals.request",
    { name, shown, code, deadline },
  );
  await queueText(tx, replyTarget(turn), text, [
    { label: t(tenant.locale, "approvals.approve"), command: `/approve ${code}` },
    { label: t(tenant.locale, "approvals.deny"), command: `/deny ${code}` },
  ]);
}

/** JSON that parses to the same value, with an escape for whatever a chat would hide, reorder or rewrite. */
function exactly(input: JsonObject): string {
  return JSON.stringify(input, null, 2).replace(
    /[\p{Cf}\p{Zl}\p{Zp}\x7f-\x9f]|<(?=\s*(?:\/\s*)?at\b)|@(?=\*)|`(?=``)/giu,
    (found) =>
      found
        .split("")
        .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
        .join(""),
  );
}
