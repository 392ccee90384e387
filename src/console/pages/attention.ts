// The one list of what stops a tenant's bot, what waits for a decision, and what a new tenant has yet to do.

import { sql } from "drizzle-orm";
import { stringArray } from "../../db/arrays.ts";
import { rows } from "../../db/database.ts";
import { countUndelivered } from "../../kernel/delivery/deliveries.ts";
import { listPairings } from "../../kernel/ingress/pairing.ts";
import { budgetsOf } from "../../kernel/tenants/budget.ts";
import { type Backlog, channelHealth, channelsInUse, type RestingWork } from "../../kernel/tenants/health.ts";
import { sumsSince } from "../../kernel/tenants/running-sums.ts";
import type { Tenant } from "../../kernel/types.ts";
import { totalTokens } from "../../models/model.ts";
import type { Attention } from "../../sdk/http.ts";
import { budgetFigures } from "../../sdk/usage.ts";
import { messageOf } from "../../text/clean.ts";
import { inEveryLocale, type Locale } from "../../text/locale.ts";
import { localTime, periodAt } from "../../text/time.ts";
import { translate } from "../../text/translate.ts";
import { t } from "./words.ts";

const TURNS_READ = 200;

/** A model's failure with one of these notices concerns only that message or chat. */
const OWN_FAULTS = (["content", "overflow", "media", "binding"] as const).flatMap((fault) =>
  Object.values(inEveryLocale(`fault.${fault}`)),
);

/** These are read once for all tenants. */
export interface Deployed {
  /** Why a tenant's saved settings are not in force, by its name. */
  problems: ReadonlyMap<string, string>;
  resting: RestingWork[];
  backlogs: Backlog[];
}

function stop(text: string, path: string, detail?: string | null): Attention {
  return { kind: "stop", text, path, detail: detail ?? undefined };
}

function ofSettings(tenant: Tenant, locale: Locale, { problems, resting, backlogs }: Deployed): Attention[] {
  const problem = problems.get(tenant.name);
  const queue = tenant.services.queue.problem();
  const { waiting = 0 } = backlogs.find((backlog) => backlog.tenant === tenant.name) ?? {};
  return [
    ...(tenant.halted || problem
      ? [stop(t(locale, tenant.halted ? "halted" : "stop.notInForce"), "/settings", problem)]
      : []),
    ...(queue ? [stop(t(locale, "overview.queueDown"), "/conversations?state=busy")] : []),
    ...(waiting >= tenant.limits.backlog
      ? [stop(t(locale, "stop.backlog", { waiting }), "/conversations?state=busy")]
      : []),
    ...resting.flatMap(({ tenant: name, ...work }) =>
      name === tenant.name ? stop(t(locale, "stop.resting", work), "/conversations?state=busy") : [],
    ),
  ];
}

async function ofBudgets(tenant: Tenant, locale: Locale): Promise<Attention[]> {
  return (await budgetsOf(tenant)).flatMap((budget) =>
    budget.used >= budget.limit && budget.name !== "person_daily_tokens"
      ? stop(t(locale, `stop.${budget.name}`, budgetFigures(budget)), "/usage")
      : [],
  );
}

async function ofPeople(tenant: Tenant, locale: Locale): Promise<Attention[]> {
  const { person_daily_tokens: limit } = tenant.limits;
  if (limit === undefined) return [];
  const sums = await sumsSince(
    tenant,
    "person_daily_tokens",
    periodAt(tenant.now(), tenant.timezone, "day").start,
  );
  const { length: count } = sums.filter((used) => used.key && totalTokens(used) >= limit);
  return count ? [stop(t(locale, "stop.person_daily_tokens", { count, limit }), "/usage")] : [];
}

async function ofChannels(tenant: Tenant, locale: Locale): Promise<Attention[]> {
  return (await channelHealth(tenant.db, [tenant])).flatMap(({ channel, problem }) => {
    const path = tenant.self_service ? `/settings/channels/${channel}` : "#channels";
    return problem ? stop(t(locale, "stop.channel", { channel }), path, problem) : [];
  });
}

async function ofQuotas({ open }: Tenant, locale: Locale): Promise<Attention[]> {
  const entries: Attention[] = [];
  for (const [channel, { calls }] of open) {
    const { used = 0, quota } = (await calls?.()) ?? {};
    if (quota && used >= 0.9 * quota)
      entries.push({
        kind: used < quota ? "wait" : "stop",
        text: t(locale, "stop.quota", { channel, used, quota }),
        path: "#channels",
      });
  }
  return entries;
}

interface LastTurn {
  id: string;
  agent: string;
  status: string;
  error: string | null;
  at: string;
  /** The reader may open it. */
  seen: boolean;
}

/** An agent's model is judged by the last turn that heard from it, so the next answer clears a failure. */
async function ofModels(tenant: Tenant, locale: Locale): Promise<Attention[]> {
  const last = await rows<LastTurn>(
    tenant.db,
    sql`select distinct on (agent) t.id, agent, status, error, to_json(coalesce(ended_at, t.created_at)) as at,
        ${tenant.sight.turn(sql`t.id`)} as seen
      from (select * from talaria.turns where tenant = ${tenant.name} order by created_at desc limit ${TURNS_READ}::int) t,
        lateral (select agent from talaria.conversations where id = t.conversation_id limit 1) c
      where status = 'completed' and reason <> 'command' or status = 'running' and error is not null
        or reason in ('model_error', 'unconfigured') and coalesce(reply, '') <> all (${stringArray(OWN_FAULTS)})
      order by agent, coalesce(ended_at, now()) desc`,
  );
  return last.flatMap(({ id, agent, status, error, at, seen }) => {
    if (status === "completed" || !tenant.agents.has(agent)) return [];
    const values = { agent, time: localTime(new Date(at), tenant.timezone) };
    const text = t(locale, status === "running" ? "stop.retrying" : "stop.model", values);
    // A provider may quote a private message, so an editor gets only Talaria's own advice.
    return seen
      ? stop(text, `/turns/${id}`, error)
      : stop(text, "/settings", /^Fix: .*$/m.exec(error ?? "")?.[0]);
  });
}

async function ofPending(tenant: Tenant, locale: Locale): Promise<Attention[]> {
  const counts = {
    "wait.undelivered": (await countUndelivered(tenant.db, tenant.name)).failed,
    "wait.pairings": (await listPairings(tenant)).filter(({ status }) => status === "pending").length,
  };
  return (["wait.pairings", "wait.undelivered"] as const).flatMap((key): Attention[] =>
    counts[key] ? [{ kind: "wait", text: t(locale, key, { count: counts[key] }), path: "/pending" }] : [],
  );
}

/** A check that fails is listed too, or the page would look healthy for want of an answer. */
export async function attentionOf(tenant: Tenant, locale: Locale, deployed: Deployed): Promise<Attention[]> {
  const checks = [
    ofBudgets,
    ofPeople,
    ofModels,
    ofChannels,
    ofQuotas,
    ofPending,
    ...tenant.plugins.flatMap(({ attention }) => attention ?? []),
  ];
  const found = await Promise.all(
    checks.map(async (check) => {
      try {
        return await check(tenant, locale);
      } catch (error) {
        tenant.log.warn({ error }, "a check for the overview failed");
        return stop(t(locale, "stop.unchecked"), "", messageOf(error));
      }
    }),
  );
  return [...ofSettings(tenant, locale, deployed), ...found.flat()].map((entry) => ({
    ...entry,
    detail: entry.detail && translate(locale, entry.detail),
  }));
}

/** Returns a new tenant's steps around those of the plug-ins, or nothing once it has answered someone. */
export async function checklistOf(tenant: Tenant, locale: Locale, added: Attention[]): Promise<Attention[]> {
  const answered = await rows(
    tenant.db,
    sql`select from talaria.turns where tenant = ${tenant.name} and status = 'completed' and reason <> 'command' limit 1`,
  );
  const inUse = channelsInUse(tenant);
  const hasChat = inUse.some(([name]) => tenant.open.get(name)?.chat);
  // Someone who tried the playground first still has a chat to connect.
  if (answered.length && (inUse.length > 0 || !tenant.self_service)) return [];
  const step = (name: "model" | "chat" | "hello", done: boolean, path: string): Attention => ({
    kind: done ? "done" : "todo",
    text: t(locale, `step.${name}`),
    detail: t(locale, `step.${name}.how`),
    path,
  });
  const hasModel =
    answered.length > 0 || [...tenant.agents.values()].every(({ llm_config }) => llm_config.api_key);
  return [
    step("model", hasModel, "/settings"),
    step("chat", hasChat, tenant.self_service ? "/settings/channels" : "/settings"),
    ...added,
    step("hello", answered.length > 0, "/playground"),
  ];
}
