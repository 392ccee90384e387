import { isDeepStrictEqual } from "node:util";
import { definitionOf } from "../../config/channels.ts";
import type { Config } from "../../config/schema.ts";
import type { Channel } from "../../sdk/channel.ts";
import { channelStore } from "../ingress/channel-store.ts";
import type { Core, Tenant } from "../services.ts";

/** Opens each tenant's channels. One whose settings have not changed stays open, with its connection. */
export async function openTenants(core: Core, config: Config): Promise<Map<string, Tenant>> {
  const tenants = new Map<string, Tenant>();
  for (const tenant of config.tenants.values()) {
    const before = core.tenants.get(tenant.name);
    const open = new Map<string, Channel>();
    for (const [name, settings] of tenant.channels) {
      const same = before?.locale === tenant.locale && isDeepStrictEqual(before.channels.get(name), settings);
      const context = {
        log: core.log.child({ tenant: tenant.name, channel: name }),
        store: channelStore(core.db, tenant.name, name),
        locale: tenant.locale,
        now: core.now,
      };
      open.set(
        name,
        (same && before.open.get(name)) || (await definitionOf(settings).open(settings, context)),
      );
    }
    tenants.set(tenant.name, { ...tenant, open });
  }
  return tenants;
}
