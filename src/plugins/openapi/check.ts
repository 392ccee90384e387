// Fetches each OpenAPI file that comes from an address. One on disk was checked with the settings.

import type { Finding, TenantSettings } from "../../sdk/index.ts";
import { messageOf } from "../../sdk/text.ts";
import type { Api } from "./key.ts";
import { fetchSpec } from "./remote.ts";

export async function checkFiles(tenant: TenantSettings, apis: Api[]): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const api of apis.filter(({ spec }) => typeof spec === "string")) {
    const subject = `OpenAPI tools of ${tenant.name}/${api.name}`;
    try {
      const { unmatched } = await fetchSpec(tenant, api, new AbortController().signal);
      findings.push(
        unmatched.length
          ? {
              subject,
              level: "warn",
              text: `include has ${unmatched.join(", ")}, which matches no operationId`,
            }
          : { subject, level: "ok", text: "it was read" },
      );
    } catch (error) {
      findings.push({ subject, level: "fail", text: messageOf(error) });
    }
  }
  return findings;
}
