// A plug-in that uses every member of the API, and misbehaves when a message tells it to.
import { definePlugin, defineRoute, defineTool, html, z } from "talaria/plugin";

const said = ({ messages }) => messages.map(({ text }) => text).join();
/** `throw in X` throws there, and `hang in X` never returns. */
function misbehave(text, member) {
  if (text.includes(`throw in ${member}`)) throw new Error("on purpose");
  return text.includes(`hang in ${member}`) ? new Promise(() => {}) : undefined;
}

async function add(tx, { actor }, points) {
  const total = ((await tx.storage.get(`points/${actor.person}`)) ?? 0) + points;
  await tx.storage.set(`points/${actor.person}`, total, { sources: [`person:${actor.person}`] });
  return `${total} ${tx.settings.unit}`;
}

export default definePlugin({
  name: "karma",
  settings: z.object({ unit: z.string().default("points") }),
  setup({ settings }) {
    misbehave(settings.unit, "setup");
  },
  tools: (turn) =>
    misbehave(said(turn), "tools") ?? [
      defineTool({
        name: "thank",
        description: "Gives the speaker karma.",
        input: z.object({ points: z.number() }),
        repeatable: true,
        run: async ({ points }) => misbehave(said(turn), "run") ?? ((tx) => add(tx, turn, points)),
      }),
    ],
  prompt: {
    system: ({ tenant }) => `Karma is counted in ${tenant.settings.unit}.`,
    after: (turn) => misbehave(said(turn), "after") ?? `(said by ${turn.actor.person})`,
  },
  async wrapModel(call, next) {
    await misbehave(JSON.stringify(call.request.messages.at(-1)), "wrapModel");
    return next(call);
  },
  async wrapTool(call, next) {
    if (call.name !== "thank") return next(call);
    await misbehave(said(call.turn), "wrapTool");
    const [{ text }] = await next({ ...call, input: { points: call.input.points * 2 } });
    await call.turn.tenant.storage.set("last", text);
    return `now ${text}`;
  },
  hooks: {
    onToolCall: ({ input }) => (input.points > 100 ? "That is too much." : undefined),
    onTurnEnd: (turn) =>
      said(turn) === "reject in onTurnEnd"
        ? Promise.reject(new Error("late"))
        : misbehave(said(turn), "onTurnEnd"),
  },
  commands: [
    {
      name: "karma",
      help: "add a point",
      run: (context) => misbehave(context.args, "command") ?? ((tx) => add(tx, context, 1)),
    },
    {
      name: "now",
      help: "at once",
      immediate: true,
      run: ({ args }) => misbehave(args, "command") ?? "Now.",
    },
    {
      name: "follow",
      help: "get the digest here",
      async run({ tenant, conversation }) {
        await tenant.storage.set(`followers/${conversation.id}`, conversation.id);
        return "Following.";
      },
    },
  ],
  jobs: [
    {
      name: "digest",
      everyMs: 86_400_000,
      exclusive: true,
      async run({ tenants }) {
        for (const tenant of tenants) {
          for (const { value } of await tenant.storage.list({ prefix: "followers/" })) {
            await tenant.send(value, "The digest.");
            await tenant.ask(value, "Comment on it.", { key: "digest" });
          }
        }
      },
    },
  ],
  routes: [
    defineRoute({
      method: "get",
      path: "/karma",
      summary: "List karma",
      reply: z.array(z.object({ key: z.string(), value: z.number() })),
      handle: ({ tenant }) => tenant.storage.list({ prefix: "points/" }),
    }),
  ],
  pages: [
    {
      path: "/karma",
      nav: { name: "Karma" },
      get: ({ tenant }) => ({ lead: "<i>plain</i>", body: html`<p>${tenant.settings.unit}</p>` }),
    },
  ],
  check: ({ settings }) => [{ level: "ok", text: `it counts ${settings.unit}` }],
});
