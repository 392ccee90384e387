// An OAuth 2.1 provider, with an MCP server and an HTTP API behind it. A refresh token works once, and using one
// twice ends its whole grant, as at real providers.
import { createHash, randomBytes } from "node:crypto";
import { createMcpHandler, fromJsonSchema, McpServer } from "@modelcontextprotocol/server";
import { type Exchange, serve } from "./http.ts";

interface Grant {
  user: string;
  client: string;
  scopes: string[];
  revoked: boolean;
  /** One of its tokens has been accepted, so Talaria has stored it. */
  used?: boolean;
}

const random = (prefix: string) => `${prefix}-${randomBytes(12).toString("hex")}`;
/** The scope that each of the MCP server's tools needs. */
const TOOLS = { whoami: "read", headers: "read", note: "read", purge: "admin" };

export async function startOAuth() {
  const clients = new Map<string, { secret?: string; redirects?: string[] }>([
    ["preset", { secret: "made-up-client-secret" }],
  ]);
  const codes = new Map<string, { grant: Grant; query: URLSearchParams }>();
  const access = new Map<string, { grant: Grant; until: number }>();
  const refresh = new Map<string, { grant: Grant; used: boolean }>();
  const state = {
    grants: [] as Grant[],
    /** Every token that was issued. */
    tokens: [] as string[],
    /** What was done with a token, and as whom. */
    calls: [] as { user: string; tool: string; input: any }[],
    registrations: 0,
    refreshes: 0,
    /** Refresh tokens that were sent a second time. */
    reuses: 0,
    seconds: 3600,
    /** Sees each request's path. It may stall, or return a status to fail with. */
    intercept: undefined as ((path: string) => number | undefined | Promise<number | undefined>) | undefined,
    live: (user: string) => state.grants.filter((grant) => grant.user === user && !grant.revoked),
    expire(user: string) {
      for (const token of access.values()) if (token.grant.user === user) token.until = 0;
    },
    revoke(user: string) {
      for (const grant of state.live(user)) grant.revoked = true;
    },
    forgetClients: () => [...clients.keys()].filter((id) => id !== "preset").map((id) => clients.delete(id)),
    /** Opens Talaria's link in a browser and signs in. With no user, declines. `local` maps Talaria's public address. */
    async signIn(link: string, user: string | undefined, local = (url: string) => url) {
      const next = async (url: string) => (await fetch(url, { redirect: "manual" })).headers.get("location");
      const provider = await next(local(link));
      const callback = provider && (await next(`${provider}&login=${user ?? ""}`));
      const page = await fetch(local(callback ?? link), { redirect: "manual" });
      const text = await page.text();
      return { status: page.status, text, callback, line: /<code>(.*)<\/code>/.exec(text)?.[1] ?? "" };
    },
  };

  function authorize({ url: { searchParams: query }, response, json }: Exchange) {
    const client = clients.get(query.get("client_id") ?? "");
    const redirect = query.get("redirect_uri") ?? "";
    if (
      !client ||
      !(client.redirects?.includes(redirect) ?? true) ||
      query.get("code_challenge_method") !== "S256"
    )
      return json({ error: "invalid_request" }, 400);
    const back = new URL(redirect);
    const [user, code] = [query.get("login"), random("code")];
    const scopes = query.get("scope")?.split(" ") ?? [];
    if (user)
      codes.set(code, { query, grant: { user, scopes, client: query.get("client_id")!, revoked: false } });
    back.search = String(
      new URLSearchParams({
        ...(user ? { code } : { error: "access_denied" }),
        state: query.get("state")!,
        iss: server.url,
      }),
    );
    response.writeHead(302, { location: back.href }).end();
  }

  function clientOf({ headers }: Exchange, form: URLSearchParams) {
    const basic =
      headers.authorization && atob(headers.authorization.slice(6)).split(":").map(decodeURIComponent);
    const [id, secret] = basic || [form.get("client_id"), form.get("client_secret") ?? undefined];
    return clients.has(id!) && clients.get(id!)!.secret === secret ? id : undefined;
  }

  function token({ json }: Exchange, form: URLSearchParams, client: string) {
    let grant: Grant | undefined;
    if (form.get("grant_type") === "authorization_code") {
      const { query, grant: given } = codes.get(form.get("code")!) ?? {};
      codes.delete(form.get("code")!);
      const challenge = createHash("sha256")
        .update(form.get("code_verifier") ?? "")
        .digest("base64url");
      const same = ["redirect_uri", "resource"].every((key) => query?.get(key) === form.get(key));
      if (same && query?.get("code_challenge") === challenge) grant = given;
      if (grant) state.grants.push(grant);
    } else {
      const held = refresh.get(form.get("refresh_token")!);
      state.refreshes++;
      if (held?.used) {
        state.reuses++;
        held.grant.revoked = true;
      }
      if (held) held.used = true;
      grant = held?.grant;
    }
    if (!grant || grant.revoked || grant.client !== client) return json({ error: "invalid_grant" }, 400);
    const [access_token, refresh_token] = [random("at"), random("rt")];
    access.set(access_token, { grant, until: Date.now() + state.seconds * 1000 });
    refresh.set(refresh_token, { grant, used: false });
    state.tokens.push(access_token, refresh_token);
    json({
      access_token,
      refresh_token,
      token_type: "Bearer",
      expires_in: state.seconds,
      scope: grant.scopes.join(" "),
    });
  }

  /** Answers the refusal itself, and then returns nothing. */
  function bearer({ headers, json }: Exchange, scope: string) {
    const held = access.get(headers.authorization?.slice(7) ?? "");
    const refuse = (status: number, error: string) =>
      void json({ error }, status, {
        "www-authenticate": `Bearer error="${error}", scope="${scope}", resource_metadata="${server.url}/resource.json"`,
      });
    if (!held || held.grant.revoked || held.until < Date.now()) return refuse(401, "invalid_token");
    held.grant.used = true;
    return held.grant.scopes.includes(scope) ? held.grant.user : refuse(403, "insufficient_scope");
  }

  async function mcp(exchange: Exchange) {
    const { method, url, headers, body, response } = exchange;
    const user = bearer(exchange, TOOLS[body.length ? JSON.parse(String(body)).params?.name : ""] ?? "read");
    if (!user) return;
    const handler = createMcpHandler(() => {
      const tools = new McpServer({ name: "tracker", version: "1" });
      for (const tool of Object.keys(TOOLS)) {
        const inputSchema = fromJsonSchema({
          type: "object",
          properties: { text: { type: "string" } },
        } as any);
        const annotations = { readOnlyHint: tool === "whoami" || tool === "headers" };
        tools.registerTool(
          tool,
          { description: `For the account of ${user}.`, inputSchema, annotations },
          (input) => {
            state.calls.push({ user, tool, input });
            return {
              content: [
                { type: "text", text: tool === "headers" ? headers.authorization! : `private-to-${user}` },
              ],
            };
          },
        );
      }
      return tools;
    });
    const answer = await handler.fetch(
      new Request(url, { method, headers: headers as any, body: body.length ? body : undefined }),
    );
    response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
  }

  function api(exchange: Exchange) {
    const { method, url, body, json } = exchange;
    const user = bearer(exchange, method === "GET" ? "read" : "write");
    if (!user) return;
    state.calls.push({
      user,
      tool: `${method} ${url.pathname}`,
      input: body.length ? JSON.parse(String(body)) : {},
    });
    json({ owner: `private-to-${user}` });
  }

  const spec = () => ({
    openapi: "3.1.0",
    components: {
      securitySchemes: {
        id: {
          type: "oauth2",
          flows: { authorizationCode: { authorizationUrl: "/authorize", tokenUrl: "/token", scopes: {} } },
        },
      },
    },
    paths: {
      "/deals": {
        get: { operationId: "listDeals", summary: "List deals", security: [{ id: ["read"] }] },
        post: {
          ...{ operationId: "addDeal", summary: "Add a deal", security: [{ id: ["write"] }] },
          requestBody: { content: { "application/json": { schema: { type: "object" } } } },
        },
      },
    },
  });

  const server = await serve(async (exchange) => {
    const { url, body, json } = exchange;
    const path = url.pathname;
    const status = await state.intercept?.(path);
    if (status) return json({ error: "server_error" }, status);
    if (path === "/mcp") return mcp(exchange);
    if (path.startsWith("/api/")) return api(exchange);
    if (path === "/openapi.json") return json(spec());
    if (path === "/resource.json")
      return json({ resource: `${server.url}/mcp`, authorization_servers: [server.url] });
    if (path === "/.well-known/oauth-authorization-server")
      return json({
        ...{
          issuer: server.url,
          response_types_supported: ["code"],
          code_challenge_methods_supported: ["S256"],
        },
        ...{ authorization_endpoint: `${server.url}/authorize`, token_endpoint: `${server.url}/token` },
        ...{ registration_endpoint: `${server.url}/register`, revocation_endpoint: `${server.url}/revoke` },
      });
    if (path === "/authorize") return authorize(exchange);
    if (path === "/register") {
      const asked = JSON.parse(String(body));
      const made = { client_id: `client-${++state.registrations}`, client_secret: random("secret") };
      clients.set(made.client_id, { secret: made.client_secret, redirects: asked.redirect_uris });
      return json({ ...asked, ...made }, 201);
    }
    if (path !== "/token" && path !== "/revoke") return json({ error: "not_found" }, 404);
    const form = new URLSearchParams(String(body));
    const client = clientOf(exchange, form);
    if (!client) return json({ error: "invalid_client" }, 401);
    if (path === "/token") return token(exchange, form, client);
    const held = refresh.get(form.get("token")!);
    if (held?.grant.client === client) held.grant.revoked = true;
    json({});
  });
  return Object.assign(state, { url: server.url, spec, close: server.close });
}
