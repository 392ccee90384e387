// OAuth's authorization code flow with PKCE, by the MCP SDK: discovery, registration and resource indicators.

import {
  type AuthorizationServerMetadata,
  discoverAuthorizationServerMetadata,
  discoverOAuthServerInfo,
  exchangeAuthorization,
  type FetchLike,
  IssuerMismatchError,
  type OAuthClientInformationMixed,
  OAuthError,
  type OAuthTokens,
  refreshAuthorization,
  registerClient,
  selectClientAuthMethod,
  selectResourceURL,
  startAuthorization,
} from "@modelcontextprotocol/client";
import { readUpTo } from "../../sdk/chat.ts";
import { type Connector, type Grant, type JsonObject, SignInNeeded, type Tenant } from "../../sdk/index.ts";
import { MIB, sha256 } from "../../sdk/text.ts";
import { CLIENT_DOCUMENT, clientMetadata } from "./client.ts";

/** All that later requests need. It is kept with the grant, so they go where the person signed in. */
interface Server {
  url: string;
  metadata?: AuthorizationServerMetadata;
  client: OAuthClientInformationMixed;
  resource?: string;
  publicOnly?: boolean;
  /** The key under which the client is stored, if Talaria registered it. */
  registration?: string;
}

export interface Started {
  url: string;
  server: Server;
  verifier: string;
  redirectUri: string;
  scopes: string[];
}

const ENDED = ["invalid_grant", "invalid_client", "unauthorized_client", "invalid_token", "access_denied"];

function fetchFor({ server }: Tenant, publicOnly: boolean | undefined, signal: AbortSignal): FetchLike {
  return async (url, init) => {
    const response = await (publicOnly ? server.publicFetch : fetch)(url, { ...init, signal });
    return response.body ? new Response(await readUpTo(response.body, MIB), response) : response;
  };
}

/** `asked` are the scopes that the person has or that the service demands, beyond those of the settings. */
export async function begin(
  tenant: Tenant,
  connector: Connector,
  { state, asked }: { state: string; asked: string[] },
  signal: AbortSignal,
): Promise<Started> {
  const { address, publicOnly } = connector;
  const oauth = { ...(await connector.discover?.(signal)), ...connector.oauth };
  const fetchFn = fetchFor(tenant, publicOnly, signal);
  const {
    authorizationServerUrl: url,
    authorizationServerMetadata: metadata,
    resourceMetadata,
  } = await locate(address, oauth, fetchFn);
  // The SDK refuses metadata that is for another resource, whose tokens this one could otherwise collect.
  const resource =
    (await selectResourceURL(address, {} as never, resourceMetadata)) && resourceMetadata?.resource;
  const named = [...(oauth.scopes ?? []), ...asked];
  const scopes = new Set(named.length ? named : resourceMetadata?.scopes_supported);
  if (scopes.size && metadata?.scopes_supported?.includes("offline_access")) scopes.add("offline_access");
  const scope = [...scopes].join(" ") || undefined;
  const redirectUri = `${tenant.server.publicUrl}/connect/callback`;
  const { client_id, client_secret } = oauth;
  const known = client_id
    ? { client: { client_id, client_secret } }
    : await registered(tenant, { url, metadata }, scope, fetchFn);
  const { authorizationUrl, codeVerifier } = await startAuthorization(url, {
    ...{ metadata, scope, state, resource },
    clientInformation: known.client,
    redirectUrl: redirectUri,
  });
  if (!/^https?:$/.test(authorizationUrl.protocol)) throw new Error("Its sign-in page is not a web address.");
  return {
    url: authorizationUrl.href,
    server: { url, metadata, resource, publicOnly, ...known },
    verifier: codeVerifier,
    redirectUri,
    scopes: [...scopes],
  };
}

async function locate(
  address: string,
  oauth: Awaited<ReturnType<NonNullable<Connector["discover"]>>>,
  fetchFn: FetchLike,
): ReturnType<typeof discoverOAuthServerInfo> {
  const { authorization_url, token_url, revocation_url, issuer, resource_metadata } = oauth;
  if (authorization_url && token_url) {
    const url = issuer ?? new URL(authorization_url).origin;
    // An OpenAPI file cannot say where tokens are revoked, but the provider's own metadata may.
    const published = revocation_url
      ? undefined
      : await discoverAuthorizationServerMetadata(url, { fetchFn }).catch(() => undefined);
    if (published?.token_endpoint === token_url && published.authorization_endpoint === authorization_url)
      return { authorizationServerUrl: url, authorizationServerMetadata: published };
    const endpoints = {
      authorization_endpoint: authorization_url,
      token_endpoint: token_url,
      revocation_endpoint: revocation_url,
    };
    // With no issuer to compare, the callback's `iss` is not checked.
    const metadata = {
      ...endpoints,
      issuer,
      response_types_supported: ["code"],
    } as AuthorizationServerMetadata;
    return { authorizationServerUrl: url, authorizationServerMetadata: metadata };
  }
  if (issuer) {
    const metadata = await discoverAuthorizationServerMetadata(issuer, { fetchFn });
    if (!metadata) throw new Error(`${issuer} has no OAuth metadata.`);
    return { authorizationServerUrl: issuer, authorizationServerMetadata: metadata };
  }
  const resourceMetadataUrl = resource_metadata ? new URL(resource_metadata) : undefined;
  return discoverOAuthServerInfo(address, { resourceMetadataUrl, fetchFn }).catch(async (error: unknown) => {
    if (!(error instanceof IssuerMismatchError)) throw error;
    // A server of the revision 2025-03-26 is its own provider, and may name a path of its own host as the issuer.
    const found = await discoverOAuthServerInfo(address, {
      resourceMetadataUrl,
      fetchFn,
      skipIssuerMetadataValidation: true,
    });
    const named = found.authorizationServerMetadata?.issuer ?? "";
    if (found.resourceMetadata || !named.startsWith(`${new URL(address).origin}/`)) throw error;
    return found;
  });
}

/** A client may be held to the scopes that it was registered with, so each set of them has its own. */
async function registered(
  tenant: Tenant,
  { url, metadata }: Pick<Server, "url" | "metadata">,
  scope: string | undefined,
  fetchFn: FetchLike,
): Promise<Pick<Server, "client" | "registration">> {
  const { publicUrl = "" } = tenant.server;
  if (metadata && !metadata.registration_endpoint) {
    // This comes second, since the provider may be unable to reach Talaria.
    if (metadata.client_id_metadata_document_supported && publicUrl.startsWith("https:"))
      return { client: { client_id: publicUrl + CLIENT_DOCUMENT } };
    throw new Error(
      `It does not register clients. Register ${publicUrl}/connect/callback there, and set oauth.client_id.`,
    );
  }
  const registration = `client:${sha256(JSON.stringify([url, publicUrl, scope]))}`;
  const stored = await tenant.storage.get(registration);
  const earlier = typeof stored === "string" && tenant.secrets.open(stored, registration);
  if (earlier) return { client: JSON.parse(earlier), registration };
  const client = await registerClient(url, {
    metadata,
    clientMetadata: clientMetadata(publicUrl),
    scope,
    fetchFn,
  });
  await tenant.storage.set(registration, tenant.secrets.seal(JSON.stringify(client), registration));
  return { client, registration };
}

function grantOf(tokens: OAuthTokens, server: Server, scopes: string[] | undefined): Grant {
  return {
    accessToken: tokens.access_token,
    refreshToken: tokens.refresh_token,
    seconds: tokens.expires_in,
    scopes: tokens.scope?.split(/[ ,]+/).filter(Boolean) ?? scopes,
    extra: server as object as JsonObject,
  };
}

/** A provider that has forgotten a client gets a new one with the next link. */
async function noteRefusal(tenant: Tenant, { registration }: Server, error: unknown): Promise<void> {
  if (registration && error instanceof OAuthError && error.code.endsWith("_client"))
    await tenant.storage.delete(registration);
}

export async function finish(
  tenant: Tenant,
  { server, verifier, redirectUri, scopes }: Started,
  { code, iss }: { code: string; iss?: string },
  signal: AbortSignal,
): Promise<Grant> {
  const { url, metadata, client, resource, publicOnly } = server;
  try {
    const tokens = await exchangeAuthorization(url, {
      ...{ metadata, resource, redirectUri, iss },
      clientInformation: client,
      authorizationCode: code,
      codeVerifier: verifier,
      fetchFn: fetchFor(tenant, publicOnly, signal),
    });
    return grantOf(tokens, server, scopes);
  } catch (error) {
    await noteRefusal(tenant, server, error);
    throw error;
  }
}

export async function refresh(tenant: Tenant, grant: Grant, signal: AbortSignal): Promise<Grant> {
  const server = grant.extra as object as Server;
  const { url, metadata, client, resource, publicOnly } = server;
  try {
    const tokens = await refreshAuthorization(url, {
      ...{ metadata, resource },
      clientInformation: client,
      refreshToken: grant.refreshToken ?? "",
      fetchFn: fetchFor(tenant, publicOnly, signal),
    });
    return grantOf(tokens, server, grant.scopes);
  } catch (error) {
    await noteRefusal(tenant, server, error);
    if (error instanceof OAuthError && ENDED.includes(error.code)) throw new SignInNeeded();
    // The provider's own words may repeat the request, which holds the refresh token.
    const reason = error instanceof OAuthError ? error.code : "no answer";
    throw new Error(`The sign-in service did not renew the connection (${reason}). Try again later.`);
  }
}

/** Follows RFC 7009. Not every provider ends the access token with its refresh token, so both are named. */
export async function revoke(tenant: Tenant, grant: Grant, signal: AbortSignal): Promise<void> {
  if (!grant.extra?.client) throw new Error("Its connector is no longer in the settings.");
  const { metadata, client, publicOnly } = grant.extra as object as Server;
  const endpoint = metadata && "revocation_endpoint" in metadata && metadata.revocation_endpoint;
  if (typeof endpoint !== "string")
    return tenant.log.warn("a provider offers no revocation, so its token is only deleted");
  const { client_id, client_secret = "" } = client;
  const method = selectClientAuthMethod(client, metadata?.token_endpoint_auth_methods_supported ?? []);
  const basic = Buffer.from([client_id, client_secret].map(encodeURIComponent).join(":")).toString("base64");
  for (const [token_type_hint, token] of Object.entries({
    refresh_token: grant.refreshToken,
    access_token: grant.accessToken,
  })) {
    if (!token) continue;
    const body = new URLSearchParams({ token, token_type_hint });
    if (method !== "client_secret_basic") body.set("client_id", client_id);
    if (method === "client_secret_post") body.set("client_secret", client_secret);
    const headers = new Headers(method === "client_secret_basic" ? { authorization: `Basic ${basic}` } : {});
    const { ok, status } = await fetchFor(
      tenant,
      publicOnly,
      signal,
    )(endpoint, { method: "POST", headers, body, redirect: "manual" });
    // Some refuse an access token that has just ended with its refresh token, or that they cannot revoke alone.
    if (!ok && !(status === 400 && token !== grant.refreshToken))
      throw new Error(`The provider answered HTTP ${status}.`);
  }
}
