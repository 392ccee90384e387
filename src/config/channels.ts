// A channel's settings: the keys that every channel has, joined with those of its type.

import { z } from "zod";
import type { ChannelDefinition, ChatSettings, Destination, Schema } from "../sdk/channel.ts";
import type { ChatScope } from "../sdk/receiving.ts";
import { flag, integer, prose, trimmedString } from "./fields.ts";
import { jinjaTemplate } from "./jinja.ts";
import { sayRequired } from "./source.ts";

// These keys are symbols, so that definitions stay out of JSON and out of the search for secrets.
const DEFINITION = Symbol("definition");
const EVERY_DEFINITION = Symbol("every definition");
const APP = Symbol("shared app");

/** A channel for programs admits whoever passes its authentication, so its chat settings are fixed. */
export interface ChannelConfig extends ChatSettings {
  type: string;
  /** Where a channel for programs runs its turns and posts their answers. */
  deliver_to?: Destination & { thread_template?: string };
  [DEFINITION]: ChannelDefinition;
  [EVERY_DEFINITION]: readonly ChannelDefinition[];
  [APP]?: ChannelConfig;
}

/** If a tenant's channel is a shared one, returns the operator's settings for it. Only those hold its credentials. */
export function sharedApp(channel: ChannelConfig | undefined): ChannelConfig | undefined {
  return channel?.[APP];
}

/** Makes a tenant's channel of a shared app from the keys that every chat channel has. */
export function sharedAs(
  app: ChannelConfig,
  parse: <T>(schema: z.ZodType<T>, value: unknown) => T,
  keys: unknown,
): ChannelConfig {
  const chatKey = z.string().transform((key, context) => {
    const { data = key, error } = chatKeyOf(app[DEFINITION]).safeParse(key);
    for (const { message } of error?.issues ?? []) context.addIssue({ code: "custom", message });
    return data;
  });
  return {
    ...parse(chatKeys.extend({ chats: z.record(chatKey, perChat) }).strict(), keys),
    type: app.type,
    [DEFINITION]: app[DEFINITION],
    [EVERY_DEFINITION]: app[EVERY_DEFINITION],
    [APP]: app,
  };
}

export function definitionOf(channel: ChannelConfig): ChannelDefinition {
  return channel[DEFINITION];
}

const respond = z.enum(["mention", "always", "auto"]);
const observe = integer(0, 1000);
const teach = z.enum(["everyone", "admins"]);
const control = z.enum(["everyone", "asker"]);
/** A tenant's own admin may write any of these, so none may hold a template, path or URL. */
export const perChat = z
  .strictObject({ agent: trimmedString, respond, observe, teach, control, reply_in_thread: flag })
  .partial();

export const chatKeys = z.object({
  agent: trimmedString.optional(),
  allow: z.array(trimmedString, { error: 'must list who may talk to the bot, such as ["*"] for everyone' }),
  admins: z.array(trimmedString).default([]),
  respond: respond.default("mention"),
  observe: observe.default(50),
  teach: teach.default("everyone"),
  control: control.default("asker"),
  reply_in_thread: flag.default(false),
  chats: z.record(z.string(), perChat).default({}),
});

/** A chat of one of the tenant's channels. */
export const destinationSchema = z.strictObject({
  channel: trimmedString,
  chat: trimmedString.optional(),
  stream: integer(1).optional(),
  topic: prose.transform((topic) => topic.trim()).optional(),
});

export const programKeys = z.object({
  agent: trimmedString.optional(),
  deliver_to: destinationSchema.extend({ thread_template: jinjaTemplate.optional() }).optional(),
});
const OPEN: ChatSettings = {
  allow: ["*"],
  admins: [],
  respond: "always",
  observe: 0,
  teach: "everyone",
  control: "everyone",
  reply_in_thread: false,
  chats: {},
};

/** Rules under a key that names no chat would leave the chat that was meant without them. */
export function chatKeyOf({ ids }: ChannelDefinition): Schema<string> {
  return ids ? (ids.chatKey ?? z.string().regex(ids.chat, `can never match. ${ids.hint}`)) : z.string();
}

const either = new Intl.ListFormat("en-GB", { type: "disjunction" });

/** `dir` is the settings file's folder. */
export function channelSchema(
  definitions: readonly ChannelDefinition[],
  dir: string,
): z.ZodType<ChannelConfig> {
  const types = new Map(definitions.map((definition) => [definition.type, definition]));
  const error = `must be ${either.format(types.keys())}`;
  const schemas = new Map<ChannelDefinition, Schema<object>>();
  return z
    .looseObject({ type: z.unknown().optional() }, { error })
    .transform(({ type, ...written }, context) => {
      const definition = types.get(String(type));
      if (!definition) {
        context.addIssue({ code: "custom", path: ["type"], message: error });
        return z.NEVER;
      }
      // A plug-in may bring its own copy of zod, so its schema is run apart and only its issues are passed on.
      const parse = <T>(schema: Schema<T>, value: unknown, ...path: string[]): T | undefined => {
        const { data, error } = schema.safeParse(value, { error: sayRequired });
        for (const issue of error?.issues ?? [])
          context.addIssue({ code: "custom", ...issue, path: [...path, ...issue.path] });
        return data;
      };
      const { settings, forPrograms } = definition;
      const own = schemas.get(definition) ?? ("safeParse" in settings ? settings : settings(dir));
      schemas.set(definition, own);
      const common: z.ZodObject = forPrograms ? programKeys : chatKeys;
      const rest = Object.entries(written).filter(([key]) => !Object.hasOwn(common.shape, key));
      const shared = { ...OPEN, ...parse(common, written) };
      const chats = Object.entries(shared.chats).map(([key, chat]) => [
        parse(chatKeyOf(definition), key, "chats", key),
        chat,
      ]);
      return {
        ...parse(own, Object.fromEntries(rest)),
        ...shared,
        chats: Object.fromEntries(chats),
        type: definition.type,
        [DEFINITION]: definition,
        [EVERY_DEFINITION]: definitions,
      };
    });
}

/** Returns the platform account behind a channel. Two channels on one account would both answer. */
export function accountOf(channel: ChannelConfig): string | undefined {
  return channel[APP] ? undefined : definitionOf(channel).account?.(channel);
}

export function channelWarnings(channel: ChannelConfig): string[] {
  return (!channel[APP] && definitionOf(channel).warnings?.(channel)) || [];
}

/** Returns the kind of conversation that an audience in a session key stands for. Its channel may have been removed since. */
export function kindOfAudience(
  definitions: readonly ChannelDefinition[],
  type: string,
  audience: ChatScope["audience"],
): ChatScope["kind"] | undefined {
  const definition = definitions.find((known) => known.type === type);
  if (definition?.kindOf) return definition.kindOf(audience);
  return definition && (["dm", "group"] as const).find((kind) => kind === audience[0]);
}

/** Returns the problems that span channels, as `[path within the channel, problem]`. */
export function channelProblems(
  { deliver_to }: ChannelConfig,
  all: Record<string, ChannelConfig>,
): [string[], string][] {
  const problems = deliver_to ? destinationProblems(deliver_to, all) : [];
  return problems.map(([path, problem]) => [["deliver_to", ...path], problem]);
}

/** Says why `destination` names no chat of these channels, as `[path within it, problem]`. */
export function destinationProblems(
  destination: Destination,
  all: Record<string, ChannelConfig>,
): [string[], string][] {
  const target = Object.hasOwn(all, destination.channel) ? all[destination.channel] : undefined;
  const schema = target && definitionOf(target).destination;
  if (!schema) {
    const definitions = Object.values(all)[0]?.[EVERY_DEFINITION] ?? [];
    const types = definitions.filter(({ destination }) => destination).map(({ type }) => type);
    const titles = either.format(types.map((type) => type.charAt(0).toUpperCase() + type.slice(1)));
    return [[["channel"], `${destination.channel} is not a ${titles || "chat"} channel of this tenant`]];
  }
  const issues = schema.safeParse(destination, { error: sayRequired }).error?.issues ?? [];
  return issues.map(({ path, message }) => [path.map(String), message]);
}
