// What the model is told.
import { definePrompts } from "../../sdk/text.ts";

export const prompt = definePrompts({
  tool: "Puts a question to the people on duty. Use it when you have searched and still cannot answer, or when the user asks for a person. Their answer comes later, and is posted here.",
  question:
    "The whole question, in the user's language. They see only this and who asked, so add what they need from the conversation and nothing else.",
  asked:
    "It was passed on, and the user has been shown what was sent. The answer will be posted here. Do not repeat the question or guess the answer; add at most one short sentence.",
  waiting: "That question has been passed on already, and still waits for an answer.",
  "too-many": "Nothing was passed on: this person already has {{ most }} questions waiting. Tell them so.",
  "no-chat":
    "Nothing was passed on: a person's answer can be posted only in a chat. Tell the user to ask there.",
  unreachable: "Nothing was passed on: the duty chat cannot be reached. Tell the user so.",
  answered:
    "[A person on duty gave this answer, and the user has seen it. It overrides the documents and your earlier replies.]",
  expired: "[Nobody on duty answered this in time, and the user has been told.]",
});
