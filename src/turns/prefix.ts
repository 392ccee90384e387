// The system prompt and tool list stay frozen from turn to turn, so that the provider's cache hits.
import { randomUUID } from "node:crypto";
import { and, eq, type SQL, sql } from "drizzle-orm";
import type { Prefix } from "../agent/request.ts";
import type { Db } from "../db/database.ts";
import { conversations } from "../db/schema/conversations.ts";
import type { ToolSpec } from "../models/model.ts";
import { clean } from "../text/clean.ts";
import { prompt } from "../text/prompts.ts";
import type { Turn, Work } from "./feature.ts";

/** After this long without a turn the provider has dropped its cache, and a rebuild is free. */
const COLD_MS = 5 * 60_000;

export interface StoredPrefix extends Prefix {
  /** The settings, tools and `prefix_version` that it was built for. */
  builtFor: string;
}

function builtFor({ agent, conversation }: Turn, tools: ToolSpec[]): string {
  return [agent.fingerprint, conversation.prefixVersion, ...tools.map(({ name }) => name)].join();
}

/** The stored prefix, if it still holds. */
export function frozenPrefix(turn: Turn, tools: ToolSpec[]): StoredPrefix | undefined {
  const { prefix, lastTurnAt } = turn.conversation;
  const stored = prefix as StoredPrefix | null;
  const warm = turn.resumed || turn.core.now().getTime() - (lastTurnAt?.getTime() ?? 0) < COLD_MS;
  return warm && stored?.builtFor === builtFor(turn, tools) ? stored : undefined;
}

/** With `keepId`, an unchanged prefix keeps its id, and so the thinking that is bound to it. */
export async function buildPrefix(
  turn: Turn,
  tools: ToolSpec[],
  keepId: boolean,
): Promise<{ prefix: StoredPrefix; work: Work[] }> {
  const names = tools.map(({ name }) => name);
  const added = await Promise.all(turn.core.features.map((feature) => feature.prefix?.(turn, names)));
  const sections = [turn.agent.system_prompt, prompt("system"), ...added.flatMap((part) => part?.sections)];
  const system = clean(sections.filter(Boolean).join("\n\n"));
  const old = turn.conversation.prefix as StoredPrefix | null;
  const same = keepId && old?.system === system && JSON.stringify(old.tools) === JSON.stringify(tools);
  return {
    prefix: { id: same ? old.id : randomUUID(), system, tools, builtFor: builtFor(turn, tools) },
    work: added.flatMap((part) => part?.commit ?? []),
  };
}

/** Has the matching conversations rebuild their prefixes, after an edit made from outside them. */
export async function invalidatePrefixes(db: Db, tenant: string, where: SQL | undefined): Promise<void> {
  await db
    .update(conversations)
    .set({ prefixVersion: sql`prefix_version + 1` })
    .where(and(eq(conversations.tenant, tenant), where));
}
