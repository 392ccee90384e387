import type { Endpoint } from "../http/api/endpoint.ts";
import { memoryEndpoints } from "../http/api/memories.ts";
import { searchEndpoints } from "../http/api/search.ts";
import { skillEndpoints } from "../http/api/skills.ts";
import { skillUseEndpoints } from "../http/api/skills-use.ts";
import { memoryFeature } from "../memory/feature.ts";
import { createLookup } from "../memory/lookup.ts";
import { searchFeature } from "../memory/search/feature.ts";
import { upkeepFeature } from "../memory/upkeep.ts";
import { crystalliseAll } from "../skills/crystallise.ts";
import { reviewSkillTools, skillsFeature } from "../skills/feature.ts";
import type { Core } from "../turns/core.ts";
import type { Feature } from "../turns/feature.ts";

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
