// Memory in a turn: the snapshot in the prefix, profiles and recalled notes in the user turn, and the tools.

import {
  type Addition,
  type Ending,
  type InTransaction,
  incomingText,
  isPrivate,
  type Prompt,
  perStep,
  splitPerson,
  type Tool,
  type Turn,
} from "../../sdk/index.ts";
import { meaningOfTurn } from "./embedding.ts";
import {
  bestMatches,
  type FoundNote,
  type Match,
  markRecalled,
  matchesQuery,
  type NoteSummary,
  type RankedNote,
  strongestQuery,
} from "./find.ts";
import { memoryKey } from "./key.ts";
import { prompt } from "./prompts.ts";
import { fitting, isShown, isTextShown, notesElement, profileShown, shownText, snapshot } from "./render.ts";
import { requestReview, unreviewedTurns } from "./review-queue.ts";
import { scopeOf, sourceOfNote, threadOwner } from "./scope.ts";
import { memoryTool, saveMemoryTool, type Writer } from "./tool.ts";

const RECALLED = 3;

interface TurnState {
  /** The turn built its own prefix, with this snapshot. */
  snapshot?: string;
  /** The turn is known to end without a review, and so needs no transaction for one. */
  unreviewed?: boolean;
}

const newState = (): TurnState => ({});

/** Reads all that a turn needs of memory, in one statement. */
const found = perStep(async (turn) => {
  const scope = scopeOf(turn);
  const { review_every } = memoryKey.of(turn.agent);
  const [strongest, matches, [earlier]] = await Promise.all([
    turn.query<RankedNote>(strongestQuery(scope)),
    turn.query<Match>(matchesQuery(scope, incomingText(turn))),
    review_every ? turn.query<{ turns: number }>(unreviewedTurns(turn)) : [],
  ]);
  return { strongest, matches, reviewDue: !!earlier && earlier.turns + 1 >= review_every };
});

export function memoryTools(turn: Turn): Tool[] {
  const writer: Writer = { payer: turn, scope: () => scopeOf(turn), shown: () => shownTo(turn) };
  return [memoryTool(writer), saveMemoryTool(writer)];
}

export const memoryPrompt: Prompt = {
  recorded: ["note"],
  async system(turn, toolNames, cite) {
    const scope = scopeOf(turn);
    const { strongest } = await found(turn);
    const sections = snapshot(scope, strongest, {
      empty: toolNames.includes("memory"),
      profile: isPrivate(turn.conversation),
    });
    turn.once(newState).snapshot = sections.join("\n");
    const shown = `${sections.join("\n")}\n`;
    cite(...strongest.filter((note) => isTextShown(note, shown)).map(sourceOfNote));
    const [text, key] = [memoryKey.of(turn.agent).instructions, threadOwner(scope)];
    if (text) sections.push(prompt(key ? "thread-instruction" : "global-instruction", { key, text }));
    return sections;
  },
  async before(turn) {
    const { strongest, matches, reviewDue } = await found(turn);
    turn.once(newState).unreviewed = !reviewDue;
    if (strongest.length === 0 && matches.length === 0 && !turn.tenant.search.embeddings(turn.agent))
      return undefined;
    const [scope, shown] = [scopeOf(turn), shownTo(turn)];
    const meaning = await meaningOfTurn(
      turn,
      scope,
      strongest.filter((note) => isTextShown(note, shown)),
    );
    const recalled = await bestMatches(scope, incomingText(turn), matches, RECALLED, meaning);
    return notesFor(turn, strongest, recalled, shown);
  },
};

export function reviewAfter(turn: Turn, { status }: Ending): InTransaction | undefined {
  const due =
    status === "completed" && memoryKey.of(turn.agent).review_every && !turn.once(newState).unreviewed;
  return due ? (tx) => requestReview(tx, turn) : undefined;
}

function shownTo(turn: Turn): string {
  return shownText(turn.once(newState).snapshot ?? turn.lastSystemPrompt, turn.history);
}

/** Nothing that the model has already been shown is repeated. */
function notesFor(turn: Turn, strongest: RankedNote[], recalled: FoundNote[], shown: string): Addition {
  const scope = scopeOf(turn);
  const { person, name } = turn.actor;
  const block = (
    attributes: Record<string, string | undefined>,
    notes: NoteSummary[],
  ): Addition["content"] =>
    notes.length
      ? [{ type: "text", text: notesElement(scope, attributes, notes), sources: notes.map(sourceOfNote) }]
      : [];
  const { id } = splitPerson(person ?? "");
  const shared = !isPrivate(turn.conversation);
  const profile = shared && person ? fitting(scope, strongest, "user", person) : [];
  const more = recalled.filter(
    (note) =>
      note.target === "user" && note.owner === person && !profile.some((known) => known.id === note.id),
  );
  // The same words about someone else say nothing of this person.
  const known = shared ? profileShown(turn.history, id) : shown;
  return {
    content: [
      ...block(
        { kind: "profile", id, about: name },
        [...profile, ...more].filter((note) => !isShown(scope, note, known)),
      ),
      ...block(
        { kind: "recalled" },
        recalled.filter((note) => note.target !== "user" && !isShown(scope, note, shown)),
      ),
    ],
    commit: recalled.length ? (tx) => markRecalled(tx, turn.id, recalled) : undefined,
  };
}
