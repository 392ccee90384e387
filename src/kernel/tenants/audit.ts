import type { Db } from "../../db/database.ts";
import { audit } from "./tables.ts";

export interface Actor {
  tenant: string;
  actor: string;
}

/** For a change, pass the transaction that makes it. */
export async function recordAudit(
  db: Db,
  { tenant, actor }: Actor,
  action: string,
  target: string,
): Promise<void> {
  await db.insert(audit).values({ tenant, actor, action, target });
}
