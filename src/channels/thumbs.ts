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
