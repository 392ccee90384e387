import { prune } from "../../kernel/runner/prune.ts";
import type { Core } from "../../kernel/services.ts";
import { usageCommand } from "../../kernel/tenants/usage.ts";
import type { Feature } from "../../sdk/plugin.ts";
import { DAY_MS } from "../../text/locale.ts";

export function adminFeature(core: Core): Feature {
  const pruning = {
    name: "pruning",
    everyMs: DAY_MS,
    exclusive: true,
    run: (signal: AbortSignal) => prune(core, signal),
  };
  return { name: "admin", commands: [usageCommand], jobs: [pruning] };
}
