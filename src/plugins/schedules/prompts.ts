// What the model is told.
import { definePrompts } from "../../sdk/text.ts";

export const prompt = definePrompts({
  apart: `The prompt of a reminder that is due:
{{ prompt }}`,
  "given-apart": "(Its prompt is given apart from this message.)",
  "last-run": "It last ran at {{ at }}.",
  reminder: `A reminder scheduled in this conversation is due. {{ history }} Act on it now:
{{ prompt }}`,
  "reminder-elsewhere": `Someone in this chat scheduled this elsewhere, to be posted here. {{ history }} Act on it now:
{{ prompt }}`,
  set: "It was set at {{ at }}.",
  "tools/schedule":
    "Creates, lists or cancels reminders here. When one is due you get its `prompt` and answer. To create, give one of `in_seconds`, `at` and `cron`.",
  withheld:
    "(Withheld: it may quote a document that some here may no longer read. Go by its person's last messages before it was set, which follow. If they are not enough, do not stay silent: ask for it to be set again.) {{ asked }}",
});
