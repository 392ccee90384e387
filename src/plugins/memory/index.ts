// Memory in a turn: the snapshot in the prefix, and profiles and recalled notes in the user turn.
import type { AgentConfig } from "../../config/agent.ts";
import { readTextFile } from "../../config/source.ts";
import type { StoredPrefix } from "../../kernel/runner/prefix.ts";
import type { Core } from "../../kernel/services.ts";
import type { Feature, Opening, Turn } from "../../sdk/plugin.ts";
import { messageOf } from "../../text/clean.ts";
import { prompt } from "../../text/prompts.ts";
import { memoryCommands } from "./commands.ts";
import { eraseMemory } from "./erase.ts";
import { everyAgent } from "./family.ts";
import { type Brief, bestMatches, type Match, markRecalled, matchesQuery, strongestQuery } from "./find.ts";
import { incomingText, type Lookup } from "./lookup.ts";
import { fitting, isShown, notesElement, profileShown, shownText, snapshot } from "./render.ts";
import { isPrivate, scopeOf, threadOwner } from "./scope.ts";
import { memoryTool, saveMemoryTool, type Writer } from "./tool.ts";

const RECALLED = 3;

export function memoryFeature(core: Core, lookup: Lookup): Feature {
  const strongest = lookup<Brief>((turn) => strongestQuery(scopeOf(turn)));
  const matches = lookup<Match>((turn) => matchesQuery(scopeOf(turn), incomingText(turn)));
  const instructions = new WeakMap<AgentConfig, string>();
  /** The snapshot of a turn that built its own prefix. */
  const built = new WeakMap<Turn, string>();
  const shown = (turn: Turn): string =>
    shownText(
      built.get(turn) ?? (turn.conversation.prefix as StoredPrefix | null)?.system ?? "",
      turn.history,
    );

  return {
    name: "memory",
    commands: memoryCommands,
    erase: eraseMemory,
    async configure() {
      for (const tenant of core.tenants.values()) {
        for (const { name, agent } of everyAgent(tenant)) {
          const fields = { tenant: tenant.name, agent: name, file: agent.memory.prompt_path };
          if (!fields.file) continue;
          try {
            instructions.set(agent, readTextFile(fields.file).trim());
            core.log.info(fields, "loaded the memory instruction prompt");
          } catch (error) {
            core.log.warn(fields, `memory.prompt_path was left out: ${messageOf(error)}`);
          }
        }
      }
    },
    tools(turn) {
      const writer: Writer = { scope: () => scopeOf(turn), shown: () => shown(turn) };
      return [
        { tool: memoryTool(writer), standard: true },
        { tool: saveMemoryTool(writer), standard: false },
      ];
    },
    async prefix(turn, toolNames) {
      const scope = scopeOf(turn);
      const sections = snapshot(scope, await strongest(turn), {
        empty: toolNames.includes("memory"),
        profile: isPrivate(turn.conversation),
      });
      built.set(turn, sections.join("\n"));
      const [text, key] = [instructions.get(turn.agent), threadOwner(scope)];
      if (text)
        sections.push(prompt(key ? "memory/thread-instruction" : "memory/global-instruction", { key, text }));
      return { sections };
    },
    async notes(turn) {
      const [notes, matching] = await Promise.all([strongest(turn), matches(turn)]);
      if (notes.length === 0 && matching.length === 0) return undefined;
      return notesFor(turn, notes, bestMatches(matching, RECALLED), shown(turn));
    },
  };
}

/** Nothing that the model has already been shown is repeated. */
function notesFor(turn: Turn, strongest: Brief[], recalled: Match[], shown: string): Opening {
  const scope = scopeOf(turn);
  const blocks = turn.people.flatMap((person) => {
    const id = person.slice(person.indexOf(":") + 1);
    const shared = !isPrivate(turn.conversation);
    const profile = shared ? fitting(scope, strongest, "user", person) : [];
    const more = recalled.filter(
      (note) => note.target === "user" && note.owner === person && !profile.some(({ id }) => id === note.id),
    );
    // The same words about someone else say nothing of this person.
    const known = shared ? profileShown(turn.history, id) : shown;
    const notes = [...profile, ...more].filter((note) => !isShown(note, known));
    const about = turn.messages.find((message) => message.person === person)?.speaker ?? undefined;
    return notes.length ? [notesElement({ kind: "profile", id, about }, notes)] : [];
  });
  const others = recalled.filter((note) => note.target !== "user" && !isShown(note, shown));
  if (others.length) blocks.push(notesElement({ kind: "recalled" }, others));
  return {
    content: blocks.map((text) => ({ type: "text", text })),
    commit: recalled.length ? (tx) => markRecalled(tx, turn.id, recalled, scope.now) : undefined,
  };
}
