import type { Tenant } from "../../sdk/plugin.ts";
import { audit } from "./tables.ts";

/** `actor` is a person or the name of a key. For a change, pass the transaction that makes it. */
export async function recordAudit(
  { db, name }: Tenant,
  actor: string,
  action: string,
  target: string,
): Promise<void> {
  await db.insert(audit).values({ tenant: name, actor, action, target });
}
