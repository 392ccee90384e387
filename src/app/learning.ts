import type { Endpoint } from "../http/api/endpoint.ts";
import type { Core } from "../turns/core.ts";
import type { Feature } from "../turns/feature.ts";

/** Memory, recall and skills. */
export function learningFeatures(_core: Core): Feature[] {
  return [];
}

export const learningEndpoints: Endpoint[] = [];
