// Refreshes and revokes a grant at its provider, whichever way the person signed in.

import { type Connector, type Grant, type Tenant, withinSeconds } from "../../sdk/index.ts";

/** This is shorter than a grant's lease, so that two processes never have a request out at once. */
const PROVIDER_SECONDS = 20;
export const LEASE_SECONDS = 30;

export function askProvider<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  return withinSeconds(PROVIDER_SECONDS, "The sign-in service did not answer in time.", work);
}

export function refreshGrant(tenant: Tenant, { device }: Connector, grant: Grant): Promise<Grant> {
  return askProvider(async (signal) =>
    device ? device.refresh(grant, signal) : (await import("./oauth.ts")).refresh(tenant, grant, signal),
  );
}

/** A grant whose `extra` has its OAuth client can be revoked after its connector has left the settings. */
export function revokeGrant(tenant: Tenant, connector: Connector | undefined, grant: Grant): Promise<void> {
  return askProvider(async (signal) =>
    connector?.device
      ? connector.device.revoke(grant, signal)
      : (await import("./oauth.ts")).revoke(tenant, grant, signal),
  );
}
