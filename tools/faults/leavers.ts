// People who are deactivated in a fault run, each with a reminder set and a call waiting for approval.
import { setTimeout as sleep } from "node:timers/promises";
import type { Move, Seen } from "../../test/stand-ins/script.ts";
import type { Stage } from "../../test/support/stage.ts";
import { until } from "../../test/support/wait.ts";
import { MARKER, type Records } from "./checker.ts";
import { ADMINS } from "./incidents.ts";
import { type Announce, feishuWriter, repliesOn } from "./traffic.ts";

const REMINDER_SECONDS = 10;

export function leaversFor(stage: Stage, [tenant, { channels }]: [string, any]) {
  const write = feishuWriter(stage, tenant, channels.lark);
  const replies = repliesOn(stage);
  const orders: NonNullable<Records["orders"]> = [];
  const barred: string[] = [];

  function move({ said, results }: Seen): Move | undefined {
    const [marker] = /^\S+(?= remind me$)/.exec(said.at(-1) ?? "") ?? [];
    if (!marker || results.length) return undefined;
    const prompt = marker.replace(MARKER, "[$1.$2.9]");
    return {
      calls: [{ name: "schedule", input: { action: "create", prompt, in_seconds: REMINDER_SECONDS } }],
    };
  }

  async function play(going: () => boolean, deliver: (announce: Announce) => Promise<unknown>) {
    do {
      const name = `left${orders.length}`;
      const [user, chat] = [`ou_${name}`, `oc_${name}`];
      const marker = (n: number) => `[${tenant}.${name}.${n}]`;
      const texts = () => replies.in(`feishu ${channels.lark.app_id} ${chat} undefined`).join("\n");
      const posted = (pattern: RegExp) =>
        until(async () => pattern.exec(texts()) ?? sleep(200, null), 120_000).catch(() => {
          throw new Error(`${chat} waited for ${pattern}, and has: ${texts()}`);
        });
      orders.push({ marker: marker(0), person: `lark:${user}`, allowedAt: Number.POSITIVE_INFINITY });
      await deliver(write({ user, chat, text: `${marker(0)} delete_pod` }));
      const [command] = await posted(/\/approve \w+/);
      const dueAt = Date.now() + REMINDER_SECONDS * 1000;
      await deliver(write({ user, chat, text: `${marker(1)} remind me` }));
      await posted(/^re .*\.1\]/m);
      await deliver(async (gateway) => {
        const response = await fetch(`${gateway}/api/v1/people/lark:${user}/deactivate`, {
          method: "POST",
          headers: { authorization: `Bearer ${tenant}-admin-key` },
          signal: AbortSignal.timeout(5000),
        });
        return response.ok;
      });
      // A fault may have held the deactivation up until the reminder was rightly sent.
      if (Date.now() < dueAt) barred.push(marker(9));
      barred.push(marker(2));
      await deliver(write({ user: ADMINS.lark[0], chat: `oc_${tenant}_admin`, text: command }));
      await deliver(write({ user, chat, text: marker(2) }));
      await sleep(Math.max(0, dueAt - Date.now()));
    } while (going());
  }

  return { orders, barred, move, play };
}
