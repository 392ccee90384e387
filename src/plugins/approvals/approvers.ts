// Who may answer a request, and where it is posted so that they see it.

import type { AgentConfig } from "../../config/agent.ts";
import { listed } from "../../kernel/index.ts";
import type { Destination } from "../../sdk/channel.ts";
import type { Tenant, Turn } from "../../sdk/plugin.ts";

type Rules = AgentConfig["approval"];

export interface Approver {
  channel: string;
  /** Their id on the platform, or another that `admins` takes. */
  id: string;
}

/** By default they are the admins of the conversation's channel, and of the one that `notify` names. */
export function approversOf({ channels }: Tenant, { approvers, notify }: Rules, channel: string): Approver[] {
  if (approvers) return approvers.map(splitPerson);
  return [...new Set([channel, notify?.channel ?? channel])].flatMap((name) =>
    (channels.get(name)?.admins ?? []).map((id) => ({ channel: name, id })),
  );
}

export function splitPerson(person: string): Approver {
  const at = person.indexOf(":");
  return { channel: person.slice(0, at), id: person.slice(at + 1) };
}

export function includes(approvers: Approver[], person: string, aliases: string[] = []): boolean {
  const { channel, id } = splitPerson(person);
  return listed(
    approvers.flatMap((approver) => (approver.channel === channel ? approver.id : [])),
    [id, ...aliases],
  );
}

/** Where a request goes besides its own conversation. An approver gets a DM unless a group on their channel has it. */
export function copiesFor({ agent, conversation, actor }: Turn, approvers: Approver[]): Destination[] {
  const { notify } = agent.approval;
  const seenOn = [notify?.channel, conversation.kind === "group" && conversation.channel];
  const direct = approvers.filter(
    (approver) => !seenOn.includes(approver.channel) && !includes([approver], actor.person ?? ""),
  );
  return [...(notify ? [notify] : []), ...direct.map(({ channel, id }) => ({ channel, person: id }))];
}
