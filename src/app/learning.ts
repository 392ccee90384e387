import type { Endpoint } from "../http/api/endpoint.ts";
import type { Core } from "../kernel/services.ts";
import { memoryFeature } from "../plugins/memory/index.ts";
import { createLookup } from "../plugins/memory/lookup.ts";
import { memoryEndpoints } from "../plugins/memory/routes.ts";
import { upkeepFeature } from "../plugins/memory/upkeep.ts";
import { searchFeature } from "../plugins/recall/index.ts";
import { searchEndpoints } from "../plugins/recall/routes.ts";
import { crystalliseAll } from "../plugins/skills/crystallise.ts";
import { reviewSkillTools, skillsFeature } from "../plugins/skills/index.ts";
import { skillEndpoints } from "../plugins/skills/routes.ts";
import { skillUseEndpoints } from "../plugins/skills/use-routes.ts";
import type { Feature } from "../sdk/plugin.ts";

/** Memory, recall and skills. */
export function learningFeatures(core: Core): Feature[] {
  const lookup = createLookup();
  // Skills come first: erasure finds a crystallised one through its note.
  return [
    skillsFeature(core, lookup),
    memoryFeature(core, lookup),
    searchFeature(core),
    upkeepFeature(core, lookup, {
      reviewTools: [reviewSkillTools(core)],
      afterForgetting: (signal) => crystalliseAll(core, signal),
    }),
  ];
}

export const learningEndpoints: Endpoint[] = [
  ...memoryEndpoints,
  ...searchEndpoints,
  ...skillUseEndpoints,
  ...skillEndpoints,
];
