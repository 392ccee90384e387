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
      const { unmatched, leftOut } = await fetchSpec(tenant, api, new AbortController().signal);
      const warnings = [
        ...unmatched.map((pattern) => `include has ${pattern}, which matches no operationId`),
        ...leftOut.map(({ id, reason }) => `the tool ${id} is left out: ${reason}`),
      ];
      for (const text of warnings) findings.push({ subject, level: "warn", text });
      if (warnings.length === 0) findings.push({ subject, level: "ok", text: "it was read" });
    } catch (error) {
      findings.push({ subject, level: "fail", text: messageOf(error) });
    }
  }
  return findings;
}
