// What an agent remembers: notes of a conversation, house rules of an audience, and profiles of people.

import { definePlugin, idsOf } from "../../sdk/index.ts";
import { memoryCommands } from "./commands.ts";
import { embedNotes } from "./embedding.ts";
import { eraseMemory } from "./erase.ts";
import { logInstructions, memoryKey } from "./key.ts";
import { copyThreadMemory } from "./move.ts";
import { noteOperations } from "./operations.ts";
import { memoryPages } from "./pages.tsx";
import { memoryRoutes } from "./routes.ts";
import { tidyingJob } from "./tidy.ts";
import { memoryPrompt, memoryTools, reviewAfter } from "./turn.ts";
import { upkeepJobs } from "./upkeep.ts";
import { eraseLearned } from "./withdrawn.ts";

export {
  afterCursor,
  agentFor,
  cursorOf,
  noteShape,
  provenanceShape,
  showNote,
  showProvenance,
  versionNumber,
} from "./api-fields.ts";
export { beforeNotesErased, versionsErased, type WholeErasure } from "./erase.ts";
export { findNotes, markRecalled, type NoteSummary, SUMMARY } from "./find.ts";
export { memoryKey } from "./key.ts";
export { notesElement } from "./render.ts";
export { type ModelFor, reviewTools } from "./review.ts";
export { reviewUpTo, skipReviews } from "./review-queue.ts";
export {
  expectTeacher,
  type MemoryScope,
  type Provenance,
  provenanceOf,
  scopeOf,
  sourceOfNote,
} from "./scope.ts";
export { expectHarmless, threatIn, withheld } from "./screen.ts";
export { getNoteInSight, hiddenNotes, notesInSight } from "./sight.ts";
export { type Note, noteHistory, selectNotes } from "./store.ts";
export { DECAY_RATE, memories, memoryId, provenance } from "./tables.ts";
export { archiveFaded } from "./upkeep.ts";

export default definePlugin({
  name: "memory",
  migrations: [],
  toolNames: { memory: [], save_memory: [] },
  agentKeys: [memoryKey],
  setup: logInstructions,
  tools: memoryTools,
  prompt: memoryPrompt,
  commands: memoryCommands,
  jobs: [...upkeepJobs, tidyingJob, embedNotes],
  operations: noteOperations,
  routes: memoryRoutes,
  pages: memoryPages,
  hooks: {
    onErase: async (tx, erasure) =>
      erasure.kind === "sources"
        ? void (await eraseLearned(tx, idsOf("turn", erasure.sources)))
        : eraseMemory(tx, erasure),
    onThreadMoved: async (tx, from, to, { unseen }) => unseen || copyThreadMemory(tx, from, to),
    onTurnEnd: reviewAfter,
  },
});
