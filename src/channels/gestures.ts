// What people do without typing, as the commands that it stands for.

import type { ChatTarget, Incoming, Intake } from "../sdk/channel.ts";
import type { JsonObject } from "../text/json.ts";

/** A thumb on one of the bot's answers is `/good` or `/bad` for that turn. Taking it off and on again counts once. */
export async function thumb(
  intake: Intake,
  receipt: string,
  sender: Incoming["sender"],
  up: boolean,
  spotOf: (address: JsonObject) => ChatTarget,
): Promise<void> {
  const sent = sender.human ? await intake.store.sent(receipt) : undefined;
  if (!sent?.turnId) return;
  const name = up ? "good" : "bad";
  await intake.accept({
    ...spotOf(sent.address),
    sourceId: `${name}:${sent.turnId}:${sender.id}`,
    sender,
    text: `/${name}`,
    addressed: true,
    gesture: "reaction",
    extra: { turnId: sent.turnId },
  });
}

/** Adding the bot to a group is `/hello` from whoever did it, so it stays silent where they may not use it. */
export async function greet(
  intake: Intake,
  chat: ChatTarget,
  sender: Incoming["sender"],
  sourceId?: string,
): Promise<void> {
  await intake.accept({
    ...chat,
    sourceId,
    sender: { ...sender, human: true },
    text: "/hello",
    addressed: true,
    gesture: "click",
  });
}
