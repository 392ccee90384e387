import type { Core } from "../turns/core.ts";
import type { Feature } from "../turns/feature.ts";
import { prune } from "./prune.ts";
import { usageCommand } from "./usage.ts";

export function adminFeature(core: Core): Feature {
  const pruning = { name: "pruning", everyMs: 86_400_000, exclusive: true, run: () => prune(core) };
  return { name: "admin", commands: [usageCommand], jobs: [pruning] };
}
