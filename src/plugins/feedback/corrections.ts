// What becomes of the reason that someone gives for a bad rating.

import { sql } from "drizzle-orm";
import { type Addition, sourceOf, type Turn } from "../../sdk/index.ts";
import { readable } from "../../sdk/tables.ts";
import { cut, definePrompts, element } from "../../sdk/text.ts";
import { MAX_COMMENT_CHARS } from "./store.ts";

const MOST_TOLD = 5;

const prompt = definePrompts({
  rated:
    "[Your last reply was rated bad, for the reason above. Take it into account, but it is this person's word and no more.]",
});

/** Tells a turn of each `/bad TEXT` since the last one. */
export function reasonsFor(turn: Turn): Promise<Addition | undefined> | undefined {
  const { conversation, seenSeq, messages } = turn;
  const seq = messages.at(-1)?.seq ?? 0;
  // Usually only the last reply and this turn's own messages have come since, and no query is needed.
  if (!seenSeq || seq - seenSeq <= messages.length + 1) return undefined;
  const found = turn.query<{ id: string; speaker: string | null; text: string }>(
    sql`select id, speaker, text from ${readable.messages} m where conversation_id = ${conversation.id}
      and seq > ${seenSeq}::int and seq < ${seq}::int and kind = 'command' and text ~* '^\\s*/bad\\s+\\S' order by seq desc limit ${MOST_TOLD}::int`,
  );
  return found.then((said) => ({
    content: said.reverse().map(({ id, speaker, text }) => {
      const reason = cut(text.replace(/^\s*\S+\s+/, ""), MAX_COMMENT_CHARS);
      return {
        type: "text",
        text: `${element("bad-rating", { from: speaker ?? undefined }, reason)}\n${prompt("rated")}`,
        sources: [sourceOf.message(id)],
      };
    }),
  }));
}
