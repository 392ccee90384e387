import type { AgentConfig } from "../config/agent.ts";
import type { JsonObject } from "../text/json.ts";
import type { Core, Tenant } from "../turns/core.ts";
import type { MessageKey } from "./answers.ts";
import { announce, storeMessage } from "./inbox.ts";
import { apiHome, personOf } from "./keys.ts";
import { checkBacklog } from "./limits.ts";

export interface Question {
  tenant: Tenant;
  agent: AgentConfig;
  userId: string;
  sessionId: string;
  text: string;
  /** The message's id, for a caller that listens before it asks. */
  id?: string;
  extra?: JsonObject;
}

/** Puts a message from the API or a terminal into the pipeline. `awaitAnswer` takes the result. */
export async function ask(
  core: Core,
  { tenant, agent, userId, sessionId, text, id, extra }: Question,
): Promise<MessageKey> {
  await checkBacklog(core, core.db, tenant);
  const stored = await storeMessage(core.db, {
    tenant: tenant.name,
    home: apiHome(agent.id, userId, sessionId),
    id,
    kind: "request",
    person: personOf("api", userId),
    text,
    detail: { mayTeach: true, extra },
  });
  announce(core, stored, tenant.name);
  core.metrics.messages.inc({ tenant: tenant.name, channel: "api", outcome: "accepted" });
  return { tenant: tenant.name, channel: "api", id: stored.id };
}
