// How a remote service is signed in to, and whether a tenant may use it. MCP servers and OpenAPI files share this.

import {
  type Confirmation,
  isToolHost,
  type JsonObject,
  line,
  oauthSchema,
  type TenantSettings,
  trimmedString,
  z,
} from "../../sdk/index.ts";
import { isBlank, isRecord, messageOf } from "../../sdk/text.ts";
import { t } from "./words.ts";

export const signInKeys = { auth: z.literal("person").optional(), oauth: oauthSchema.optional() };

export const serviceName = trimmedString.pipe(
  z
    .string()
    .max(60)
    .regex(/^[a-z\d-]+(_[a-z\d-]+)*$/i, "must be letters, digits, - and _"),
);

/** With one of the others, a request could be sent to another host, or be framed as two. */
export const ownHeaderName = z
  .string()
  .regex(/^(?!(host|connection|content-length|transfer-encoding|upgrade|proxy-.*)$)[\w-]{1,100}$/i);

export const ownHeaders = z
  .record(
    ownHeaderName,
    trimmedString.pipe(z.string().regex(/^[ -~]{1,8000}$/, "must be one line of plain characters")),
  )
  .optional();

export const ownPatterns = z
  .array(
    line.pipe(z.string().regex(/^[^*]*(\*[^*]*){0,3}$/, "must be a tool's name, with up to three * in it")),
  )
  .max(2000);

export interface Access {
  name: string;
  auth?: "person";
  oauth?: z.infer<typeof oauthSchema>;
  headers?: Record<string, string>;
  /** A tenant's admin added it. */
  own?: boolean;
}

/** Refuses settings under which a call might run with another account than the one that was meant. */
export function checkSignIn({ name, auth, oauth, headers = {} }: Access, context: z.RefinementCtx): void {
  const refuse = (key: string, message: string): void =>
    context.addIssue({ code: "custom", path: [key], message });
  if (oauth && !auth) refuse("oauth", "needs auth: person");
  if (auth && Object.keys(headers).some((header) => header.toLowerCase() === "authorization"))
    refuse("headers", "must not have Authorization, since each person's own token goes there");
  if (auth && !/^[\w.-]+$/.test(name))
    refuse("name", "must be one word, since people type it after /connect");
}

/** What a tenant added stops working as soon as the operator takes its host off the list. */
export function isPermitted(tenant: TenantSettings, { own }: Access, ...urls: string[]): boolean {
  return !own || urls.every((url) => isToolHost(tenant.toolHosts, url));
}

/** A redirect would take a token along, or leave the permitted hosts. */
export function fetchFor({ server }: TenantSettings, { own }: Access): typeof fetch {
  return own ? (url, init) => server.publicFetch(url, { ...init, redirect: "manual" }) : fetch;
}

/** Words the cause of a failed `fetch`. Node's own message is English, and names the address. */
export function whyUnreached(cause: unknown): string {
  const { code } = z.object({ code: z.string() }).safeParse(cause).data ?? {};
  return code ? `The connection to it failed (${code}).` : messageOf(cause);
}

/** A tenant's entry of the same name would pass for the operator's. */
export function namesTakenTwice(entries: Access[]): string[] {
  const same = (one: Access): Access[] =>
    entries.filter(({ name }) => name.toLowerCase() === one.name.toLowerCase());
  return [...new Set(entries.filter((one) => one.own && same(one).length > 1).map(({ name }) => name))];
}

export function confirmationOf(
  { locale }: TenantSettings,
  service: string,
  what: string,
  input: JsonObject,
): Confirmation {
  const rows = (value: unknown, path: string[]): [string, string][] =>
    isRecord(value) && (path.length === 0 || Object.keys(value).length)
      ? Object.entries(value).flatMap(([key, item]) => rows(item, [...path, key]))
      : [[path.join("."), typeof value === "string" && !isBlank(value) ? value : JSON.stringify(value)]];
  return {
    action: t(locale, "confirm", { name: service }),
    details: [[t(locale, "confirm.what"), what], ...rows(input, [])],
  };
}
