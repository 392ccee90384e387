import type { LlmConfig } from "../../config/agent.ts";
import type { TenantConfig } from "../../config/schema.ts";
import type { Db } from "../../db/database.ts";
import { saveCharges } from "../../kernel/runner/metering.ts";
import { ModelError } from "../../models/model.ts";
import { openModel } from "../../models/registry.ts";
import { withDeadline } from "../../models/retry.ts";
import { localDay } from "../../text/locale.ts";
import { prompt } from "../../text/prompts.ts";
import type { Finding } from "./finding.ts";
import { attempt } from "./finding.ts";

export function checkModel(
  tenant: TenantConfig,
  agent: string,
  llm: LlmConfig,
  db: Db | undefined,
): Promise<Finding> {
  const fix = (error: unknown): string => {
    const status = error instanceof ModelError ? error.detail.status : undefined;
    if (status === 401 || status === 403) return "The provider refused the key. Check llm_config.api_key.";
    if (status === 402 || status === 429)
      return "Check the account's balance and rate limits with the provider.";
    return status && status < 500
      ? "Check llm_config.model, api_type and base_url."
      : "Check llm_config.base_url, and that this machine can reach it.";
  };
  return attempt("model", fix, async () => {
    const model = withDeadline(await openModel({ ...llm, max_tokens: 16 }), 30);
    const messages = [
      { role: "user" as const, content: [{ type: "text" as const, text: prompt("doctor") }] },
    ];
    const { usage } = await model.complete(
      { system: "", tools: [], messages },
      { signal: new AbortController().signal },
    );
    const day = localDay(new Date(), tenant.timezone);
    if (db)
      await saveCharges(db, [
        { ...usage, tenant: tenant.name, agent, purpose: "doctor", model: model.name, day },
      ]);
    return `${model.name} answers`;
  });
}
