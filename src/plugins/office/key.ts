// An agent's `office`.

import { defineAgentKey, trimmedString, z } from "../../sdk/index.ts";

const PEOPLE = ["contact:user:search", "contact:contact.base:readonly", "contact:user.base:readonly"];
const WIKI_LINKS = "wiki:node:read";

/** The scopes that each tool needs of a person. */
const SCOPES = {
  find_people: [
    ...PEOPLE,
    "contact:user.department:readonly",
    "contact:user.employee:readonly",
    "contact:department.base:readonly",
  ],
  search_office: ["search:docs:read", "search:message", "docx:document:readonly", WIKI_LINKS],
  calendar: [
    ...PEOPLE,
    "calendar:calendar:read",
    "calendar:calendar.free_busy:read",
    ...["read", "create", "update", "delete"].map((right) => `calendar:calendar.event:${right}`),
    "vc:room:readonly",
  ],
  create_task: [...PEOPLE, "task:task:write"],
  list_tasks: ["task:task:read"],
  write_document: [
    "docx:document:create",
    "docx:document:readonly",
    "docx:document:write_only",
    "docx:document.block:convert",
    WIKI_LINKS,
  ],
  base_records: [
    ...PEOPLE,
    "base:table:read",
    "base:field:read",
    "base:record:retrieve",
    "base:record:create",
    "base:record:update",
    WIKI_LINKS,
  ],
};

export type ToolName = keyof typeof SCOPES;

const NAMES = Object.keys(SCOPES) as ToolName[];

const schema = z.strictObject({ channel: trimmedString, tools: z.array(z.enum(NAMES)).default(NAMES) });

export const officeKey = defineAgentKey({
  name: "office",
  schema: schema.optional(),
  check(office, channels, selfService) {
    const type = office && channels.get(office.channel)?.type;
    return !office || type === "feishu" || (!type && selfService)
      ? []
      : [[["channel"], "must name one of this tenant's Feishu channels"]];
  },
});

export function scopesFor(tools: readonly ToolName[]): string[] {
  return [...new Set(tools.flatMap((tool) => SCOPES[tool]))];
}

/** Returns the user scopes that a channel's app needs for these values of `office`. */
export function userScopesFor(offices: unknown[], channel: string): string[] {
  const tools = offices.flatMap((written) => {
    const office = schema.safeParse(written).data;
    return office?.channel === channel ? office.tools : [];
  });
  return tools.length ? [...scopesFor(tools), "offline_access"] : [];
}
