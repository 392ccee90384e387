// From a channel's parsed message to a stored one.
import { eq } from "drizzle-orm";
import { type Accepted, type Incoming, Refusal } from "../channels/channel.ts";
import type { AgentConfig } from "../config/agent.ts";
import { findAgent } from "../config/schema.ts";
import type { Db } from "../db/database.ts";
import { conversations, type MessageKind, messages } from "../db/schema/conversations.ts";
import { commandsOf } from "../turns/commands.ts";
import type { Core, Tenant } from "../turns/core.ts";
import type { Command } from "../turns/feature.ts";
import { deliver, queueText } from "../turns/outbox.ts";
import { admit, type Decision, isAdmin, settingsFor } from "./admit.ts";
import { noteArrival } from "./health.ts";
import { announce, type Entry, type Stored, storeMessage } from "./inbox.ts";
import { channelHome, personOf } from "./keys.ts";
import { checkBacklog } from "./limits.ts";

/** One channel's way in. `db` is the pool, or the transaction that also moves the channel's cursor. */
export interface Door {
  core: Core;
  db: Db;
  tenant: Tenant;
  channel: string;
  afterCommit(action: () => void): void;
}

export async function receive(door: Door, incoming: Incoming): Promise<Accepted | undefined> {
  const { core, db, tenant, channel } = door;
  const config = tenant.channels.get(channel);
  const settings = config && settingsFor(config, incoming.chatIds);
  const agent = findAgent(tenant, settings?.agent);
  if (!config || !settings || !agent) throw new Refusal(404, "not_found", "No such channel.");
  const count = (outcome: string): void =>
    door.afterCommit(() => {
      core.metrics.messages.inc({ tenant: tenant.name, channel, outcome });
      noteArrival(core, tenant, channel);
    });

  const decision = admit(config, incoming, commandsOf(core.features));
  if (decision.action === "ignore") return void count("ignored");
  const admin = isAdmin(config, incoming);
  const entry: Entry = {
    tenant: tenant.name,
    home: channelHome(agent.id, config.type, channel, incoming.place),
    sourceId: incoming.sourceId,
    kind: kindOf(decision, incoming),
    person: incoming.sender.id ? personOf(channel, incoming.sender.id) : undefined,
    speaker: incoming.sender.name,
    text: incoming.text,
    detail: {
      address: incoming.address,
      admin,
      mayTeach: admin || settings.teach === "everyone" || incoming.place.kind !== "group",
      observe: settings.observe,
      extra: incoming.extra,
    },
  };
  if (decision.action === "respond") await checkBacklog(core, db, tenant);
  const stored =
    decision.action === "command" && !decision.command.queued
      ? await db.transaction((tx) => runAtOnce({ ...door, db: tx }, agent, entry, decision))
      : await storeMessage(db, entry);
  if (entry.kind !== "observed") door.afterCommit(() => announce(core, stored, tenant.name));
  count(stored.duplicate ? "duplicate" : "accepted");
  return stored;
}

function kindOf(decision: Decision, { place }: Incoming): MessageKind {
  if (decision.action === "command") return decision.command.queued ? "queued_command" : "command";
  if (decision.action === "observe") return "observed";
  return place.kind === "webhook" ? "request" : "chat";
}

/** The command, its effect and its reply are one commit, so a redelivery repeats none of them. */
async function runAtOnce(
  { core, db: tx, tenant, afterCommit }: Door,
  agent: AgentConfig,
  entry: Entry,
  { command, args }: { command: Command; args: string },
): Promise<Stored> {
  const stored = await storeMessage(tx, entry);
  if (stored.duplicate) return stored;
  const [row] = await tx
    .select({ conversation: conversations, message: messages })
    .from(messages)
    .innerJoin(conversations, eq(conversations.id, messages.conversationId))
    .where(eq(messages.id, stored.id));
  if (!row) throw new Error("The stored command was not found.");
  const reply = await command.run({ core, tx, tenant, agent, args, afterCommit, ...row });
  await queueText(tx, tenant, row.conversation, entry.detail?.address ?? {}, reply);
  afterCommit(() => void core.tasks.run("a delivery", () => deliver(core, stored.conversationId)));
  return stored;
}
