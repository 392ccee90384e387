import { sql } from "drizzle-orm";
import type { AgentConfig } from "../../config/agent.ts";
import { rows } from "../../db/database.ts";
import type { JsonObject } from "../../text/json.ts";
import { announce, storeMessage } from "../conversations/inbox.ts";
import type { Core, Tenant } from "../services.ts";
import type { MessageKey } from "./answers.ts";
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

/** What `/stop` does in a chat, for a session whose text is never a command. */
export async function stopAsked(
  core: Core,
  { tenant, agent, userId, sessionId }: Omit<Question, "text">,
): Promise<void> {
  const { sessionKey } = apiHome(agent.id, userId, sessionId);
  const stopped = await rows<{ id: string }>(
    core.db,
    sql`update talaria.conversations set last_seq = last_seq + 1, stop_seq = last_seq + 1, paused = false, not_before = null, wake_due = now()
      where tenant = ${tenant.name} and session_key = ${sessionKey} and pending > 0 returning id`,
  );
  for (const { id } of stopped) core.signals.publish(`stop:${id}`);
}
