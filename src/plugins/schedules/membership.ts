import type { ConversationKey, Tenant } from "../../sdk/index.ts";
import { chatIdOf } from "../knowledge/index.ts";

/** Whether the platform lists the person in this group. A look-up that fails says no. */
export async function isListedIn(
  tenant: Tenant,
  person: string | null,
  conversation: ConversationKey,
): Promise<boolean> {
  const id = conversation.kind === "group" && chatIdOf(tenant, conversation);
  return !!person && !!id && (await tenant.people.memberships(person, [id])).includes(id);
}
