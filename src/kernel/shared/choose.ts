// The one place that decides which tenant a shared channel's message is for. It is pure, and denies by default.

import type { Incoming } from "../../sdk/receiving.ts";
import { isAllowed } from "../ingress/admit.ts";
import { splitCommand } from "../ingress/commands.ts";
import { chatIdOf, idsOf, isOpenTo, type RouteTable } from "./routing.ts";

/** What the database says of a message and its sender. */
export interface Facts {
  /** The tenant of the message that it replies to, or of the code that it names. */
  owner: string | null;
  /** The tenant that the sender last chose. */
  pick: string | null;
  deactivated: boolean;
}

export type Choice =
  | { action: "pass" | "pick" | "bind" | "bound" | "closed"; tenant: string }
  /** The person is shown their teams. `why` says what they did. */
  | {
      action: "list";
      teams: string[];
      current?: string;
      why: "asked" | "unknown" | "unpicked" | "lost" | "stray";
    }
  /** `learn` means that the choice depends on the sender's departments. */
  | { action: "ignore" | "unbound" | "learn" };

/** Reads `/team`, `/team NAME` and `/team NAME TEXT`. */
export function parseTeam(text: string): { name?: string; rest?: string } | undefined {
  const command = splitCommand(text);
  if (command?.name !== "team") return undefined;
  const [, name, rest] = /^(\S+)(?:\s+(.+))?$/s.exec(command.args) ?? [];
  return {
    name: name
      ?.normalize("NFKC")
      .replace(/[`'"*[\].。]/g, "")
      .toLowerCase(),
    rest,
  };
}

export function choose(table: RouteTable, incoming: Incoming, facts: Facts): Choice {
  if (facts.deactivated) return { action: "ignore" };
  return incoming.scope.kind === "dm" ? inDm(table, incoming, facts) : inGroup(table, incoming, facts);
}

function inGroup({ tenantOfChat, settings }: RouteTable, incoming: Incoming, { owner }: Facts): Choice {
  const { sender, addressed, gesture, text } = incoming;
  if (!isAllowed(settings.channel, incoming)) return { action: "ignore" };
  const tenant = tenantOfChat.get(chatIdOf(incoming));
  const team = sender.human && addressed ? parseTeam(text) : undefined;
  if (gesture && owner && owner !== tenant) return { action: "closed", tenant: owner };
  if (tenant) return { action: team ? "bound" : "pass", tenant };
  if (team?.name) return { action: "bind", tenant: team.name };
  return { action: sender.human && addressed ? "unbound" : "ignore" };
}

function inDm(table: RouteTable, incoming: Incoming, { owner, pick }: Facts): Choice {
  const { sender, text, replyTo, gesture } = incoming;
  if (!sender.human) return { action: "ignore" };
  // A command may follow up what a team has posted here, and that team then admits it or not.
  const mayFollowUp = owner && splitCommand(text);
  if (!mayFollowUp && !isAllowed(table.settings.channel, incoming))
    return { action: "list", teams: [], why: "asked" };
  const team = parseTeam(text);
  // The owner of an old message is forgotten, and a reply to it may be meant for any team.
  const isStray = !team && !owner && !!replyTo && !gesture;
  const wanted = team || isStray ? team?.name : (owner ?? pick ?? table.settings.default);
  const isOpen = wanted !== undefined && isOpenTo(table, wanted, sender);
  if (wanted && isOpen) return { action: team && !team.rest ? "pick" : "pass", tenant: wanted };
  const { ids, whole } = idsOf(table, sender);
  if (!whole) return { action: "learn" };
  if (owner && !team) return { action: "closed", tenant: owner };
  const teams = [...new Set(ids.flatMap((id) => [...(table.openTo.get(id) ?? [])]))].sort();
  const usual = pick ?? teams.find((name) => name === table.settings.default || teams.length === 1);
  const current = teams.find((name) => name === usual);
  if (team) return { action: "list", teams, current, why: team.name ? "unknown" : "asked" };
  if (isStray && teams.length > 1) return { action: "list", teams, current, why: "stray" };
  // What was meant for a team that has been closed to them must not go to another.
  return current
    ? { action: "pass", tenant: current }
    : { action: "list", teams, why: pick ? "lost" : "unpicked" };
}
