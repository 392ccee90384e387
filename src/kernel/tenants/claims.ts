// An API key or a platform account belongs to one tenant at a time, whichever of them changes.
import { expectNoProblems } from "../../config/own-settings.ts";
import type { Rejection, TenantConfig } from "../../config/schema.ts";
import { claimsOf } from "../../config/tenant.ts";
import type { OpenedTenant } from "./open.ts";

/** The name of the tenant that has each claim, by the claim's digest. */
type ClaimOwners = Map<string, string>;

export function ownersOf(tenants: readonly TenantConfig[]): ClaimOwners {
  return new Map(tenants.flatMap((tenant) => claimsOf(tenant).map(({ digest }) => [digest, tenant.name])));
}

/** Throws if one of the tenant's claims is taken. A tenant's admin reads the error, so it does not say by whom. */
export function expectFree(tenant: TenantConfig, isTaken: (digest: string) => boolean): void {
  const taken = claimsOf(tenant).filter(({ digest }) => isTaken(digest));
  expectNoProblems(taken.map(({ path, shown }) => [path, `${shown} is already in use`]));
}

/** Adds a tenant's claims to `owners`, or throws if another tenant has one of them. */
export function takeClaims(tenant: TenantConfig, owners: ClaimOwners): void {
  expectFree(tenant, (digest) => (owners.get(digest) ?? tenant.name) !== tenant.name);
  for (const { digest } of claimsOf(tenant)) owners.set(digest, tenant.name);
}

/**
 * A rejected tenant keeps its old keys and accounts. This rejects each candidate whose new settings name one of
 * them, and returns those candidates. They then keep their own old ones, which may reject others in turn.
 */
export function withdrawClashing(
  candidates: Map<string, OpenedTenant>,
  rejected: Rejection[],
  inForce: (name: string) => TenantConfig | undefined,
): OpenedTenant[] {
  const wanted = ownersOf([...candidates.values()].map(({ tenant }) => tenant));
  const withdrawn: OpenedTenant[] = [];
  for (const { tenant: name } of rejected) {
    const old = candidates.has(name) ? undefined : inForce(name);
    for (const { digest } of old ? claimsOf(old) : []) {
      const other = wanted.get(digest) ?? "";
      const candidate = candidates.get(other);
      if (!candidate) continue;
      candidates.delete(other);
      withdrawn.push(candidate);
      rejected.push({
        tenant: other,
        message: `${name} keeps its old settings, which hold a key or account that ${other} now names.`,
      });
    }
  }
  return withdrawn;
}
