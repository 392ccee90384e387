// Feishu refuses a whole sign-in over one scope that the app lacks, so `doctor` looks for them first.

import { type Connector, type Finding, type TenantSettings, z } from "../../sdk/index.ts";

const GRANTED = 1;
const listed = z.object({
  scopes: z.array(
    z.object({ scope_name: z.string(), grant_status: z.number(), scope_type: z.string().optional() }),
  ),
});

export function checkScopes(tenant: TenantSettings, connectors: Connector[]): Promise<Finding[]> {
  return Promise.all(
    connectors.map(async ({ name, address, device }): Promise<Finding> => {
      const subject = `Office tools of ${tenant.name}/${name}`;
      const found = await tenant.channels
        .get(name)
        ?.api?.get({ path: "/application/v6/scopes" }, listed)
        .catch(() => undefined);
      if (!found)
        return {
          subject,
          level: "skip",
          text: "Feishu did not list the app's user scopes, so they are unchecked",
        };
      const granted = found.scopes.filter(
        ({ grant_status, scope_type }) => grant_status === GRANTED && scope_type === "user",
      );
      const missing =
        device?.scopes?.filter((scope) => !granted.some(({ scope_name }) => scope_name === scope)) ?? [];
      if (missing.length === 0)
        return { subject, level: "ok", text: "the app has the user scopes that they need" };
      const fix = `Run talaria feishu setup, or add them at ${address}/auth and publish a version.`;
      return { subject, fix, level: "fail", text: `the app lacks these user scopes: ${missing.join(", ")}` };
    }),
  );
}
