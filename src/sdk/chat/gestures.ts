// What people do without typing, as the commands that it stands for.

import type { JsonObject } from "../../text/json.ts";
import type { ChatTarget, Incoming, Intake } from "../receiving.ts";

interface Thumb {
  /** The platform's id of the message that it is on. */
  receipt: string;
  sender: Incoming["sender"];
  up: boolean;
  /** It was taken off. */
  removed: boolean;
  /** The same in each delivery of the event, if the platform may deliver it twice. */
  eventId?: string;
}

/** A thumb on one of the bot's answers is `/good` or `/bad` for that turn. */
export async function thumb(
  intake: Intake,
  { receipt, sender, up, removed, eventId }: Thumb,
  targetOf: (address: JsonObject) => ChatTarget,
): Promise<void> {
  const sent = sender.human ? await intake.store.sent(receipt) : undefined;
  if (!sent?.turnId) return;
  await intake.accept({
    ...targetOf(sent.address),
    sourceId: eventId && `thumb:${eventId}`,
    sender,
    text: up ? "/good" : "/bad",
    addressed: true,
    gesture: "reaction",
    replyTo: receipt,
    extra: { turnId: sent.turnId, removed },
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
