// `info` and `query`, whatever carries them: HTTP, stdio or a function call.

import { randomUUID } from "node:crypto";
import { sql } from "drizzle-orm";
import { callsOf, type Step } from "../../agent/steps.ts";
import { rows } from "../../db/database.ts";
import type { AgentTarget } from "../../kernel/chat.ts";
import type { RuntimeRequest } from "../../kernel/conversations/request.ts";
import type { Question } from "../../kernel/ingress/ask.ts";
import { apiConversationKey } from "../../kernel/ingress/keys.ts";
import { type Ended, followTurn, type StreamEvent } from "../../kernel/ingress/stream.ts";
import { toolsFor } from "../../kernel/runner/toolset.ts";
import type { Conversation, Turn } from "../../kernel/types.ts";
import { asText } from "../../models/media.ts";
import { textOf } from "../../models/model.ts";
import { Refusal } from "../../text/refusal.ts";
import { readContent } from "./content.ts";
import type { InfoResponse, QueryRequest, QueryResponse } from "./schemas.ts";

export const DEFAULT_USER = "default-user";
export const DEFAULT_SESSION = "default-session";

export function questionOf(
  target: AgentTarget,
  request: QueryRequest,
  events: RuntimeRequest["events"],
): Question {
  const history = request.history?.map(({ role, content }) => ({
    role,
    content: Array.isArray(content) ? content.map(({ text }) => text).join("\n") : (content ?? ""),
  }));
  const runtime: RuntimeRequest = { events, history, addition: request.system_prompt_addition || undefined };
  return {
    ...target,
    ...readContent(request.input),
    userId: request.user_id ?? DEFAULT_USER,
    sessionId: request.session_id ?? DEFAULT_SESSION,
    extra: JSON.parse(JSON.stringify({ runtime })),
  };
}

export function query(
  target: AgentTarget,
  request: QueryRequest,
  signal?: AbortSignal,
): Promise<QueryResponse> {
  return answer(questionOf(target, request, "steps"), signal);
}

/** As `followTurn`, for a caller that needs the end. */
export async function awaitTurn(...given: Parameters<typeof followTurn>): Promise<Ended> {
  const ended = await followTurn(...given);
  if (!ended) throw new Refusal(503, "abandoned", "The caller stopped waiting. The turn goes on.");
  return ended;
}

export async function answer(question: Question, signal?: AbortSignal): Promise<QueryResponse> {
  const events: StreamEvent[] = [];
  const ended = await awaitTurn(question, signal, (event) => events.push(event));
  const steps = await rows<{ body: Step }>(
    question.tenant.db,
    sql`select s.body from talaria.turns t
      join talaria.conversations c on c.id = t.conversation_id
      join talaria.steps s on s.conversation_id = c.id and s.session = t.session and s.id >= c.history_from
      where t.id = ${ended.turnId}::uuid and s.parent_call is null and s.created_at <= t.ended_at order by s.id`,
  );
  return { ...ended.result, events, messages: toMessages(steps.map(({ body }) => body)) };
}

/** Notes that plug-ins added for the model are left out, as is the wrapping of the user's text. */
function toMessages(steps: Step[]): QueryResponse["messages"] {
  const results = new Map(steps.flatMap((step) => (step.kind === "result" ? [[step.callId, step]] : [])));
  return steps.flatMap((step): QueryResponse["messages"] => {
    if (step.kind === "user" && (!step.origin || step.origin === "history")) {
      const texts = step.content.map((part) =>
        asText(part).text.replace(/^<message[^>]*>\n(.*)\n<\/message>$/s, "$1"),
      );
      return [{ role: "user", content: texts.join("\n") }];
    }
    if (step.kind !== "reply") return [];
    const calls = callsOf(step).map(({ id, name, input }) => ({ id, name, arguments: input }));
    const answers = calls.flatMap(({ id, name }) => {
      const content = results
        .get(id)
        ?.content.map((part) => asText(part).text)
        .join("\n");
      return content === undefined ? [] : { role: "tool" as const, name, tool_call_id: id, content };
    });
    return [
      { role: "assistant", content: textOf(step.content), ...(calls.length ? { tool_calls: calls } : {}) },
      ...answers,
    ];
  });
}

export async function info(target: AgentTarget): Promise<InfoResponse> {
  const { agent } = target;
  const { outlines } = await toolsFor(imaginedTurn(target));
  return {
    name: agent.name ?? agent.id,
    max_iterations: agent.max_iterations,
    max_context_tokens: agent.max_context_tokens,
    tool_call_mode: agent.tool_call_mode,
    tool_count: outlines.length + (agent.sub_agents.length ? 1 : 0),
  };
}

/** Enough of a turn for the plug-ins to offer their tools. None of them is ever run. */
export function imaginedTurn({ tenant, agent }: AgentTarget, userId: string = DEFAULT_USER): Turn {
  const refuse = (): never => {
    throw new Error("This turn is not running.");
  };
  const id = randomUUID();
  const conversation = {
    ...apiConversationKey(agent.id, userId, DEFAULT_SESSION),
    id,
    tenant: tenant.name,
    session: 1,
  } as Conversation;
  return {
    id,
    tenant,
    agent,
    conversation,
    messages: [],
    actor: { person: undefined, name: undefined, admin: false },
    history: [],
    steps: [],
    resumed: false,
    signal: new AbortController().signal,
    model: refuse,
    commit: refuse,
    query: refuse,
  };
}
