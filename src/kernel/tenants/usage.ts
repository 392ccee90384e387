import { type SQL, sql } from "drizzle-orm";
import type { Price } from "../../config/schema.ts";
import { rows, timestamp } from "../../db/database.ts";
import type { Tenant } from "../../sdk/plugin.ts";

export interface Tokens {
  calls: number;
  input_tokens: number;
  output_tokens: number;
  cache_read_tokens: number;
  cache_write_tokens: number;
}

export interface UsageLine extends Tokens {
  day: string;
  agent: string;
  channel: string | null;
  model: string;
  purpose: string;
  /** Null for a model without a price. */
  cost: number | null;
  currency: string | null;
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
function costOf(tokens: Tokens, price: Price): number {
  const perMillion =
    tokens.input_tokens * price.input +
    tokens.output_tokens * price.output +
    tokens.cache_read_tokens * (price.cache_read ?? price.input) +
    tokens.cache_write_tokens * (price.cache_write ?? price.input);
  return round(perMillion / 1e6);
}

export async function usageLines(tenant: Tenant, filter: UsageFilter): Promise<UsageLine[]> {
  const midnight = (day: string, plus: number): SQL =>
    sql`(${day}::date + ${plus}::int)::timestamp at time zone ${tenant.timezone}`;
  const lines = await rows<Omit<UsageLine, "cost" | "currency">>(
    tenant.db,
    sql`select to_char(created_at at time zone ${tenant.timezone}, 'YYYY-MM-DD') as day, agent, channel, model, purpose,
        sum(coalesce(calls, 1)) as calls, sum(input_tokens) as input_tokens, sum(output_tokens) as output_tokens,
        sum(cache_read_tokens) as cache_read_tokens, sum(cache_write_tokens) as cache_write_tokens
      from talaria.usage
      where tenant = ${tenant.name} and created_at >= ${midnight(filter.from, 0)} and created_at < ${midnight(filter.to, 1)}
        ${filter.person ? sql`and person = ${filter.person}` : sql``}
        ${filter.conversationId ? sql`and conversation_id = ${filter.conversationId}` : sql``}
        ${filter.turnId ? sql`and turn_id = ${filter.turnId}` : sql``}
      group by 1, 2, 3, 4, 5 order by 1, 2, 3, 4, 5`,
  );
  return lines.map((line) => priced(tenant, line));
}

type ModelTokens = Tokens & Pick<UsageLine, "model">;
type Priced = Pick<UsageLine, "cost" | "currency">;

function priced<Line extends ModelTokens>({ deployment: { prices } }: Tenant, line: Line): Line & Priced {
  const price = Object.hasOwn(prices, line.model) ? prices[line.model] : undefined;
  return { ...line, cost: price ? costOf(line, price) : null, currency: price?.currency ?? null };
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

export function totalOf(lines: (Tokens & Priced)[]): UsageTotal {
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

export function formatCost({ cost }: Pick<UsageTotal, "cost">): string {
  const amounts = Object.entries(cost).map(
    ([currency, amount]) => `${amount.toFixed(amount < 1 ? 4 : 2)} ${currency}`,
  );
  return amounts.join(" + ");
}
