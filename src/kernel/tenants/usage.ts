// Reports of what was used, and what it cost at today's prices.

import { type SQL, sql } from "drizzle-orm";
import type { Price } from "../../config/schema.ts";
import { rows, timestamp } from "../../db/database.ts";
import type { Usage } from "../../models/model.ts";
import type { Tenant } from "../../sdk/plugin.ts";
import { findPersonNames } from "../conversations/names.ts";

export interface Tokens {
  calls: number;
  input_tokens: number;
  output_tokens: number;
  cache_read_tokens: number;
  cache_write_tokens: number;
}

interface Priced extends Tokens {
  /** Null for a model without a price. */
  cost: number | null;
  currency: string | null;
}

export interface UsageLine extends Priced {
  day: string;
  agent: string;
  channel: string | null;
  model: string;
  purpose: string;
}

export const USAGE_GROUPINGS = ["person", "agent", "channel", "model", "day"] as const;
export type UsageGrouping = (typeof USAGE_GROUPINGS)[number];
type Column = UsageGrouping | "purpose";

export interface UsageGroup extends Priced {
  /** Null for work that has no person or channel, and for people who were erased. */
  key: string | null;
  /** A person's name. */
  name: string | null;
  total_tokens: number;
}

export interface UsageTotal extends Tokens {
  total_tokens: number;
  /** By currency, over the models that have a price. */
  cost: Record<string, number>;
}

export interface UsageFilter {
  /** Local days, both included. */
  from: string;
  to: string;
  person?: string;
  conversationId?: string;
  turnId?: string;
}

const round = (cost: number): number => Math.round(cost * 1e6) / 1e6;

/** Cached tokens without a price of their own cost as much as input. */
export function costOf({ input, output, cacheRead, cacheWrite }: Usage, price: Price): number {
  const perMillion =
    input * price.input +
    output * price.output +
    cacheRead * (price.cache_read ?? price.input) +
    cacheWrite * (price.cache_write ?? price.input);
  return perMillion / 1e6;
}

/** Sums the calls by `columns`, of which `model` must be one, and prices each sum. */
async function pricedSums<Row>(
  tenant: Tenant,
  filter: UsageFilter,
  columns: Column[],
): Promise<(Row & Priced)[]> {
  const midnight = (day: string, plus: number): SQL =>
    sql`(${day}::date + ${plus}::int)::timestamp at time zone ${tenant.timezone}`;
  const keys = sql.raw(columns.join());
  const sums = await rows<Row & ModelTokens>(
    tenant.db,
    sql`select ${keys},
        sum(coalesce(calls, 1)) as calls, sum(input_tokens) as input_tokens, sum(output_tokens) as output_tokens,
        sum(cache_read_tokens) as cache_read_tokens, sum(cache_write_tokens) as cache_write_tokens
      from talaria.usage, lateral (select to_char(created_at at time zone ${tenant.timezone}, 'YYYY-MM-DD') as day) local
      where tenant = ${tenant.name} and created_at >= ${midnight(filter.from, 0)} and created_at < ${midnight(filter.to, 1)}
        ${filter.person ? sql`and person = ${filter.person}` : sql``}
        ${filter.conversationId ? sql`and conversation_id = ${filter.conversationId}` : sql``}
        ${filter.turnId ? sql`and turn_id = ${filter.turnId}` : sql``}
      group by ${keys} order by ${keys}`,
  );
  return sums.map((sum) => priced(tenant, sum));
}

type ModelTokens = Tokens & Pick<UsageLine, "model">;

function priced<Line extends ModelTokens>({ deployment: { prices } }: Tenant, line: Line): Line & Priced {
  const price = Object.hasOwn(prices, line.model) ? prices[line.model] : undefined;
  const usage = {
    input: line.input_tokens,
    output: line.output_tokens,
    cacheRead: line.cache_read_tokens,
    cacheWrite: line.cache_write_tokens,
  };
  return { ...line, cost: price ? round(costOf(usage, price)) : null, currency: price?.currency ?? null };
}

export function usageLines(tenant: Tenant, filter: UsageFilter): Promise<UsageLine[]> {
  return pricedSums<UsageLine>(tenant, filter, ["day", "agent", "channel", "model", "purpose"]);
}

/** One group for each value of `by` and each currency. Models without a price make groups of their own. */
export async function usageGroups(
  tenant: Tenant,
  filter: UsageFilter,
  by: UsageGrouping,
): Promise<UsageGroup[]> {
  const sums = await pricedSums<Record<Column, string | null>>(tenant, filter, [
    ...new Set([by, "model" as const]),
  ]);
  const people = new Set(sums.flatMap(({ person }) => person ?? []));
  const named = people.size ? await findPersonNames(tenant, [...people]) : [];
  const names = new Map(named.map(({ key, name }) => [key, name]));
  const groups = new Map<string, { key: string | null; currency: string | null; parts: Priced[] }>();
  for (const sum of sums) {
    const id = JSON.stringify([sum[by], sum.currency]);
    const group = groups.get(id) ?? { key: sum[by], currency: sum.currency, parts: [] };
    groups.set(id, group);
    group.parts.push(sum);
  }
  return [...groups.values()].map(({ key, currency, parts }) => {
    const { cost, ...tokens } = totalOf(parts);
    const name = names.get(key ?? "") ?? null;
    return { key, name, ...tokens, cost: cost[currency ?? ""] ?? null, currency };
  });
}

/** What the turns that began since then have used, by the version of their settings. */
export async function usageByVersion(tenant: Tenant, since: Date): Promise<Map<string, UsageTotal>> {
  const lines = await rows<ModelTokens & { version: string }>(
    tenant.db,
    sql`select t.settings_version as version, u.model, count(*) as calls, sum(input_tokens) as input_tokens,
        sum(output_tokens) as output_tokens, sum(cache_read_tokens) as cache_read_tokens, sum(cache_write_tokens) as cache_write_tokens
      from talaria.usage u join talaria.turns t on t.id = u.turn_id
      where u.tenant = ${tenant.name} and u.created_at >= ${timestamp(since)} and t.created_at >= ${timestamp(since)} group by 1, 2`,
  );
  const totalFor = (version: string): UsageTotal =>
    totalOf(lines.filter((line) => line.version === version).map((line) => priced(tenant, line)));
  return new Map(lines.map(({ version }) => [version, totalFor(version)]));
}

export function totalOf(lines: Priced[]): UsageTotal {
  const sum = (key: keyof Tokens): number => lines.reduce((total, line) => total + line[key], 0);
  const cost: Record<string, number> = {};
  for (const line of lines) {
    if (line.currency) cost[line.currency] = round((cost[line.currency] ?? 0) + (line.cost ?? 0));
  }
  const tokens = {
    input_tokens: sum("input_tokens"),
    output_tokens: sum("output_tokens"),
    cache_read_tokens: sum("cache_read_tokens"),
    cache_write_tokens: sum("cache_write_tokens"),
  };
  return {
    calls: sum("calls"),
    ...tokens,
    total_tokens: Object.values(tokens).reduce((a, b) => a + b),
    cost,
  };
}

export function formatAmount(amount: number, currency: string): string {
  return `${amount.toFixed(amount < 1 ? 4 : 2)} ${currency}`;
}

export function formatCost({ cost }: Pick<UsageTotal, "cost">): string {
  return Object.entries(cost)
    .map(([currency, amount]) => formatAmount(amount, currency))
    .join(" + ");
}
