import type { Endpoint } from "../http/api/endpoint.ts";
import { memoryEndpoints } from "../http/api/memories.ts";
import { searchEndpoints } from "../http/api/search.ts";
import { memoryFeature } from "../memory/feature.ts";
import { createLookup } from "../memory/lookup.ts";
import { searchFeature } from "../memory/search/feature.ts";
import { upkeepFeature } from "../memory/upkeep.ts";
import type { Core } from "../turns/core.ts";
import type { Feature } from "../turns/feature.ts";

/** Memory, recall and skills. */
export function learningFeatures(core: Core): Feature[] {
  const lookup = createLookup();
  return [memoryFeature(core, lookup), searchFeature(core), upkeepFeature(core, lookup, { reviewTools: [] })];
}

export const learningEndpoints: Endpoint[] = [...memoryEndpoints, ...searchEndpoints];
