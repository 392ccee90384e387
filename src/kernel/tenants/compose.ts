// Joins the operator's settings for a tenant with what is stored for it, or with a draft.
import { layOver } from "../../config/lay-over.ts";
import { isToolHost, serviceUrls } from "../../config/own-services.ts";
import {
  expectGuardsKept,
  expectNoProblems,
  fieldsOfKind,
  NOTHING_OWN,
  type OwnConfig,
  withoutWithdrawn,
} from "../../config/own-settings.ts";
import type { Deployment, TenantConfig } from "../../config/schema.ts";
import type { Problem } from "../../config/source.ts";
import { versionOf } from "../../config/tenant.ts";
import type { ChannelDefinition } from "../../sdk/channel.ts";
import { expectUnlocked, ownOf, type StoredTenant } from "./stored.ts";

/** The name of the admin key that a tenant is made with. */
const FIRST_KEY = "owner";

/** Where a tenant's settings come from. */
export interface SettingsOrigin {
  /** The operator's settings: the file's, or the template's. */
  base: TenantConfig;
  template?: TenantConfig;
  stored: StoredTenant | undefined;
}

export function fromTemplate(
  template: TenantConfig,
  { tenant: name, keyDigest }: Pick<StoredTenant, "tenant" | "keyDigest">,
): TenantConfig {
  const api_keys = [
    { name: FIRST_KEY, role: "admin" as const, digest: keyDigest ?? "" },
    ...template.api_keys,
  ];
  return { ...template, name, template: template.name, api_keys };
}

/** The tenant's own settings as they apply now. Without `self_service` they stay stored, and do not apply. */
export function currentOwn(
  { base, stored }: SettingsOrigin,
  deployment: Deployment,
): ReturnType<typeof ownOf> {
  return base.self_service ? withoutWithdrawn(base, ownOf(stored?.current, deployment)) : NOTHING_OWN;
}

export function compose(
  origin: SettingsOrigin,
  definitions: readonly ChannelDefinition[],
  deployment: Deployment,
): TenantConfig {
  const { base, stored } = origin;
  if (!base.self_service) return base;
  expectGuardsKept(base, stored?.current?.settings ?? {});
  return layOver(
    base,
    definitions,
    expectUnlocked(currentOwn(origin, deployment)),
    String(stored?.version ?? 0),
  );
}

/**
 * The stand-in for a tenant whose own settings cannot be used: enough for its admin to sign in and mend them. It
 * runs nothing, because the operator's settings alone may be looser than its own.
 */
export function withoutOwn(base: TenantConfig): TenantConfig {
  const api_keys = base.template ? base.api_keys.slice(0, 1) : base.api_keys;
  return { ...base, api_keys, channels: new Map(), halted: true };
}

/** Checks settings that are not saved yet, their addresses included. Throws `BadFields`. */
export async function composeDraft(
  base: TenantConfig,
  definitions: readonly ChannelDefinition[],
  { network }: Deployment,
  own: OwnConfig,
): Promise<TenantConfig> {
  const config = layOver(base, definitions, own, `draft-${versionOf(own.settings)}`);
  const urls = [
    ...fieldsOfKind(own.settings, definitions, "url").map(({ path, value }) => ({
      path: ["channels", ...path],
      value,
    })),
    ...serviceUrls(base, own.settings).filter(({ value }) => isToolHost(base.tool_hosts, value)),
  ].filter(({ value }) => URL.canParse(value));
  const problems = await Promise.all(
    urls.map(async ({ path, value }): Promise<Problem[]> => {
      const { whyPrivate } = await import("../../network/guard.ts");
      const problem = await whyPrivate(new URL(value), network.allow_private);
      return problem ? [[path, problem]] : [];
    }),
  );
  expectNoProblems(problems.flat());
  return config;
}
