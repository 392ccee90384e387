// Asking a human. A question goes to a duty chat, and the answer comes back in that person's own words.

import { and, desc, eq, gte, inArray, isNotNull, sql } from "drizzle-orm";
import {
  type Addition,
  definePlugin,
  openTurns,
  SetupError,
  type Tenant,
  type Turn,
} from "../../sdk/index.ts";
import { element } from "../../sdk/text.ts";
import { unanswered } from "../knowledge/index.ts";
import { askHumanTool, humanCommand } from "./ask.ts";
import { dutyCommands } from "./commands.ts";
import { handoffKey } from "./key.ts";
import { handoffPages } from "./pages.tsx";
import { sourceOfHandoff } from "./posts.ts";
import { prompt } from "./prompts.ts";
import { chaseDue, eraseHandoffs, PENDING, withdraw } from "./settle.ts";
import { type Handoff, handoffs } from "./tables.ts";
import { t } from "./words.ts";

export default definePlugin({
  name: "handoff",
  migrations: [],
  agentKeys: [handoffKey],
  toolNames: { ask_human: [] },
  setup: expectReachable,
  tools: (turn) => (handoffKey.of(turn.agent) ? [askHumanTool(turn)] : []),
  prompt: { before: (turn) => handoffKey.of(turn.agent) && outcomesFor(turn) },
  commands: [humanCommand, ...dutyCommands],
  jobs: [{ name: "deadlines", everyMs: 1000, run: chaseDue }],
  pages: handoffPages,
  async attention({ db, name }, locale) {
    const count = await db.$count(handoffs, and(eq(handoffs.tenant, name), PENDING));
    return count ? [{ kind: "wait", text: t(locale, "waiting", { count }), path: "/pending" }] : [];
  },
  extensions: [
    openTurns.add(
      (turnId) => sql`exists (select from talaria.handoffs handed where handed.turn_id = ${turnId})`,
    ),
    unanswered.add(({ db, name }, since, limit) =>
      db
        .select({ turnId: sql<string>`turn_id`, question: handoffs.question })
        .from(handoffs)
        .where(and(eq(handoffs.tenant, name), gte(handoffs.createdAt, since), isNotNull(handoffs.turnId)))
        .orderBy(desc(handoffs.createdAt))
        .limit(limit),
    ),
  ],
  hooks: {
    onErase: eraseHandoffs,
    onDeactivate: (tx, person, by) => withdraw(tx, eq(handoffs.person, person), by),
  },
});

/** A question that could reach nobody would wait in vain, so such settings are refused. */
function expectReachable(tenant: Tenant): void {
  // A local command opens none of the file's channels.
  if (tenant.server.local) return;
  for (const [name, agent] of tenant.agents) {
    const duty = handoffKey.of(agent);
    if (!duty) continue;
    const [path, problem] = tenant.conversations.check(duty)[0] ?? [];
    if (path) throw new SetupError(`${["agents", name, "handoff", ...path].join(".")}: ${problem}`);
    const { ids } = tenant.channels.get(duty.channel) ?? {};
    if (duty.chat && ids && !ids.chat.test(duty.chat))
      throw new SetupError(`agents.${name}.handoff.chat: ${duty.chat} is not a chat's id. ${ids.hint}`);
  }
}

type Outcome = Pick<Handoff, "id" | "question" | "answer" | "sources"> & { name: string | null };

/** The answer is posted with no turn, so the next one there is told of it. */
async function outcomesFor(turn: Turn): Promise<Addition | undefined> {
  const ended = await turn.query<Outcome>(
    sql`select id, question, answer, answered_name as name, to_json(sources || answer_sources) as sources from talaria.handoffs
      where conversation_id = ${turn.conversation.id} and status <> 'pending' and not told order by created_at`,
  );
  if (ended.length === 0) return undefined;
  return {
    content: ended.map(({ id, question, answer, name, sources }) => ({
      type: "text",
      text: `${element("human-answer", { question, from: name ?? undefined }, answer ?? "")}\n${prompt(answer ? "answered" : "expired")}`,
      sources: [sourceOfHandoff({ id }), ...sources],
    })),
    commit: (tx) =>
      tx.db
        .update(handoffs)
        .set({ told: true })
        .where(
          inArray(
            handoffs.id,
            ended.map(({ id }) => id),
          ),
        ),
  };
}
