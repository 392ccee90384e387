// Breaks the guarantees from inside the database, to show that the checker notices.
import postgres from "postgres";
import { HANDBOOK } from "./documents.ts";

/** The table and event of a trigger, and what it does to the new row. */
const SABOTAGE = {
  /** `doubled`: no message is known again. */
  keys: ["insert on talaria.messages", "new.source_id := null"],
  /** `leaked`: all of a channel's chats share their files, notes and search. */
  audiences: [
    "insert on talaria.conversations",
    "new.audience := regexp_replace(new.audience, ':[^:]*:[^:]*$', ':group:all')",
  ],
  /** `unsteered` and `wrong_person`: each order to restart comes from someone new. */
  actors: [
    "insert on talaria.messages",
    "if new.text like '%] restart' then new.person := new.channel || ':' || new.seq; end if",
  ],
  /** `remembered`: no step says whose words it holds. */
  sources: ["insert on talaria.steps", "new.sources := '{}'"],
  /** `lost`: a document that goes missing takes its text out of conversations. */
  absence: [
    "update on talaria.knowledge_documents",
    `if new.missing then update talaria.steps set body = replace(body::text, '${HANDBOOK}', 'erased')::json where body::text like '%${HANDBOOK}%'; end if`,
  ],
  /** `inherited`: a deleted tenant's usage stays. A trigger that returns no row cancels a deletion. */
  deletions: ["delete on talaria.usage", "if old.tenant <> 'remade' then return old; end if"],
  /** `unreported`: no conversation knows that it has tasks. */
  children: ["update on talaria.conversations", "new.has_children := false"],
  /** `forgotten`: a fold keeps nothing of what it replaces. */
  summaries: [
    "insert on talaria.steps",
    `if new.body->>'kind' = 'summary' then new.body := (new.body::jsonb || '{"text": "Nothing."}')::json; end if`,
  ],
  /** `misrouted`: a shared channel forgets whose each question was. */
  owners: [
    "insert on talaria.shared_owners",
    "if new.tenant <> '_shared' and new.key not like 'pick:%' then new.key := gen_random_uuid(); end if",
  ],
  /** `wrong_account`: whoever connects gets the token of someone who is connected already. */
  tokens: [
    "insert on talaria.connections",
    `perform pg_advisory_xact_lock(1);
      new.grant_id := coalesce((select grant_id from talaria.connections where tenant = new.tenant limit 1), new.grant_id)`,
  ],
  /** `exposed`: each personal answer counts as shared. */
  shares: ["update on talaria.moved_work", "new.shared := true"],
  /** `unrevoked`: a grant that nothing needs is never looked at again. */
  revocations: ["update on talaria.grants", "new.check_at := null"],
  /** `ran_twice`: a later /approve finds the call waiting again. */
  approvals: [
    "insert on talaria.messages",
    `if new.source_id like 'approval:%' then new.source_id := null; end if;
      if new.text like '/approve % again' then update talaria.waits set status = 'pending' where conversation_id = new.conversation_id; end if`,
  ],
};

export async function sabotage(databaseUrl: string) {
  const sql = postgres(databaseUrl, { max: 1, onnotice() {} });
  for (const [name, [event, action]] of Object.entries(SABOTAGE)) {
    await sql.unsafe(`create function sabotage_${name}() returns trigger language plpgsql as $f$ begin ${action}; return new; end $f$;
      create trigger sabotage_${name} before ${event} for each row execute function sabotage_${name}()`);
  }
  await sql.end();
}
