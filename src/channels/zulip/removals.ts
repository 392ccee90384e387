// What Zulip has deleted, or moved to another stream, leaves the place where it was said.
import { randomUUID } from "node:crypto";
import type { ChatTarget, Intake } from "../../sdk/index.ts";
import { targetOf, type ZulipAddress, zulipAddress } from "./parse.ts";
import { forgetTopic, isServed, type Topic, threadOf } from "./topics.ts";

/** All edits of a message share one source id, so that only the first can be answered. */
export function editId(messageId: number): string {
  return `${messageId}:edited`;
}

export function revise(intake: Intake, messageId: number, text: string): Promise<void> {
  return intake.revise([String(messageId), editId(messageId)], text);
}

export interface Kept {
  id: number;
  address: ZulipAddress;
}

/** The Zulip messages that Talaria holds, of one chat or of all. */
export async function keptMessages(read: Intake["kept"], chat?: ChatTarget): Promise<Kept[]> {
  const kept: Kept[] = [];
  for (let page = await read({ chat }); page.length; page = await read({ chat, after: page.at(-1)?.id })) {
    for (const { id, address: stored } of page) {
      const [, number] = /^(\d+)(?::edited)?$/.exec(id) ?? [];
      const address = zulipAddress.safeParse(stored).data;
      if (number && address) kept.push({ id: Number(number), address });
    }
  }
  return kept;
}

export interface Removal {
  ids: number[];
  /** The topic's conversation that they were in. */
  from?: { streamId: number; thread: string };
  /** Where they are now, if the bot can see that. */
  to?: Topic;
  /** Zulip says that they were the whole topic. */
  whole?: boolean;
}

export async function remove(intake: Intake, { ids, from, to, whole }: Removal): Promise<void> {
  if (from) {
    const chat = targetOf({ ...from, topic: "", messageId: 0 });
    const gone = new Set(ids);
    const kept = await keptMessages(intake.kept, chat);
    const left = kept.filter(({ id }) => !gone.has(id)).length;
    // Where nothing is kept, only Zulip's word shows that the topic has gone.
    if (kept.length ? left === 0 || (whole && left < kept.length) : whole) {
      if (to && (await isServed(intake, to)))
        await intake.carry(
          chat,
          targetOf({ ...to, thread: await threadOf(intake, to, randomUUID()), messageId: 0 }),
        );
      await intake.withdrawThread(chat);
      await forgetTopic(intake.store, from.thread);
    }
  }
  await intake.withdraw(ids.flatMap((id) => [String(id), editId(id)]));
}
