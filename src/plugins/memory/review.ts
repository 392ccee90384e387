// One background review: an agent with only the learning tools reads some turns, in their conversation's scope.

import { sql } from "drizzle-orm";
import {
  defineExtensionPoint,
  type Message,
  type Model,
  mayRunUnattended,
  runLoop,
  type Step,
  type Tenant,
  type Tool,
} from "../../sdk/index.ts";
import { type Db, readable, rows } from "../../sdk/tables.ts";
import { clean, cut, element } from "../../sdk/text.ts";
import { type RankedNote, strongestQuery } from "./find.ts";
import { memoryKey } from "./key.ts";
import { prompt } from "./prompts.ts";
import { shownText, snapshot } from "./render.ts";
import { ANSWERED, holdsReview } from "./review-queue.ts";
import { type MemoryScope, scopeOf, speakersOf } from "./scope.ts";
import type { Review } from "./tables.ts";
import { memoryTool, searchNotesTool, type Writer } from "./tool.ts";

const MAX_STEPS = 8;
const MAX_TURNS = 100;
const MESSAGE_CHARS = 4000;
const TRANSCRIPT_CHARS = 60_000;

/** Makes a model that is metered to the conversation under `purpose`. */
export type ModelFor = (purpose: string) => Model;

/**
 * Adds tools to each review. They must write through the function that they return, which a lost review never runs.
 * The transcript numbers the replies of `turnIds` from 1.
 */
export const reviewTools =
  defineExtensionPoint<(scope: MemoryScope, model: ModelFor, turnIds: string[]) => Promise<Tool[]>>(
    "memory.review-tools",
  );

interface ReviewedTurn {
  id: string;
  said: (Pick<Message, "person" | "speaker" | "text" | "relayed"> & { mayTeach: boolean; admin: boolean })[];
  reply: string | null;
}

/** Returns the turns, oldest first. Overheard messages and tool results are left out: nobody said them to the bot. */
async function loadExchanges(db: Db, { conversationId, doneSeq, dueSeq }: Review): Promise<ReviewedTurn[]> {
  const newest = await rows<ReviewedTurn>(
    db,
    sql`select t.id, said, reply from ${readable.turns} t, lateral (
        select json_agg(json_build_object('person', person, 'speaker', speaker, 'text', text, 'relayed', detail->>'relayed' is not null,
          'mayTeach', detail->>'mayTeach' is distinct from 'false', 'admin', detail->>'admin' is not distinct from 'true') order by seq) as said
        from ${readable.messages} said
        where conversation_id = t.conversation_id and seq >= from_seq
          and (seq <= to_seq and kind in ('chat', 'request') or detail->>'joined' = t.id::text)) m
      where conversation_id = ${conversationId} and to_seq > ${doneSeq} and to_seq <= ${dueSeq} and ${ANSWERED} and said is not null
      order by to_seq desc limit ${MAX_TURNS}`,
  );
  return newest.reverse();
}

/** Where only admins teach, their words are reviewed alone, or else one person's, for their profile. */
function teachable(exchanges: ReviewedTurn[]): ReviewedTurn[] {
  const taught = exchanges.filter(({ said }) => said.every(({ mayTeach }) => mayTeach));
  if (taught.length) return taught;
  return speakersOf(exchanges.flatMap(({ said }) => said)).alone ? exchanges : [];
}

function linesOf({ said, reply }: ReviewedTurn, index: number): string {
  const line = (attributes: Record<string, string | undefined>, text: string): string =>
    element("message", attributes, cut(text, MESSAGE_CHARS));
  return [
    ...said.map(({ speaker, person, text }) => line({ from: speaker ?? person ?? undefined }, text)),
    line({ role: "assistant", turn: String(index + 1) }, reply ?? ""),
  ].join("\n");
}

/** Returns the newest turns that fit a transcript. */
function newest(exchanges: ReviewedTurn[]): ReviewedTurn[] {
  let size = 0;
  const tooOld = exchanges.findLastIndex((turn, index) => {
    size += linesOf(turn, index).length;
    return size > TRANSCRIPT_CHARS;
  });
  return exchanges.slice(Math.min(tooOld + 1, exchanges.length - 1));
}

/** Only the tools' writes are stored. A review that is run again finds them among the notes. */
export async function runReview(tenant: Tenant, review: Review, signal: AbortSignal): Promise<void> {
  const conversation = await tenant.conversations.find(review.conversationId);
  const agent = conversation && tenant.agents.get(conversation.agent);
  if (!conversation || !agent || !memoryKey.of(agent).review_every) return;
  const exchanges = newest(teachable(await loadExchanges(tenant.db, review)));
  if (exchanges.length === 0) return;

  const messages = exchanges.flatMap(({ said }) => said);
  const actor = {
    mayTeach: messages.every(({ mayTeach }) => mayTeach),
    admin: messages.every(({ admin }) => admin),
  };
  const scope = scopeOf({ tenant, agent, conversation, actor, messages, id: review.turnId });
  const model: ModelFor = (purpose) =>
    tenant.model(purpose, agent.id, { conversation, person: scope.people.at(-1) });
  const notes = await rows<RankedNote>(tenant.db, strongestQuery(scope));
  const system = [prompt("review"), ...snapshot(scope, notes, { empty: true, profile: scope.alone })].join(
    "\n\n",
  );
  const text = element("transcript", {}, exchanges.map(linesOf).join("\n").slice(-TRANSCRIPT_CHARS));
  const steps: Step[] = [{ kind: "user", content: [{ type: "text", text: clean(text) }] }];
  const payer = { agent, conversation, actor: { person: scope.people.at(-1) } };
  const writer: Writer = { payer, scope: () => scope, shown: () => shownText(system, steps) };
  const turnIds = exchanges.map(({ id }) => id);
  const tools = [
    ...(mayRunUnattended(tenant, agent, "memory") ? [memoryTool(writer), searchNotesTool(writer)] : []),
    ...(await Promise.all(tenant.extensions(reviewTools).map((make) => make(scope, model, turnIds)))).flat(),
  ];
  if (tools.length === 0) return;

  await runLoop({
    ...{ tenant, system, steps, tools, signal },
    model: model("review"),
    maxReplies: MAX_STEPS,
    // An erasure, or another worker, may have taken the review away.
    mayWrite: ({ db }) => holdsReview(db, review),
  });
}
