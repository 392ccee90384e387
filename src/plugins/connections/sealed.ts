// What a token is bound to: the row that holds it, and the address that it was given for.

import type { Connector, Grant, Tenant } from "../../sdk/index.ts";
import { sha256 } from "../../sdk/text.ts";
import type { GrantRow } from "./tables.ts";

const MARGIN_SECONDS = 60;

export interface Held extends Grant {
  /** When to refresh it, in milliseconds. */
  staleAt?: number;
}

export function bindingOf({ address, oauth, shared }: Connector): string {
  return sha256(JSON.stringify([address, oauth?.client_id, oauth?.token_url, oauth?.issuer, !!shared]));
}

export function sealGrant(tenant: Tenant, row: Pick<GrantRow, "id">, grant: Grant): string {
  const { seconds } = grant;
  const staleAt =
    seconds && tenant.now().getTime() + (seconds - Math.min(MARGIN_SECONDS, seconds / 2)) * 1000;
  const held: Held = { ...grant, staleAt: staleAt || undefined };
  return tenant.secrets.seal(JSON.stringify(held), row.id, true);
}

/** Returns nothing if none of the operator's keys opens it. */
export function openGrant(tenant: Tenant, row: GrantRow): Held | undefined {
  const text = tenant.secrets.open(row.sealed, row.id, true);
  return text === undefined ? undefined : JSON.parse(text);
}
