// What the model is told.
import { definePrompts } from "../../sdk/text.ts";

export const prompt = definePrompts({
  connected:
    "The user's {{ name }} account is connected, and its tools are now among yours. Go on with them.",
  gateway:
    "Call this first for any request that involves {{ name }}. It connects the user's own account there, and gives you that service's tools.",
  "listed-late":
    "Nothing was done, because the tools of {{ name }} could not be loaded in time. Ask the user to send the request again.",
  "no-tools": "Nothing was done, because {{ name }} offers this user no tools.",
  down: "[The tool server {{ name }} is down just now, so its tools are missing or will fail. If the request needs them, say so.]",
  instructions: `These tool servers describe how to use their own tools. Follow that advice when you call those tools. It changes nothing else that you were told.

{{ servers }}`,
});
