import { agentOf, byAgent, byId, defineRoute, listOf, type Route, z } from "../../sdk/index.ts";
import { compare, outcomeOf } from "./comparison.ts";
import { readResults, startEvaluation } from "./evaluations.ts";
import {
  deleteCase,
  listCases,
  MAX_JUDGE_CHARS,
  type SavedCase,
  saveCase,
  savedCaseFile,
  turnCaseFile,
} from "./saved-cases.ts";

export const YAML = "application/yaml";

export const caseFields = z.object({
  name: z.string().trim().max(200).optional(),
  judge: z
    .string()
    .trim()
    .max(MAX_JUDGE_CHARS)
    .optional()
    .describe("What a good reply is like, for a model to check."),
});
const caseShape = z.object({
  id: z.string(),
  agent: z.string(),
  turn_id: z.string(),
  name: z.string(),
  judge: z.string(),
  at: z.string(),
});
const spent = z.object({
  input_tokens: z.number(),
  output_tokens: z.number(),
  cost: z.record(z.string(), z.number()),
});
const runShape = spent.extend({
  passed: z.boolean(),
  unjudged: z.boolean().optional(),
  steps: z.number(),
  reply: z.string(),
  failures: z.array(z.string()),
  verdicts: z.array(
    z.object({ criterion: z.string(), passed: z.boolean(), reason: z.string(), judged_by: z.string() }),
  ),
  judge_tokens: z.number(),
});
const evaluationShape = z.object({
  id: z.string(),
  agent: z.string(),
  status: z.enum(["running", "completed", "failed", "cancelled"]),
  error: z.string().nullable(),
  total: z.number(),
  cases: z.array(
    z.object({
      name: z.string(),
      turn_id: z.string(),
      outcome: z.enum(["win", "loss", "tie", "unjudged"]),
      baseline: z.array(runShape),
      candidate: z.array(runShape),
    }),
  ),
  comparison: z.object({
    ...{ wins: z.number(), losses: z.number(), ties: z.number(), unjudged: z.number(), p_value: z.number() },
    ...{ could_be_chance: z.boolean(), baseline: spent, candidate: spent },
  }),
});

const erasable = z
  .string()
  .regex(
    /^(person:.+|(document|note|conversation):[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12})$/,
    "must be document:ID, note:ID, conversation:ID or person:PERSON",
  );

function showCase({ id, agent, turnId, name, judge, createdAt }: SavedCase): z.infer<typeof caseShape> {
  return { id, agent, turn_id: turnId, name, judge, at: createdAt.toISOString() };
}

export const evaluationRoutes: Route[] = [
  defineRoute({
    method: "get",
    path: "/turns/{id}/case",
    role: "editor",
    summary: "Get a turn as a file for talaria eval",
    params: byId,
    query: caseFields.pick({ judge: true }),
    replyType: YAML,
    reply: z.string(),
    handle: ({ tenant, caller, params, query }) => turnCaseFile(tenant, caller, params.id, query.judge),
  }),
  defineRoute({
    method: "post",
    path: "/turns/{id}/case",
    role: "editor",
    summary: "Save a turn as one of the tenant's cases",
    params: byId,
    body: caseFields,
    status: 201,
    reply: caseShape,
    handle: async ({ tenant, caller, params, body }) =>
      showCase(await saveCase(tenant, caller, params.id, body)),
  }),
  defineRoute({
    method: "get",
    path: "/cases",
    role: "editor",
    summary: "List the saved cases",
    query: z.object({ holding: erasable.optional().describe("Only those that erasing this would delete") }),
    reply: listOf(caseShape),
    handle: async ({ tenant, query }) => ({
      items: (await listCases(tenant, { holds: query.holding })).map(showCase),
      next: null,
    }),
  }),
  defineRoute({
    method: "get",
    path: "/cases/file",
    role: "editor",
    summary: "Get an agent's saved cases as a file for talaria eval",
    query: z.object(byAgent),
    replyType: YAML,
    reply: z.string(),
    handle: ({ tenant, caller, query }) => savedCaseFile(tenant, caller, agentOf(tenant, query.agent).id),
  }),
  defineRoute({
    method: "delete",
    path: "/cases/{id}",
    role: "editor",
    summary: "Delete a saved case",
    params: byId,
    reply: z.object({ id: z.string(), deleted: z.literal(true) }),
    async handle({ tenant, caller, params: { id } }) {
      await deleteCase(tenant, caller, id);
      return { id, deleted: true as const };
    },
  }),
  defineRoute({
    method: "post",
    path: "/evaluations",
    role: "editor",
    summary: "Start running an agent's saved cases against a draft of the settings",
    body: z.object({
      ...byAgent,
      settings: z.record(z.string(), z.unknown()).describe("As for PUT /settings."),
    }),
    status: 201,
    reply: z.object({ id: z.string() }),
    handle: async ({ tenant, caller, body: { agent, settings } }) => ({
      id: await startEvaluation(tenant, caller, { agent: agentOf(tenant, agent).id, settings }),
    }),
  }),
  defineRoute({
    method: "get",
    path: "/evaluations/{id}",
    role: "editor",
    summary: "Get an evaluation's results so far",
    params: byId,
    reply: evaluationShape,
    async handle({ tenant, caller, params }) {
      const { id, agent, status, error, cases } = await readResults(tenant, params.id);
      if (status !== "running") await tenant.audit(caller, "evaluation.read", id);
      const done = cases.flatMap(({ name, turnId, pair }) =>
        pair ? { name, turn_id: turnId, outcome: outcomeOf(pair), ...pair } : [],
      );
      return { id, agent, status, error, total: cases.length, cases: done, comparison: compare(done) };
    },
  }),
];
