// The system prompt and tool list stay frozen from turn to turn, so that the provider's cache hits.

import { randomUUID } from "node:crypto";
import { renderPrompt } from "../../agent/template.ts";
import type { ToolSpec } from "../../models/model.ts";
import { WORKSPACE_ROOT } from "../../sdk/tenant.ts";
import { clean, cut } from "../../text/clean.ts";
import { prompt } from "../../text/prompts.ts";
import { sha256 } from "../../text/secrets.ts";
import { localDay } from "../../text/time.ts";
import { chatCapabilities } from "../chat.ts";
import { saveNames } from "../conversations/names.ts";
import { requestOf } from "../conversations/request.ts";
import type { StoredPrefix } from "../conversations/tables.ts";
import type { Turn } from "../types.ts";

/** After this long without a turn the provider has dropped its cache, and a rebuild is free. */
const COLD_MS = 5 * 60_000;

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

function ownPrompt({ agent, tenant }: Turn): Promise<string> {
  const { workDir } = tenant.deployment;
  return renderPrompt(agent, {
    date: localDay(tenant.now(), tenant.timezone),
    // On a server the speaker changes from turn to turn, and the prefix must not.
    username: workDir ? (process.env.USER ?? process.env.USERNAME ?? "user") : "user",
    working_directory: workDir ?? WORKSPACE_ROOT,
  });
}

/** The stored prefix, if it still holds. */
export function frozenPrefix(turn: Turn, tools: ToolSpec[]): StoredPrefix | undefined {
  const { prefix: stored, lastTurnAt } = turn.conversation;
  const warm = turn.resumed || turn.tenant.now().getTime() - (lastTurnAt?.getTime() ?? 0) < COLD_MS;
  return warm && stored?.builtFor === builtFor(turn, tools) ? stored : undefined;
}

/** With `keepId`, an unchanged prefix keeps its id, and so the thinking that is bound to it. */
export async function buildPrefix(turn: Turn, tools: ToolSpec[], keepId: boolean): Promise<StoredPrefix> {
  const names = tools.map(({ name }) => name);
  const sources: string[] = [];
  const cite = (...cited: string[]): void => void sources.push(...cited);
  const [own, where, ...added] = await Promise.all([
    ownPrompt(turn),
    whereabouts(turn),
    ...turn.tenant.plugins.map(({ prompt }) => prompt?.system?.(turn, names, cite)),
  ]);
  const sections = [own, prompt("system"), where, ...added.flat(), requestOf(turn).addition];
  const system = clean(sections.filter(Boolean).join("\n\n"));
  const old = turn.conversation.prefix;
  const same = keepId && old?.system === system && JSON.stringify(old.tools) === JSON.stringify(tools);
  return { id: same ? old.id : randomUUID(), system, tools, sources, builtFor: builtFor(turn, tools) };
}

/** Tells the model its name, and what kind of conversation this is. */
async function whereabouts(turn: Turn): Promise<string> {
  const { agent, conversation, messages } = turn;
  const described = await chatCapabilities(turn)?.describe?.(messages[0]?.detail.address ?? {});
  await saveNames(turn.tenant.db, conversation, described);
  const names = { bot: described?.bot ?? agent.name, chat: described?.chat, topic: described?.topic };
  // Anyone in a chat may rename it, so each name is quoted and kept short.
  const lines = Object.entries(names).flatMap(([what, name]) =>
    name ? prompt(`where/${what}-name`, { name: JSON.stringify(cut(name, 100)) }) : [],
  );
  if (conversation.kind === "group" && chatCapabilities(turn)?.mentions) lines.push(prompt("where/mentions"));
  return [prompt(`where/${conversation.kind}`), ...lines].join(" ");
}
