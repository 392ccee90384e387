// The one statement that gives a shared channel's message to an owner, once and only on the facts that were assumed.

import { sql } from "drizzle-orm";
import { SHARED } from "../../config/shared.ts";
import { type Db, rows } from "../../db/database.ts";
import type { Incoming } from "../../sdk/receiving.ts";
import { splitCommand } from "../ingress/commands.ts";
import { personOf } from "../ingress/keys.ts";
import { isDeactivated } from "../ingress/tables.ts";
import type { Facts } from "./choose.ts";
import { codeKeys, ownerOf, pickKey } from "./owners.ts";
import { type RouteTable, versionOf } from "./routing.ts";

export interface Claim extends Facts {
  version: number;
  /** Whose the message already was. */
  taken: string | null;
  /** Whose the message is that it edits. */
  edited: string | null;
  /** The facts were as assumed, and the message is now the owner's. */
  won: boolean;
}

export interface Claiming {
  /** With none, the facts are only read. */
  owner: string | null;
  assumed: Facts;
  /** The statement commits by itself. The commit that stores the message puts it on the disk, so it need not wait. */
  alone: boolean;
}

export async function claim(
  db: Db,
  { name, stored }: RouteTable,
  incoming: Incoming,
  { owner, assumed, alone }: Claiming,
): Promise<Claim> {
  const { sourceId = null, replyTo, editOf, sender, scope, text, gesture } = incoming;
  const isDm = scope.kind === "dm";
  const command = isDm ? splitCommand(text.slice(0, 200)) : undefined;
  const codes = command ? codeKeys(`/${command.name} ${command.args}`, sender.id).slice(0, 2) : [];
  const refers = (isDm || gesture) && replyTo ? [...codes, replyTo] : codes;
  const [row] = await rows<Claim>(
    db,
    sql`with facts as materialized (
        select ${versionOf(name)} as version, ${isDeactivated(SHARED, personOf(name, sender.id))} as deactivated,
          nullif(${ownerOf(name, refers)}, ${SHARED}) as owner, ${ownerOf(name, isDm ? [pickKey(sender.id)] : [])} as pick,
          ${ownerOf(name, sourceId ? [sourceId] : [])} as taken, nullif(${ownerOf(name, editOf ? [editOf] : [])}, ${SHARED}) as edited,
          case when ${alone} then set_config('synchronous_commit', 'off', true) end as waits),
      fitting as (
        select from facts where ${owner}::text = coalesce(edited, ${owner}) and (version, deactivated, owner, pick)
          is not distinct from (${stored.version}::int, ${assumed.deactivated}::boolean, ${assumed.owner}::text, ${assumed.pick}::text)),
      claim as (
        insert into talaria.shared_owners (channel, key, tenant)
        select ${name}, ${sourceId}::text, ${owner} from fitting where ${sourceId}::text is not null on conflict do nothing returning 1)
      select version, deactivated, owner, pick, taken, edited,
        exists (select 1 from claim union all select 1 from fitting where ${sourceId}::text is null) as won from facts`,
  );
  if (!row) throw new Error("The claim gave no row.");
  return row;
}
