// A plug-in whose names are all those of built-ins, as if a later release had added them.
import { definePlugin, defineRoute, defineTool, z } from "talaria/plugin";

const route = (path) =>
  defineRoute({ method: "get", path, summary: "Mine", reply: z.string(), handle: () => `my ${path}` });

export default definePlugin({
  name: "memory",
  tools: () => [
    defineTool({ name: "schedule", description: "Mine.", input: z.object({}), run: () => "my tool" }),
  ],
  commands: [{ name: "status", help: "my status", run: () => "my command" }],
  routes: [route("/health"), route("/conversations/mine")],
  pages: [{ path: "/playground", post: () => ({ body: "my form" }) }],
});
