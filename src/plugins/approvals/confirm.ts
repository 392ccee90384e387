// Has a call that acts in the asker's name wait until they have confirmed it. Nobody else can do that for them.

import { type Confirmation, isChat, type PendingCall } from "../../sdk/index.ts";
import { fenced, isBlank, localTime } from "../../sdk/text.ts";
import { isAlreadyWaiting, refusal } from "./earlier.ts";
import { prompt } from "./prompts.ts";
import { visible } from "./request.ts";
import { approval, CONFIRMATION } from "./rules.ts";
import { type TextKey, t } from "./words.ts";

const INLINE_CHARS = 120;

/** Returns the reason why the call may not run, or has it wait if the asker has not answered. With a `notice`, any call is shown. */
export async function confirm(call: PendingCall, notice?: TextKey): Promise<string | undefined> {
  const { turn, tool, input } = call;
  const known = call.resumed ? await call.waited(CONFIRMATION) : undefined;
  if (known && known.status !== "pending")
    return known.status === "approved"
      ? undefined
      : refusal(call, known.status === "expired" ? "unconfirmed" : "withdrawn", known);
  const shown = (await tool.confirm?.(input, turn.signal)) ?? (notice && asItIs(call));
  if (!shown) return;
  if (!turn.actor.person || !isChat(turn.conversation)) return prompt("nobody-to-confirm");
  if (await isAlreadyWaiting(call, CONFIRMATION)) return prompt("already-waiting");

  const { locale, timezone, now } = turn.tenant;
  const seconds = approval.of(turn.agent).timeout_seconds;
  const deadline = `${localTime(new Date(now().getTime() + seconds * 1000), timezone)} ${timezone}`;
  const how = turn.conversation.kind === "group" ? "confirm.how_in_group" : "confirm.how";
  return call.wait({
    kind: CONFIRMATION,
    seconds,
    announce: (_, { code, post }) =>
      post(
        turn.place,
        [
          t(locale, "confirm.request", { action: shown.action }),
          ...rowsOf(shown),
          ...(notice ? [t(locale, notice)] : []),
          t(locale, how, { code, deadline }),
        ].join("\n\n"),
        [
          { label: t(locale, "confirm.yes"), command: `/approve ${code}` },
          { label: t(locale, "confirm.no"), command: `/deny ${code}` },
        ],
      ),
  });
}

function asItIs({ turn, name, input }: PendingCall): Confirmation {
  return {
    action: t(turn.tenant.locale, "confirm.run", { name }),
    details: [[t(turn.tenant.locale, "confirm.arguments"), JSON.stringify(input)]],
  };
}

/** Each value is set as code, so that none can pass for another row. */
function rowsOf({ details = [] }: Confirmation): string[] {
  return details.flatMap(([label, value = ""]) => {
    if (isBlank(value)) return [];
    const [name, text] = [label.replace(/[^\p{L}\p{N} ._-]/gu, " ").trim(), visible(value)];
    return text.length > INLINE_CHARS || /[`\p{Cc}]/u.test(text)
      ? `${name}:\n\n${fenced(text)}`
      : `${name}: \`${text}\``;
  });
}
