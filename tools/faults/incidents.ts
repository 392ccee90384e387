// The on-call chats of a fault run: corrections in mid-turn, and approvals that wait while a colleague is answered.
import { setTimeout as sleep } from "node:timers/promises";
import type { Move, Seen } from "../../test/stand-ins/script.ts";
import type { Stage } from "../../test/support/stage.ts";
import { gate, until } from "../../test/support/wait.ts";
import { MARKER, type Records } from "./checker.ts";
import { type Announce, feishuWriter, repliesOn, zulipWriter } from "./traffic.ts";

const PATIENCE_MS = 120_000;
const [ASKER, COLLEAGUE, ADMIN] = [1, 2, 9];
export const ADMINS = { lark: [`ou_${ADMIN}`], chat: [String(ADMIN)] };

/** The bot's own notices about an approval or an outage, which answer no message. A team's name may come first. */
export const isNotice = (text: string) =>
  /^(\*\*Approval needed|Approve: |Approved |Nothing is waiting|The model is down|⬇️|⏳)/.test(
    text.replace(/^\**\[\w+\]\**\s+/, ""),
  );

export function incidentsFor(stage: Stage, tenants: Record<string, any>) {
  const replies = repliesOn(stage);
  const accepted: Records["accepted"] = [];
  const orders: NonNullable<Records["orders"]> = [];
  const corrected = new Map<
    string,
    { asked: ReturnType<typeof gate>; acknowledged: ReturnType<typeof gate> }
  >();

  const rooms = Object.entries(tenants).flatMap(([tenant, { channels }], index) => {
    const [chat, stream] = [`oc_${tenant}_ops`, 1000 + index];
    const [toFeishu, toZulip] = [
      feishuWriter(stage, tenant, channels.lark),
      zulipWriter(stage, tenant, channels.chat),
    ];
    return [
      {
        ...{
          name: `${tenant}.fops`,
          place: `feishu ${channels.lark.app_id} ${chat} undefined`,
          asker: `lark:ou_${ASKER}`,
          acks: true,
        },
        write: (user: number, text: string) =>
          toFeishu({ text, chat, group: true, mention: true, user: `ou_${user}` }),
      },
      {
        ...{
          name: `${tenant}.zops`,
          place: `zulip ${channels.chat.email} ${stream} ops`,
          asker: `chat:${ASKER}`,
          acks: !!channels.chat.token,
        },
        write: (user: number, text: string) => toZulip({ text, stream, topic: "ops", mention: true, user }),
      },
    ];
  });

  /** The model's next call, if this is an incident's turn and it has one to make. */
  async function move({ said, results }: Seen): Promise<Move | undefined> {
    const last = said.at(-1) ?? "";
    const [target] = last.match(MARKER) ?? [];
    const name = /\] (restart|delete_pod)$/.exec(last)?.[1];
    if (!name || results.length) return undefined;
    // The reply comes only after the correction is stored, so no timing can excuse the call.
    corrected.get(target!)?.asked.open();
    await corrected.get(target!)?.acknowledged.opened;
    return { calls: [{ name: `mcp__k8s__${name}`, input: { target } }] };
  }

  async function play(
    going: () => boolean,
    deliver: (announce: Announce) => Promise<unknown>,
    pauseMs: number,
  ) {
    const inRoom = async ({ name, place, asker, acks, write }: (typeof rooms)[number]) => {
      let count = 0;
      const next = () => `[${name}.${count++}]`;
      const say = async (user: number, text: string) => {
        const announce = write(user, text);
        if (announce) await deliver(announce);
      };
      const posted = (marker: string, notice: boolean) =>
        until(
          async () =>
            replies.in(place).find((text) => text.includes(marker) && isNotice(text) === notice) ||
            sleep(200, false),
          PATIENCE_MS,
        );

      const correction = async () => {
        const [wrong, right] = [next(), next()];
        const steps = { asked: gate(), acknowledged: gate() };
        corrected.set(wrong, steps);
        orders.push(
          { marker: wrong, person: asker },
          { marker: right, person: asker, allowedAt: Date.now() },
        );
        accepted.push({ place, marker: wrong }, { place, marker: right });
        await say(ASKER, `${wrong} restart`);
        await Promise.race([steps.asked.opened, sleep(20_000, undefined, { ref: false })]);
        await say(ASKER, `${right} restart`);
        steps.acknowledged.open();
        await posted(right, false);
      };
      const approval = async () => {
        const [marker, question] = [next(), next()];
        const order = { marker, person: asker, allowedAt: Number.POSITIVE_INFINITY };
        orders.push(order);
        accepted.push({ place, marker: question }, { place, marker });
        await say(ASKER, `${marker} delete_pod`);
        const [command] = /\/approve \w+/.exec(await posted(marker, true))!;
        await say(COLLEAGUE, question);
        await posted(question, false);
        order.allowedAt = Date.now();
        await Promise.all([say(ADMIN, command), say(ADMIN, command)]);
        await posted(marker, false);
        await say(ADMIN, `${command} again`);
      };
      do {
        // Without an acknowledgement, nothing shows when a correction was stored.
        if (acks) await correction();
        await approval();
        await sleep(pauseMs);
      } while (going());
    };
    // A room that is stuck shows as unanswered.
    await Promise.allSettled(rooms.map(inRoom));
  }

  return { accepted, orders, move, play };
}
