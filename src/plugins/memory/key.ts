// An agent's `memory` settings.

import { resolve } from "node:path";
import {
  defineAgentKey,
  flag,
  integer,
  type KeyContext,
  type Tenant,
  trimmedString,
  withSubAgents,
  z,
} from "../../sdk/index.ts";
import { messageOf } from "../../sdk/text.ts";
import { t } from "./words.ts";

const words = t.inEveryLocale;
const profile = z.enum(["private", "everywhere"]);

/** A file that cannot be read costs the agent only its instructions, and `unread` says why. */
function instructionsIn(
  file: string | undefined,
  { readFile }: KeyContext,
): { instructions?: string; unread?: string } {
  try {
    return { instructions: file && readFile(file).trim() };
  } catch (error) {
    return { unread: messageOf(error) };
  }
}

export const memoryKey = defineAgentKey({
  name: "memory",
  schema: (dir) =>
    z
      .strictObject({
        thread_scoped: flag.default(true),
        profile: profile.default("private"),
        char_limit: integer(1).default(2200),
        user_char_limit: integer(1).default(1375),
        review_every: integer(0).default(10),
        tidy: flag.default(true),
        prompt_path: trimmedString.transform((path) => resolve(dir, path)).optional(),
      })
      .prefault({}),
  load: (written, context) => ({ ...written, ...instructionsIn(written.prompt_path, context) }),
  inherit: (_, parent) => parent,
  // With `profile` or `thread_scoped`, an editor could bring what is noted in a DM to a group.
  own: [
    {
      ...{ key: "profile", schema: profile, label: words("form.profile") },
      options: { private: words("form.profile.private"), everywhere: words("form.profile.everywhere") },
    },
    {
      ...{ key: "review_every", schema: integer(0, 1000), editors: true, kind: "number" },
      ...{ label: words("form.review"), hint: words("form.review.hint") },
    },
    { key: "thread_scoped", schema: flag, kind: "flag", label: words("form.threadScoped") },
    { key: "tidy", schema: flag, editors: true },
    { key: "char_limit", schema: integer(1, 20_000), editors: true },
    { key: "user_char_limit", schema: integer(1, 20_000), editors: true },
  ],
});

export function logInstructions({ agents, log }: Tenant): void {
  for (const agent of withSubAgents(agents.values())) {
    const { prompt_path: file, unread } = memoryKey.of(agent);
    if (unread) log.warn({ agent: agent.path, file }, `memory.prompt_path was left out: ${unread}`);
    else if (file) log.info({ agent: agent.path, file }, "loaded the memory instruction prompt");
  }
}
