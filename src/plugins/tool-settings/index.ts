// The console's Tools page, where a tenant's admin adds MCP servers and OpenAPI files on the operator's `tool_hosts`.

import { definePlugin } from "../../sdk/index.ts";
import { choose } from "./choices.tsx";
import { add, edit, remove } from "./form.tsx";
import { addPage, listPage, servicePage } from "./pages.tsx";
import { t } from "./words.ts";

const ICON = "M9 3v5M15 3v5M6 8h12v4a6 6 0 0 1-12 0zM12 18v3";
const SERVICE = "/tools/:agent/:kind/:name";

export default definePlugin({
  name: "tool-settings",
  pages: [
    { path: "/tools", nav: { name: t.inEveryLocale("tools"), icon: ICON }, role: "editor", get: listPage },
    { path: "/tools/:agent/:kind", get: addPage, post: add },
    { path: SERVICE, get: servicePage, post: edit },
    { path: `${SERVICE}/choose`, post: choose },
    { path: `${SERVICE}/remove`, post: remove },
  ],
});
