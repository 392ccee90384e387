// What an app needs from Feishu. The scan, `doctor` and the manual all follow this table.
import type { FeishuConfig } from "./settings.ts";

/** The settings that decide what is needed. `sources` are the kinds of knowledge that are read through the channel. */
export type Uses = Pick<
  FeishuConfig,
  "streaming" | "reactions" | "respond" | "chats" | "allow" | "admins"
> & {
  sources?: string[];
  /** What the tools that act as a person need of that person. */
  userScopes?: string[];
};

export interface Need {
  /** The narrowest scope that will do. */
  scope: string;
  /** Each of these will do too. Scopes that are joined by `+` do only together. */
  wider?: string[];
  /** The events that it lets the app subscribe to. */
  events?: string[];
  /** What happens without it. */
  loss: string;
  /** `fail` if a reply or a setting depends on it, and `false` if nothing does. */
  level: "fail" | "warn" | false;
  /** The setting that makes it unnecessary. */
  unless?: string;
  /** A call that changes nothing, and is refused for the scope before its made-up ids are read. */
  probe?: [method: string, path: string];
}

const ALL_CHATS = ["im:chat:readonly", "im:chat"];

export function needsOf({ streaming, reactions, respond, chats, allow, admins, sources = [] }: Uses): Need[] {
  const unasked = [respond, ...Object.values(chats).map((chat) => chat.respond)].includes("always");
  const userIds = [...allow, ...admins].some((id) => /^(?!o[unc]_)[\w.-]+$/.test(id));
  const documents = (loss: string, ...scopes: string[]): Need[] =>
    scopes.map((scope) => ({ scope, loss, level: sources.length > 0 && "warn" }));
  return [
    {
      scope: "im:message:send_as_bot",
      wider: ["im:message", "im:message:send"],
      loss: "the bot cannot reply",
      level: "fail",
      probe: ["POST", "/im/v1/messages/om_doctor/reply"],
    },
    {
      scope: "im:message.p2p_msg:readonly",
      wider: ["im:message.p2p_msg"],
      events: ["im.message.receive_v1"],
      loss: "no DM arrives",
      level: "fail",
    },
    {
      scope: "im:message.group_at_msg:readonly",
      wider: ["im:message.group_at_msg", "im:message.group_msg"],
      loss: "no mention in a group arrives",
      level: "fail",
    },
    {
      scope: "im:message.group_msg",
      wider: ["im:message.group_msg:readonly"],
      loss: "in groups the bot gets only mentions, and cannot read quotes, forwards or cards",
      level: unasked ? "fail" : "warn",
      probe: ["GET", "/im/v1/messages?container_id_type=chat&container_id=oc_doctor"],
    },
    {
      scope: "im:message:readonly",
      wider: ["im:message"],
      events: ["im.message.recalled_v1", "im.message.reaction.created_v1", "im.message.reaction.deleted_v1"],
      loss: "files, quotes, forwards and cards cannot be read",
      level: "warn",
      probe: ["GET", "/im/v1/messages/om_doctor"],
    },
    {
      scope: "cardkit:card:write",
      loss: "answers do not stream",
      level: streaming && "fail",
      unless: "streaming: false",
      probe: ["PATCH", "/cardkit/v1/cards/0/settings"],
    },
    {
      scope: "im:message.reactions:write_only",
      wider: ["im:message"],
      loss: "messages get no reaction",
      level: reactions && "fail",
      unless: "reactions: false",
      probe: ["POST", "/im/v1/messages/om_doctor/reactions"],
    },
    {
      scope: "im:message:recall",
      wider: ["im:message", "im:message:send_as_bot"],
      loss: "a card that could not be finished stays in the chat",
      level: streaming && "warn",
    },
    {
      scope: "contact:contact.base:readonly",
      wider: ["contact:contact:readonly_as_app", "contact:contact:access_as_app"],
      events: ["contact.user.deleted_v3", "contact.user.created_v3"],
      loss: "the bot does not hear that someone has left, and their reminders go on",
      level: "warn",
    },
    { scope: "im:resource", wider: ["im:resource:upload"], loss: "the bot cannot send files", level: "warn" },
    {
      scope: "im:chat:read",
      wider: ALL_CHATS,
      loss: "the model is not told a group's name, and a topic may join its group's conversation",
      level: "warn",
      probe: ["GET", "/im/v1/chats/oc_doctor"],
    },
    {
      scope: "im:chat.members:bot_access",
      wider: ALL_CHATS,
      events: ["im.chat.member.bot.added_v1"],
      loss: "the bot does not greet a group that it is added to",
      level: "warn",
    },
    {
      scope: "im:chat.members:read",
      wider: ALL_CHATS,
      loss: "the bot cannot mention a member who has not spoken, or tell who is in a group",
      level: "warn",
    },
    {
      scope: "contact:user.basic_profile:readonly",
      wider: ["contact:contact.base:readonly+contact:user.base:readonly", "contact:contact:readonly_as_app"],
      loss: "speakers go by their ids",
      level: "warn",
      probe: ["POST", "/contact/v3/users/basic_batch"],
    },
    // Without these, Feishu answers the same calls and leaves the fields out.
    ...[
      "contact:user.base:readonly",
      "contact:department.base:readonly",
      "contact:department.organize:readonly",
    ].map(
      (scope): Need => ({
        scope,
        wider: [
          "contact:contact:readonly_as_app",
          "contact:contact:access_as_app",
          "contact:contact:readonly",
        ],
        loss: "the console cannot offer all people and departments by name",
        level: "warn",
      }),
    ),
    {
      scope: "contact:user.employee_id:readonly",
      loss: "the ids in allow and admins that start with neither ou_ nor on_ never match",
      level: userIds && "fail",
    },
    // A link may lead into a wiki too.
    {
      scope: "wiki:wiki:readonly",
      loss: "wikis cannot be read",
      level: sources.some((kind) => kind !== "folder") && "warn",
    },
    ...documents(
      "folders, links and files cannot be read",
      "drive:drive:readonly",
      "drive:drive.metadata:readonly",
    ),
    ...documents(
      "some documents cannot be read",
      "docs:document.content:read",
      "docx:document:readonly",
      "sheets:spreadsheet:readonly",
      "bitable:app:readonly",
    ),
    ...documents(
      "a document's readers cannot be found",
      "docs:permission.member:retrieve",
      "docs:permission.setting:read",
      "contact:user.department:readonly",
      "contact:group:readonly",
    ),
  ];
}

/** What to ask Feishu for. */
export function wantedFor(uses: Uses): { scopes: string[]; events: string[]; callbacks: string[] } {
  const needs = needsOf(uses).filter(({ level }) => level);
  return {
    scopes: needs.map(({ scope }) => scope),
    events: needs.flatMap(({ events = [] }) => events),
    callbacks: ["card.action.trigger"],
  };
}

export function isMet({ scope, wider = [] }: Need, granted: ReadonlySet<string>): boolean {
  return [scope, ...wider].some((option) => option.split("+").every((name) => granted.has(name)));
}
