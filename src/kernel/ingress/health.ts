// A channel's health comes from its own traffic, so checking it costs no platform quota.
import { sql } from "drizzle-orm";
import { rows } from "../../db/database.ts";
import type { Channel } from "../../sdk/channel.ts";
import type { Core, Tenant } from "../services.ts";

const NOTE_EVERY_MS = 5000;
const lastNoted = new WeakMap<Channel, number>();

/** Throttled, or every message of a channel would queue on one row. */
export function noteArrival(core: Core, tenant: Tenant, channel: string): void {
  const open = tenant.open.get(channel);
  if (!open || Date.now() - (lastNoted.get(open) ?? 0) < NOTE_EVERY_MS) return;
  lastNoted.set(open, Date.now());
  void core.tasks.run("noting an arrival", () =>
    rows(
      core.db,
      sql`insert into talaria.channel_state (tenant, channel, last_message_at) values (${tenant.name}, ${channel}, now())
        on conflict (tenant, channel) do update set last_message_at = now()`,
    ),
  );
}
