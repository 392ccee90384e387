import type { Services } from "./services.ts";
import type { Tenants } from "./tenants/registry.ts";
import type { Plugin } from "./types.ts";

/** What the entry points take: the worker, the connections and the HTTP routes. The rest takes one `Tenant`. */
export interface Kernel {
  readonly services: Services;
  readonly tenants: Tenants;
  readonly plugins: readonly Plugin[];
  /** Aborts when the process starts to drain. */
  readonly stopping: AbortSignal;
}
