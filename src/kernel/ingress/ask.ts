import type { AgentConfig } from "../../config/agent.ts";
import type { Tenant } from "../../sdk/plugin.ts";
import type { JsonObject } from "../../text/json.ts";
import { stopConversation } from "../conversations/control.ts";
import { storeMessage } from "../conversations/inbox.ts";
import type { MessageKey } from "./answers.ts";
import { apiConversationKey, personOf } from "./keys.ts";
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
export async function ask({
  tenant,
  agent,
  userId,
  sessionId,
  text,
  id,
  extra,
}: Question): Promise<MessageKey> {
  await checkBacklog(tenant);
  const stored = await storeMessage(tenant, {
    key: apiConversationKey(agent.id, userId, sessionId),
    id,
    kind: "request",
    person: personOf("api", userId),
    text,
    detail: { mayTeach: true, extra },
  });
  tenant.services.metrics.messages.inc({ tenant: tenant.name, channel: "api", outcome: "accepted" });
  return { channel: "api", id: stored.id };
}

/** What `/stop` does in a chat, for a session whose text is never a command. */
export async function stopAsked({ tenant, agent, userId, sessionId }: Omit<Question, "text">): Promise<void> {
  await tenant.transaction((tx) =>
    stopConversation(tx, apiConversationKey(agent.id, userId, sessionId).sessionKey),
  );
}
