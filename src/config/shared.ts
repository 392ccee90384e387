// One app for many tenants: its settings, its routes, and the channel that each tenant has of it.

import { z } from "zod";
import type { Plugin } from "../kernel/types.ts";
import type { ChannelDefinition } from "../sdk/channel.ts";
import { isRecord } from "../text/json.ts";
import type { Locale } from "../text/locale.ts";
import { type ChannelConfig, channelSchema, chatKeys, definitionOf, sharedAs } from "./channels.ts";
import { SetupError } from "./error.ts";
import { line, name } from "./fields.ts";
import { locale } from "./schema.ts";
import { type Problem, parseSource, type Source } from "./source.ts";
import { merge } from "./values.ts";

/** The rows of a shared app itself are filed under this name, which no tenant can have. */
export const SHARED = "_shared";
export const EVERYONE = "*";

const ids = z.array(line).max(10_000).optional();

export const routeSchema = z.strictObject({ tenant: name, chats: ids, people: ids, departments: ids });

export type SharedRoute = z.infer<typeof routeSchema>;

export interface SharedChannel {
  channel: ChannelConfig;
  /** The file's routes. */
  routes: SharedRoute[];
  default?: string;
  /** The language of what the bot says outside any tenant. */
  locale: Locale;
}

export const sharingKeys = z.looseObject({
  routes: z.array(routeSchema).default([]),
  default: name.optional(),
  locale: locale.optional(),
});

export function loadShared(
  source: Source,
  written: Record<string, unknown>,
  plugins: readonly Plugin[],
  defaults: Record<string, unknown>,
): Map<string, SharedChannel> {
  const definitions = plugins.flatMap(({ channels }) => channels ?? []).filter(({ shareable }) => shareable);
  const entries = Object.entries(written).map(([id, value]): [string, SharedChannel] => {
    const at = ["shared_channels", id];
    const { routes, default: usual, locale: own, ...keys } = parseSource(sharingKeys, source, value, at);
    // The routes say who may talk, so `allow` is needed only to narrow them.
    const channel = parseSource(
      channelSchema(definitions, source.dir),
      source,
      { allow: [EVERYONE], ...keys },
      at,
    );
    const checked = checkRoutes(definitionOf(channel), routes);
    const problems: Problem[] = id === "api" ? [[[], "the name api is reserved"]] : checked.problems;
    if (problems.length)
      throw new SetupError(
        problems.map(([path, text]) => source.describe([...at, ...path], text)).join("\n"),
      );
    const language = own ?? locale.catch("en").parse(defaults.locale);
    return [id, { channel, routes: checked.routes, default: usual, locale: language }];
  });
  return new Map(entries);
}

/** Returns the routes with each chat's id as its messages give it. No chat may be another tenant's in `before`. */
export function checkRoutes(
  definition: ChannelDefinition,
  routes: SharedRoute[],
  before: SharedRoute[] = [],
): { routes: SharedRoute[]; problems: Problem[] } {
  const { ids: forms, kindOf } = definition;
  const problems: Problem[] = [];
  const owners = new Map(before.flatMap(({ tenant, chats = [] }) => chats.map((chat) => [chat, tenant])));
  // A group that has no id of its own, such as a group DM, goes by its audience.
  const isChat = (id: string): boolean => {
    const [sort = "", rest = ""] = id.split(":");
    return !forms || forms.chat.test(id) || (/^dm:[\w,]+$/.test(id) && kindOf?.([sort, rest]) === "group");
  };
  const checked = routes.map((route, index) => {
    const { tenant, people = [], departments = [] } = route;
    const refuse = (key: string, problem: string): void =>
      void problems.push([["routes", index, key], problem]);
    const chats = route.chats?.map((chat) => forms?.chatKey?.safeParse(chat).data ?? chat);
    for (const chat of chats ?? []) {
      const owner = owners.get(chat) ?? tenant;
      if (!isChat(chat)) refuse("chats", `${chat} is not a chat's id. ${forms?.hint}`);
      else if (owner !== tenant) refuse("chats", `${chat} already belongs to ${owner}`);
      owners.set(chat, owner);
    }
    for (const person of people)
      if (person !== EVERYONE && forms && !forms.person.test(person))
        refuse("people", `${person} is not a person's id. ${forms.hint}`);
    for (const department of departments)
      if (!forms?.group?.test(department)) refuse("departments", `${department} is not a department's id`);
    return chats ? { ...route, chats } : route;
  });
  return { routes: checked, problems };
}

/** Returns a tenant's channel of a shared app. `written` is what the tenant's part of the file says under its name. */
export function channelOfTenant(
  { channel, routes }: SharedChannel,
  tenant: string,
  written: unknown,
  parse: <T>(schema: z.ZodType<T>, value: unknown) => T,
): ChannelConfig {
  const others = new Set(routes.flatMap((route) => (route.tenant === tenant ? [] : (route.chats ?? []))));
  const chats = Object.fromEntries(Object.entries(channel.chats).filter(([chat]) => !others.has(chat)));
  const keys = { ...chatKeys.parse(channel), chats };
  return sharedAs(channel, parse, isRecord(written) ? merge(keys, written) : (written ?? keys));
}

/** The tenants that a shared channel names in the file, each with the path of a key that does. */
export function tenantsNamed({ routes, default: usual }: SharedChannel): Map<string, Problem[0]> {
  const named = new Map<string, Problem[0]>(
    routes.map(({ tenant }, index) => [tenant, ["routes", index, "tenant"]]),
  );
  return usual ? named.set(usual, ["default"]) : named;
}
