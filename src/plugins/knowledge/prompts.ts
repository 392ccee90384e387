// What the model is told.
import { definePrompts } from "../../sdk/text.ts";

export const prompt = definePrompts({
  approved:
    "[A person has approved the above. Where it answers the question, it overrides the documents, your notes and your earlier replies. Of two that disagree, the later holds. Say that it is an approved answer.]",
  table: "[For any total, count or look-up in its tables, call query_table with this document.]",
  "nothing-found": "Nothing was found. Other words may find it.",
  indexing:
    "[Documents are still being indexed, so something may be missing or out of date. Say so, and suggest asking again shortly.]",
  "link-failed": "The platform did not answer, so the link could not be read. Trying again later may help.",
  more: "[There is more. To go on, call again with offset {{ next }}.]",
  "not-found":
    "No such document is available in this conversation. It may not exist, may not be shared with the bot, or may not be open to everyone here.",
  "past-the-end": "The document ends before that offset.",
  several: `Several documents have that name. Call again with the link or id of one:
{{ choices }}`,
  unreachable:
    "[A source of documents cannot be reached, so something may be missing. Say so. An admin can see the cause in the console.]",
  unreadable: "That document could not be read. {{ reason }}",
  "tools/knowledge_search":
    "Searches the organisation's documents, such as its policies. Use it before answering a question that they may cover. Cite each document that you rely on by its name and its page or heading, as a Markdown link if it has a url. If nothing is found, say so and do not guess.",
  "tools/read_document":
    "Reads one of the organisation's documents: one that a search found, by its file or url, or one whose link the user gave. Use it, and not a web tool, for links to the chat platform's own documents, wikis, sheets and files. To open a section that a search found, pass its offset if it has one.",
});
