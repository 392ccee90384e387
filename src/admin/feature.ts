import { DAY_MS } from "../text/locale.ts";
import type { Core } from "../turns/core.ts";
import type { Feature } from "../turns/feature.ts";
import { prune } from "./prune.ts";
import { usageCommand } from "./usage.ts";

export function adminFeature(core: Core): Feature {
  const pruning = {
    name: "pruning",
    everyMs: DAY_MS,
    exclusive: true,
    run: (signal: AbortSignal) => prune(core, signal),
  };
  return { name: "admin", commands: [usageCommand], jobs: [pruning] };
}
