// Feishu's directory, search, calendar, tasks, documents and Bases, each as the person who asks.

import {
  type Connector,
  declaredTools,
  definePlugin,
  isChat,
  type TenantSettings,
  userScopes,
  withSubAgents,
} from "../../sdk/index.ts";
import { baseRecords } from "./bases.ts";
import { calendar } from "./calendar.ts";
import { checkScopes } from "./check.ts";
import { writeDocument } from "./documents.ts";
import { toolFor } from "./feishu.ts";
import { officeKey, userScopesFor } from "./key.ts";
import { findPeople } from "./people.ts";
import { searchOffice } from "./search.ts";
import { createTask, listTasks } from "./tasks.ts";
import { t } from "./words.ts";

export { officeKey, userScopesFor } from "./key.ts";

const TOOLS = [findPeople, searchOffice, calendar, createTask, listTasks, writeDocument, baseRecords];

export default definePlugin({
  name: "office",
  agentKeys: [officeKey],
  extensions: [
    declaredTools.add((agent) => (officeKey.of(agent) ? TOOLS.map(({ name }) => name) : [])),
    userScopes.add((agents, channel) => userScopesFor(agents.map(officeKey.of), channel)),
  ],
  connectors,
  check: (tenant) => checkScopes(tenant, connectors(tenant)),
  attention: (tenant, locale) =>
    channelsIn(tenant)
      .filter((name) => !tenant.channels.has(name))
      .map((name) => ({
        kind: "stop",
        text: t(locale, "noChannel", { name }),
        path: "/settings/connect/feishu",
      })),
  tools(turn) {
    const office = officeKey.of(turn.agent);
    const api = office && turn.tenant.channels.get(office.channel)?.api;
    // Only the channel's own people can sign in. A rehearsal has no channel, and must see what a chat would.
    if (!api || (isChat(turn.conversation) && ![office.channel, "api"].includes(turn.conversation.channel)))
      return [];
    return TOOLS.filter(({ name }) => office.tools.includes(name)).map((tool) =>
      toolFor(turn, office.channel, api, tool),
    );
  },
});

const officesIn = ({ agents }: TenantSettings) =>
  withSubAgents(agents.values()).flatMap((agent) => officeKey.of(agent) ?? []);

const channelsIn = (tenant: TenantSettings): string[] => [
  ...new Set(officesIn(tenant).map(({ channel }) => channel)),
];

/** One sign-in covers the office tools of all the agents on a channel. */
function connectors(tenant: TenantSettings): Connector[] {
  return channelsIn(tenant).flatMap((name) => {
    const { api, shared } = tenant.channels.get(name) ?? {};
    if (!api) return [];
    const scopes = userScopesFor(officesIn(tenant), name);
    return { name, channel: name, address: api.app, shared: !!shared, device: { ...api.signIn, scopes } };
  });
}
