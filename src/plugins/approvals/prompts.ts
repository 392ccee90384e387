// What the model is told.
import { definePrompts } from "../../sdk/text.ts";

export const prompt = definePrompts({
  "already-waiting":
    "This call has not run. The same call is already waiting for an approval, so no second request was made. If it is approved it will be made for you. Tell the user that it is still waiting.",
  "denied-because": `This call was denied, so it did not run. The reason follows. Act on it if it says what to do instead, and otherwise tell the user.
{{ reason }}`,
  denied: "An admin denied this call, so it did not run. Tell the user, and do not try another way.",
  expired:
    "No admin answered before the deadline, so this call was denied and did not run. Tell the user, and do not try another way.",
  "nobody-to-ask":
    "This tool needs an admin's approval, and there is nobody to ask in this conversation. The call was denied and did not run. Tell the user, and do not try another way.",
  "nobody-to-confirm":
    "This call did not run. The person who asks for it must confirm it in a chat, and there is no such person here. Tell the user, and do not try another way.",
  unconfirmed:
    "The user did not confirm this call in time, so it did not run. Tell them, and do not try another way.",
  waiting:
    "This call has not run. It needs an approval, which has been asked for. If it is approved it will be made again for you, so do not repeat it unless the user wants other arguments.",
  withdrawn: "The user withdrew this call, so it did not run. Do not try another way.",
});
