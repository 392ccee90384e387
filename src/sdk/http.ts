// The routes and console pages that a plug-in may add.
import type { HtmlEscapedString } from "hono/utils/html";
import type { z } from "zod";
import type { Db } from "../db/database.ts";
import type { JsonObject } from "../text/json.ts";
import type { Locale, Localized } from "../text/locale.ts";
import type { Awaitable } from "./plugin.ts";
import type { Tenant } from "./tenant.ts";

/** An editor has what an admin has, but for keys, erasure and what was said or noted in private conversations. */
export type Role = "admin" | "editor" | "viewer";

export interface RouteCall<
  Params = unknown,
  Query = unknown,
  Body = unknown,
  Settings = unknown,
  Handle = Tenant<Settings>,
> {
  /** The API key decides it, and never the request. */
  tenant: Handle;
  /** The name of that key, for the audit log. */
  caller: string;
  params: Params;
  query: Query;
  body: Body;
  /** The body as it came. */
  bytes: Buffer;
  /** Overrides the route's `status`, as for an upload that replaced another. */
  setStatus(status: 200 | 201): void;
  signal: AbortSignal;
}

/** One declaration gives a route its checks and its entry in /openapi.json. */
export interface Route<
  Settings = unknown,
  Params extends z.ZodObject = z.ZodObject,
  Query extends z.ZodObject = z.ZodObject,
  Body extends z.ZodType = z.ZodType,
  Reply extends z.ZodType = z.ZodType,
  Handle = Tenant<Settings>,
> {
  method: "get" | "post" | "put" | "patch" | "delete";
  /** Under `/api/v1`, such as `/memories/{id}`. Of several that match, the one with the fewest parameters answers. */
  path: string;
  summary: string;
  /**
   * It needs an admin's key. `editor` opens it to editors too, so it must hold nothing from a DM or an API session.
   * `viewer` opens it to both and to viewers, so it must hold nothing that people said.
   */
  role?: Role;
  /** A path that does not fit is 404. */
  params?: Params;
  query?: Query;
  body?: Body;
  /** In bytes. The default is 1 MiB. */
  bodyLimit?: number;
  status?: 200 | 201;
  reply: Reply;
  /** The body is a file of any type, which `handle` gets as `bytes`. */
  takesFile?: boolean;
  /** The reply is text of this media type, and not JSON. */
  replyType?: string;
  /** With `format=csv` in the query, this answers in place of `handle`. */
  csv?(
    call: RouteCall<z.output<Params>, z.output<Query>, z.output<Body>, Settings, Handle>,
  ): Promise<Response>;
  /** Throw `Refusal` for an error that the caller should see. */
  handle(
    call: RouteCall<z.output<Params>, z.output<Query>, z.output<Body>, Settings, Handle>,
  ): Awaitable<z.input<Reply>>;
}

/** Gives a route's handler the types of its schemas. */
export function defineRoute<
  Params extends z.ZodObject,
  Query extends z.ZodObject,
  Body extends z.ZodType,
  Reply extends z.ZodType,
  Settings = unknown,
>(route: Route<Settings, Params, Query, Body, Reply>): Route<Settings> {
  return route;
}

/** A `GET` that needs no key. The request names no tenant, so find it by something that only its sender could know. */
export interface Endpoint<Settings = unknown, Handle = Tenant<Settings>> {
  /** From the server's root, such as `/connect/:link`. Talaria's own paths come first. */
  path: string;
  get(call: EndpointCall<Settings, Handle>): Awaitable<Response>;
}

export interface EndpointCall<Settings = unknown, Handle = Tenant<Settings>> {
  params: Record<string, string | undefined>;
  query: Record<string, string | undefined>;
  /** The browser's language. */
  locale: Locale;
  publicUrl: string | undefined;
  now(): Date;
  tenant(name: string): Handle | undefined;
  /** For one statement over all tenants. It needs `migrations`. */
  db: Db;
}

/** What the `html` tag or JSX makes. A plain string is shown as text. */
export type Markup = string | HtmlEscapedString | Promise<HtmlEscapedString>;

/** A signed-in request to one tenant's console. */
export interface Visit<Settings = unknown, Handle = Tenant<Settings>> {
  tenant: Handle;
  /** Who is signed in, for the audit log. */
  caller: string;
  role: Role;
  /** The person whom they are in a chat, if they came by a link from one. */
  person?: string;
  /** The reader's language, which may differ from the tenant's. */
  locale: Locale;
  /** The path that the tenant's pages are under. Start every link with it. */
  base: string;
  /** This page's path and query under `base`. A form that posts it as `from` comes back here if it is refused. */
  path: string;
  /** Set when this page is shown again because one of its forms was refused. */
  refused?: RefusedForm;
  /** Every form must post this as its field `csrf`. */
  csrf: string;
  params: Record<string, string | undefined>;
  query: Record<string, string | undefined>;
  /** The fields of a POST. `mergeForm` tells which of them the person changed. */
  form: Record<string, string | undefined>;
  /** The files of a POST. */
  files: { name: string; bytes: Buffer }[];
  signal: AbortSignal;
  /** Set if the tenant's admins may change its settings. */
  ownSettings?: OwnSettingsAccess;
}

/** A tenant's own settings, in the shape of `GET /settings`, for a page that edits an agent key's `own` fields. */
export interface OwnSettingsAccess {
  read(): Promise<JsonObject>;
  /**
   * Saves what `change` makes of the newest settings, checked as any other save is. A problem under the path `at`
   * goes beside the form's field of that name. Returns the notice to show.
   */
  save(change: (settings: JsonObject) => JsonObject, at?: string[]): Promise<string>;
}

/** As much of a visit as the console's parts need. */
export type AnyVisit = Visit<unknown, Pick<Tenant, "name" | "timezone" | "now">>;

export interface RefusedForm {
  /** The path under `base` that it was posted to. */
  to: string;
  values: Record<string, string | undefined>;
  message: string;
  /** By the field's name. */
  problems: Record<string, string>;
  /** What someone else has saved meanwhile, in the fields that both changed. */
  clashes?: Record<string, string>;
  /** The next post names this as its field `kept`, so that a secret need not be typed again. */
  id?: string;
}

export interface View {
  /** The default is the name of the page's entry in the navigation. */
  title?: string;
  lead?: Markup;
  /** Buttons beside the title. */
  actions?: Markup;
  /** The page follows what happens, with no reload. Its `get` is then called every few seconds. */
  live?: boolean;
  /** Of several bodies on one page, the highest comes first. The default is 0. */
  priority?: number;
  body: Markup;
}

/** Several plug-ins may give the same path a `get`. Their bodies are then shown one after another. */
export interface Page<Settings = unknown, Handle = Tenant<Settings>> {
  /** Under the tenant's console, such as `/notes/:id`. */
  path: string;
  /** Adds an entry to the navigation. `icon` is an SVG path on a 24-unit grid. */
  nav?: { name: Localized; icon?: string };
  /** As for a route, except that `viewer` opens only its `get`. */
  role?: Role;
  /** The path of the entry to mark in the navigation. The default is the first segment of `path`. */
  section?: string;
  /** Returns what to show, or a response of its own, such as a file to download. */
  get?(visit: Visit<Settings, Handle>): Awaitable<View | Response>;
  /** Returns the path to go to next, with a `notice` to show there once; or a view, or a response of its own. */
  post?(visit: Visit<Settings, Handle>): Awaitable<string | { to: string; notice: string } | View | Response>;
}

export interface DraftAction<Settings = unknown, Handle = Tenant<Settings>> {
  label: Localized;
  /** `settings` are the tenant's own with the form's changes, as `withDraft` takes them. Returns the path to go to. */
  run(visit: Visit<Settings, Handle>, agent: string, settings: object): Promise<string>;
}

/** One line at the top of a tenant's Overview. */
export interface Attention {
  /**
   * A `stop` keeps the bot from some of its work, and is also marked on Tenants. A `wait` needs someone's decision.
   * `todo` and `done` are the steps of a new tenant's checklist.
   */
  kind: "stop" | "wait" | "todo" | "done";
  /** Viewers see it, so it must hold nothing that people said. */
  text: string;
  /** The cause, in a platform's or a provider's own words. Viewers do not see it. */
  detail?: string;
  /** The page under the tenant's console that shows the cause, or mends it. */
  path: string;
}
