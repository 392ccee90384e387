// An agent's settings, inline or from an agent file.
import { resolve } from "node:path";
import { z } from "zod";
import { sha256 } from "../text/secrets.ts";
import { amount, baseUrl, flag, prose, whole, word } from "./fields.ts";
import { type Environment, isRecord } from "./interpolate.ts";
import { type KeyPath, parseSource, readSource, type Source } from "./source.ts";

/** Keys that are not listed go to the provider. */
const llmConfig = z.looseObject({
  api_type: z.enum(["anthropic_chat_completion", "openai_chat_completion", "openai_responses"]).optional(),
  model: word.optional(),
  api_key: prose.transform((key) => key.trim()).optional(),
  base_url: baseUrl.optional(),
  max_tokens: whole(1).optional(),
  media: flag.default(true),
  /** Seconds of silence after which a call is given up and tried again. */
  idle_timeout: amount.default(90),
});

const anything = z.unknown().optional();

function agentSchema(dir: string) {
  const path = word.transform((value) => resolve(dir, value));
  return z.strictObject({
    type: z.literal("agent").optional(),
    name: word.optional(),
    description: prose.optional(),
    variables: anything,
    system_prompt: prose.optional(),
    llm_config: llmConfig.prefault({}),
    max_context_tokens: whole(1).default(128_000),
    max_iterations: whole(1).default(100),
    retry_attempts: whole(0).default(5),
    timeout: amount.default(300),
    skills: z.array(path).default([]),
    memory: z
      .strictObject({
        thread_scoped: flag.default(true),
        profile: z.enum(["private", "everywhere"]).default("private"),
        char_limit: whole(1).default(2200),
        user_char_limit: whole(1).default(1375),
        review_every: whole(0).default(10),
        prompt_path: path.optional(),
      })
      .prefault({}),
    knowledge: z.array(path).default([]),
    shell: z.enum(["off", "sandbox", "host"]).optional(),
    approval: z
      .strictObject({ tools: z.array(word).default([]), timeout_seconds: whole(1).default(3600) })
      .prefault({}),
  });
}

export type LlmConfig = z.infer<typeof llmConfig>;
export type AgentConfig = z.infer<ReturnType<typeof agentSchema>> & {
  /** Names the agent in session keys and stored rows. */
  id: string;
  /** Changes when the settings do, so that frozen prefixes are rebuilt. */
  fingerprint: string;
  /** Tools marked `as_skill`, whose long descriptions are read through `LoadSkill`. */
  toolSkills: { name: string; description: string; body: string }[];
};

/** The agent that `source` holds at `path`. */
export function loadAgent(
  id: string,
  value: unknown,
  source: Source,
  path: KeyPath,
  env: Environment,
): AgentConfig {
  const { file, ...inline } = parseSource(z.looseObject({ file: word.optional() }), source, value, path);
  let settings = parseSource(agentSchema(source.dir), source, inline, path);
  if (file) {
    const other = readSource(resolve(source.dir, file), env);
    const base = parseSource(agentSchema(other.dir), other, other.value);
    base.llm_config.api_type ??= "openai_chat_completion";
    settings = override(base, settings, inline);
  }
  settings.llm_config.api_type ??= "anthropic_chat_completion";
  return { ...settings, id, toolSkills: [], fingerprint: sha256(JSON.stringify(settings)) };
}

/** Takes from `top` only the keys that were written, so that its defaults override nothing. */
function override<T>(base: T, top: T, written: unknown): T {
  if (!isRecord(base) || !isRecord(top) || !isRecord(written)) return top;
  const changed = Object.keys(written).map((key) => [key, override(base[key], top[key], written[key])]);
  return { ...base, ...Object.fromEntries(changed) };
}
