import { expect, it } from "vitest";
import { gaveUp } from "../../../src/plugins/skills/gave-up.ts";

it.each([
  "Sorry, I could not do that",
  "I’m sorry, but I can’t complete this.",
  "Unfortunately I was unable to reach the server.",
  "I couldn't find the file.",
  "抱歉，我无法完成这个任务。",
  "对不起，没能生成报告。",
])("takes %s for giving up", (reply) => expect(gaveUp(reply)).toBe(true));

it.each([
  "Sorry for the wait. The report is attached.",
  "I couldn't find any open incidents.",
  "I could not reach the wiki, so I used the handbook: 15 days.",
  "The customer wrote: I cannot log in.",
  "抱歉，我无法访问网页，不过文档里写的是 15 天。",
  `I could not check one row. ${"The others are fine. ".repeat(20)}`,
])("does not take %s for it", (reply) => expect(gaveUp(reply)).toBe(false));
