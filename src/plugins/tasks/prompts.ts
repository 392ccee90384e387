// What the model is told.
import { definePrompts } from "../../sdk/text.ts";

export const prompt = definePrompts({
  "in-task":
    "You are doing a background task while the chat goes on without you. Nobody can answer a question, so choose sensibly and say what you assumed. Your last message is posted in the chat: make it the whole result, and say plainly what you could not do.",
  "already-running":
    "Task {{ id }} of that title is already under way for this person, so nothing was started.",
  "person-full":
    "One person may have {{ limit }} unfinished tasks, so nothing was started. They can wait for one, or end one with /tasks and /stop.",
  started:
    "Task {{ id }} has started. Its answer will be posted here, so do not do the work yourself or wait for it. Say that it has started, and that `/stop {{ id }}` ends it.",
  "tenant-full": "Too many tasks are running just now, so nothing was started. Do the work here, or later.",
  "tools/start_task":
    "Starts work of many steps in the background, so that the chat can go on. It has your tools, notes and files, but not this conversation's history. Its answer is posted here. Do quick things yourself.",
});
