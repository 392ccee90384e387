// Gathers the plug-ins' connectors. Tools find a token by a connector's name, so one name must mean one address.

import { SetupError } from "../config/error.ts";
import type { Configured } from "../kernel/types.ts";
import type { Connector } from "../sdk/index.ts";

export function connectorsOf(config: Configured): ReadonlyMap<string, Connector> {
  const identity = ({ address, oauth }: Connector): string => JSON.stringify([address, oauth]);
  const found = new Map<string, Connector>();
  for (const connector of config.plugins.flatMap(({ connectors }) => connectors?.(config) ?? [])) {
    const { name } = connector;
    if (identity(found.get(name) ?? connector) !== identity(connector))
      throw new SetupError(`Two different services that people sign in to are named ${name}. Rename one.`);
    if (!found.has(name)) found.set(name, connector);
  }
  return found;
}
