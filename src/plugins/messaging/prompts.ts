// What the model is told.
import { definePrompts } from "../../sdk/text.ts";

export const prompt = definePrompts({
  changed:
    "That name no longer means the chat or person that was confirmed, so nothing was done. Use its id.",
  deactivated: "That person has been deactivated, so nothing was done.",
  "no-asker": "Only a person in a chat can have something posted elsewhere, so nothing was done.",
  "not-found":
    "`to` names no person whom the bot knows, and no chat that both the asker and the bot are known to be in, so nothing was done. Ask for the exact name, or for the id, which /status shows in that chat.",
  sent: "The message is on its way to {{ to }}, marked as being on the asker's behalf.",
  several:
    "`to` fits several, so nothing was done. Ask which is meant, and give its full name or its id. {{ choices }}",
  "tools/send_message":
    "Posts a message in another chat that the asker is in, or to a person, on the asker's behalf. They confirm it first. To answer here, just reply.",
});
