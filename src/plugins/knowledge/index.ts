// An agent's documents, from folders, uploads and other sources. Each is shown only to those who may read it.

import { corrections, definePlugin, openSources } from "../../sdk/index.ts";
import { correctionForm } from "./answers/form.tsx";
import { answerPages } from "./answers/pages.tsx";
import { answerRoutes } from "./answers/routes.ts";
import { embedAnswers, eraseFromAnswers } from "./answers/store.ts";
import { knowledgeAttention } from "./attention.ts";
import { checkKnowledge } from "./check.ts";
import { folderSource } from "./folder-source.ts";
import { gapPages } from "./gaps-card.tsx";
import { embedSections, indexing } from "./jobs.ts";
import { knowledgeKey } from "./key.ts";
import { knowledgePages } from "./pages.tsx";
import { readersPage } from "./readers-page.tsx";
import { knowledgeRoutes } from "./routes.ts";
import { noteTurn } from "./slices.ts";
import { eraseReader } from "./store.ts";
import { knowledgeTools } from "./tools.ts";
import { withhold } from "./withhold.ts";

export { MAX_ANSWER_CHARS, MAX_QUESTION_CHARS, saveAnswer } from "./answers/store.ts";
export { closeGap, gapKey, unanswered } from "./gaps.ts";
export { chatIdOf } from "./readers.ts";
export { documentContent } from "./tools.ts";

const { setup, job, hasUploads } = indexing();

export default definePlugin({
  name: "knowledge",
  migrations: [],
  agentKeys: [knowledgeKey],
  sources: [folderSource],
  toolNames: { knowledge_search: [], read_document: [] },
  setup,
  extensions: [
    ...["document", "answer", "link", "knowledge"].map(openSources.add),
    corrections.add(correctionForm),
  ],
  tools: (turn) => knowledgeTools(turn, hasUploads),
  prompt: { recorded: ["document", "answer"] },
  hooks: {
    onTurnStart: noteTurn,
    withhold,
    async onErase(tx, erasure) {
      const results = [await eraseReader(tx, erasure), await eraseFromAnswers(tx, erasure)];
      return { found: results.some((result) => result?.found) };
    },
  },
  jobs: [job, embedSections, embedAnswers],
  routes: [...knowledgeRoutes, ...answerRoutes],
  pages: [...answerPages, ...knowledgePages, readersPage, ...gapPages],
  attention: knowledgeAttention,
  check: checkKnowledge,
});
