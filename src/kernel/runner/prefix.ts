// The system prompt and tool list stay frozen from turn to turn, so that the provider's cache hits.
import { randomUUID } from "node:crypto";
import { and, eq, type SQL, sql } from "drizzle-orm";
import type { Prefix } from "../../agent/request.ts";
import { renderPrompt } from "../../agent/template.ts";
import type { Db } from "../../db/database.ts";
import type { ToolSpec } from "../../models/model.ts";
import type { InTransaction, Turn } from "../../sdk/plugin.ts";
import { clean } from "../../text/clean.ts";
import { localDay } from "../../text/locale.ts";
import { prompt } from "../../text/prompts.ts";
import { sha256 } from "../../text/secrets.ts";
import { conversations } from "../conversations/tables.ts";
import { requestOf } from "./request.ts";

/** After this long without a turn the provider has dropped its cache, and a rebuild is free. */
const COLD_MS = 5 * 60_000;

export interface StoredPrefix extends Prefix {
  /** The settings, tools and `prefix_version` that it was built for. */
  builtFor: string;
}

/** Where commands see a workspace that is kept in the database. */
export const WORKSPACE_ROOT = "/workspace";

function builtFor(turn: Turn, tools: ToolSpec[]): string {
  const { addition } = requestOf(turn);
  const names = tools.map(({ name }) => name);
  return [
    turn.agent.fingerprint,
    turn.conversation.prefixVersion,
    addition && sha256(addition),
    ...names,
  ].join();
}

function ownPrompt({ core, agent, tenant }: Turn): Promise<string> {
  const { workDir } = core.config;
  return renderPrompt(agent, {
    date: localDay(core.now(), tenant.timezone),
    // On a server the speaker changes from turn to turn, and the prefix must not.
    username: workDir ? (process.env.USER ?? process.env.USERNAME ?? "user") : "user",
    working_directory: workDir ?? WORKSPACE_ROOT,
  });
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
): Promise<{ prefix: StoredPrefix; work: InTransaction[] }> {
  const names = tools.map(({ name }) => name);
  const added = await Promise.all(turn.core.features.map((feature) => feature.prefix?.(turn, names)));
  const sections = [
    await ownPrompt(turn),
    prompt("system"),
    ...added.flatMap((part) => part?.sections),
    requestOf(turn).addition,
  ];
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
