// The lobby stands for the shared apps themselves. It is a tenant with no agent, so that their connections, cursors
// and own notices have the leases, store and outbox that any tenant's do.

import { randomUUID } from "node:crypto";
import type { Deployment, TenantConfig } from "../../config/schema.ts";
import { tenantSchema } from "../../config/schema.ts";
import { SHARED } from "../../config/shared.ts";
import type { Accepted, Incoming } from "../../sdk/receiving.ts";
import type { Button } from "../../sdk/sending.ts";
import { type Locale, t } from "../../text/locale.ts";
import { openConversation } from "../conversations/inbox.ts";
import { queueText } from "../delivery/outbox.ts";
import { channelStore } from "../ingress/channel-store.ts";
import { channelConversationKey } from "../ingress/keys.ts";
import type { Tenant } from "../types.ts";
import type { Choice } from "./choose.ts";
import type { RouteTable } from "./routing.ts";

const MOST_LISTED = 50;
const MOST_BUTTONS = 8;
/** One chat gets this many notices, so that nobody can spend the app's rate with them. */
const NOTICES = { everyMs: 3000, burst: 20 };

export interface Notice {
  text: string;
  buttons?: Button[];
}

export function lobbyConfig({ shared }: Deployment): TenantConfig {
  return {
    ...tenantSchema("", []).parse({ agents: {} }),
    ...{
      name: SHARED,
      settingsVersion: "",
      api_keys: [],
      agentKeys: [],
      ownChannels: [],
      pluginSettings: {},
    },
    ...{ agents: new Map(), models: new Map() },
    locale: [...shared.values()][0]?.locale ?? "en",
    channels: new Map([...shared].map(([name, { channel }]) => [name, channel])),
  };
}

/** Answers a message that goes to no tenant. Nothing that it said is stored. */
export async function tell(
  lobby: Tenant,
  { name, settings }: RouteTable,
  { scope, address, gesture }: Incoming,
  { text, buttons }: Notice,
): Promise<Accepted | undefined> {
  if (gesture === "reaction") return undefined;
  const key = channelConversationKey(SHARED, settings.channel.type, name, scope);
  const free = await channelStore(lobby.db, SHARED, name).reserve(`notices:${key.audience}`, NOTICES, 0);
  if (free === undefined) return undefined;
  // A sent notice's conversation is removed at once, so each notice in a group has its own.
  if (key.kind === "group") key.sessionKey += `:notice:${randomUUID()}`;
  const id = await openConversation(lobby, key);
  await queueText(lobby, { conversation: { ...key, id }, address }, text, buttons);
  return { id, sessionKey: key.sessionKey, duplicate: false, command: { reply: text } };
}

export function teamList(
  locale: Locale,
  { teams, current, why }: Extract<Choice, { action: "list" }>,
  id: string,
): Notice {
  if (teams.length === 0) return { text: t(locale, "team.none", { id }) };
  const lines = teams
    .slice(0, MOST_LISTED)
    .map((team) => `- \`/team ${team}\`${team === current ? ` ${t(locale, "team.current")}` : ""}`);
  if (teams.length > MOST_LISTED)
    lines.push(`- ${t(locale, "team.more", { more: teams.length - MOST_LISTED })}`);
  return {
    text: `${t(locale, `team.${why}`)}\n\n${lines.join("\n")}`,
    buttons: teams.slice(0, MOST_BUTTONS).map((team) => ({ label: team, command: `/team ${team}` })),
  };
}
