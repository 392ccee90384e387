// Tools that act for a person, with that person's own account. A plug-in names the service, and Talaria has the
// person sign in, keeps their token, and hands it out only in their own DM.

import { z } from "zod";
import { httpUrl, trimmedString } from "../config/fields.ts";
import type { JsonObject } from "../text/json.ts";
import type { Agent } from "./agent.ts";
import { defineExtensionPoint } from "./extension.ts";
import type { Awaitable } from "./plugin.ts";
import type { Tenant } from "./tenant.ts";
import type { ConversationKey } from "./turn.ts";

/** An `oauth` key of the settings. Whatever it leaves out is discovered, or registered. */
export const oauthSchema = z
  .strictObject({
    client_id: trimmedString,
    client_secret: trimmedString,
    scopes: z.preprocess(
      (given) => (typeof given === "string" ? given.split(/\s+/).filter(Boolean) : given),
      z.array(trimmedString),
    ),
    authorization_url: httpUrl,
    token_url: httpUrl,
    revocation_url: httpUrl,
    /** The authorization server whose metadata names those three. */
    issuer: httpUrl,
  })
  .partial()
  .refine(
    (oauth) => !oauth.authorization_url === !oauth.token_url,
    "needs both authorization_url and token_url, or neither",
  )
  .refine((oauth) => oauth.client_id || !oauth.client_secret, "has a client_secret but no client_id");

export type OAuthSettings = z.infer<typeof oauthSchema>;

/** A service at which people have accounts. List it under `connectors`, and name it as a tool's `connector`. */
export interface Connector {
  /** What people type after `/connect`. */
  name: string;
  /** Where tokens are sent. When it changes, people must connect again. OAuth's discovery starts here. */
  address: string;
  oauth?: OAuthSettings;
  /** Finds what `oauth` leaves out, just before a link is made. */
  discover?(signal: AbortSignal): Awaitable<OAuthSettings & { resource_metadata?: string }>;
  /** Takes the place of OAuth's redirect, and needs no public address. */
  device?: DeviceFlow;
  /** Only this channel's people have accounts there. */
  channel?: string;
  /** A person signs in once for all the tenants that have this `address`, and then lets each of them use it. */
  shared?: boolean;
  /** A tenant's admin wrote it, so signing in must reach no private address. */
  publicOnly?: boolean;
}

/** What a provider gave one person. */
export interface Grant {
  accessToken: string;
  refreshToken?: string;
  /** How long the access token lasts. */
  seconds?: number;
  scopes?: string[];
  /** Whatever else is needed to refresh or revoke it. It is encrypted too. */
  extra?: JsonObject;
}

/** A sign-in that the person completes at the provider, while Talaria polls for the result. */
export interface DeviceFlow {
  /** What a first sign-in asks for. */
  scopes?: string[];
  begin(
    scopes: string[],
    signal: AbortSignal,
  ): Promise<{ url: string; deviceCode: string; seconds: number; pollSeconds: number }>;
  /** Anyone can open a link, so `userId` must be the provider's word for who did, as their id on the `channel`. */
  poll(
    deviceCode: string,
    signal: AbortSignal,
  ): Promise<"pending" | "slow_down" | "denied" | "expired" | (Grant & { userId: string | undefined })>;
  /** It throws `SignInNeeded` if the grant has ended. Any other error leaves the connection as it is. */
  refresh(grant: Grant, signal: AbortSignal): Promise<Grant>;
  revoke(grant: Grant, signal: AbortSignal): Promise<void>;
}

/** The actor's account at one service. */
export interface Connection {
  /**
   * Runs one request with their token. If `work` throws `SignInNeeded`, the token is refreshed and `work` runs once
   * more, so throw that only if nothing was done. Let it out of your tool, and the call waits for a new sign-in.
   *
   * @example
   * turn.connection("crm").use(async (token) => {
   *   const response = SignInNeeded.check(await fetch(url, { headers: { authorization: `Bearer ${token}` } }));
   *   return response.text();
   * });
   */
  use<T>(work: (token: string) => Promise<T>): Promise<T>;
}

/** The person has no token that the service takes, or theirs lacks some scopes. */
export class SignInNeeded extends Error {
  override name = "SignInNeeded";

  /** A plug-in may have its own copy of this package, and so of this class. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    return value instanceof Error && value.name === "SignInNeeded";
  }

  /** Returns the response, unless it refuses the token as RFC 6750 has it. */
  static check(response: Response): Response {
    const challenge = response.headers.get("www-authenticate") ?? "";
    const lacksScope = response.status === 403 && challenge.includes("insufficient_scope");
    if (response.status !== 401 && !lacksScope) return response;
    response.body?.cancel().catch(() => undefined);
    const [, quoted, bare] = /\bscope=(?:"([^"]*)"|([^\s,]+))/.exec(challenge) ?? [];
    throw new SignInNeeded((quoted ?? bare)?.split(" ").filter(Boolean), lacksScope);
  }

  constructor(
    /** The scopes that the service asks for. */
    readonly scopes: string[] = [],
    /** The token is good but too narrow, so refreshing it would not help. */
    readonly lacksScope: boolean = false,
  ) {
    super("The service does not accept this person's sign-in.");
  }
}

/** The plug-in that keeps people's tokens says here whether one has been used in the conversation's audience. */
export const personalData =
  defineExtensionPoint<
    (tenant: Tenant, conversation: Pick<ConversationKey, "kind" | "audience">) => Promise<boolean>
  >("connections.personal");

/**
 * Whether the chat may hold what its person's own account fetched. Nothing that a model wrote there may then reach
 * anyone else, unless that person chooses so. It needs `migrations`.
 */
export async function holdsPersonalData(
  tenant: Tenant,
  conversation: Pick<ConversationKey, "kind" | "audience">,
): Promise<boolean> {
  if (conversation.kind !== "dm") return false;
  for (const holds of tenant.extensions(personalData)) if (await holds(tenant, conversation)) return true;
  return false;
}

/** Names what these agents' tools ask of a channel's people, so that a QR scan gives its app those scopes. */
export const userScopes =
  defineExtensionPoint<(agents: Pick<Agent, "keys">[], channel: string) => string[]>(
    "connections.user-scopes",
  );
