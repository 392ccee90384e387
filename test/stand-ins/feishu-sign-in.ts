// Feishu's device flow, and the user tokens that it gives. A refresh token works once.
import { randomBytes } from "node:crypto";
import type { FeishuApp } from "./feishu-events.ts";
import type { Exchange } from "./http.ts";

export interface UserGrant {
  app: string;
  user: string;
  scopes: string[];
  revoked: boolean;
}

const random = (prefix: string) => `${prefix}-${randomBytes(12).toString("hex")}`;

export function feishuSignIn(apps: Map<string, FeishuApp>) {
  const devices = new Map<string, { app: string; scopes: string[]; link: string; answer?: string | false }>();
  const access = new Map<string, { grant: UserGrant; expired: boolean }>();
  const refresh = new Map<string, { grant: UserGrant; used: boolean }>();
  const state = {
    grants: [] as UserGrant[],
    refreshes: 0,
    /** Opens a link and agrees, or with `false` declines. `without` are the scopes that the person leaves unticked. */
    answer(link: string, user: string | false, without: string[] = []) {
      const device = [...devices.values()].find((one) => one.link === link)!;
      Object.assign(device, {
        answer: user,
        scopes: device.scopes.filter((scope) => !without.includes(scope)),
      });
    },
    live: (user: string) => state.grants.filter((grant) => grant.user === user && !grant.revoked),
    expire(user: string) {
      for (const token of access.values()) token.expired ||= token.grant.user === user;
    },
    revoke(user: string) {
      for (const grant of state.live(user)) grant.revoked = true;
    },
    /** Returns the grant behind a user token, or Feishu's code for why there is none. */
    grantOf(token: string) {
      const held = access.get(token);
      return !held || held.grant.revoked ? 99991668 : held.expired ? 99991677 : held.grant;
    },
    /** Returns whether the request was one of its own. */
    serve({ url, headers, body, json }: Exchange, origin: string): boolean {
      const route = {
        "/oauth/v1/device_authorization": begin,
        "/open-apis/authen/v2/oauth/token": token,
        "/oauth/v1/revoke": revoke,
      }[url.pathname];
      if (!route) return false;
      const isForm = !!headers["content-type"]?.includes("form");
      const fields = isForm
        ? Object.fromEntries(new URLSearchParams(String(body)))
        : JSON.parse(String(body));
      const secret =
        route === begin ? atob(headers.authorization?.slice(6) ?? "").split(":")[1] : fields.client_secret;
      // Only a refresh may be sent as JSON.
      const known =
        secret && apps.get(fields.client_id)?.app_secret === secret && (isForm || fields.refresh_token);
      const answer: any = known ? route(fields, origin) : { code: 20002, error: "invalid_client" };
      json(answer, answer.error ? 400 : 200);
      return true;
    },
  };

  function begin({ client_id: app, scope }, origin: string) {
    const [device_code, scopes] = [random("device"), scope.split(" ")];
    if (scopes.length > 50) return { error: "invalid_scope" };
    const link = `${origin}/oauth/v1/device/verify?user_code=${randomBytes(4).toString("hex")}`;
    devices.set(device_code, { app, scopes, link });
    return { device_code, verification_uri_complete: link, expires_in: 240, interval: 1 };
  }

  function token({ client_id: app, device_code, refresh_token }) {
    if (refresh_token) {
      const held = refresh.get(refresh_token);
      state.refreshes++;
      const code = held?.grant.app !== app ? 20026 : held!.grant.revoked ? 20064 : held!.used ? 20073 : 0;
      if (code)
        return { code, error: "invalid_grant", error_description: "The refresh token cannot be used." };
      held!.used = true;
      return issue(held!.grant);
    }
    const device = devices.get(device_code);
    if (!device || device.app !== app) return { error: "expired_token" };
    if (device.answer === undefined) return { error: "authorization_pending" };
    devices.delete(device_code);
    if (!device.answer) return { error: "access_denied" };
    state.grants.push({ app, user: device.answer, scopes: device.scopes, revoked: false });
    return issue(state.grants.at(-1)!);
  }

  function issue(grant: UserGrant) {
    const [access_token, refresh_token] = [
      random("u"),
      grant.scopes.includes("offline_access") ? random("ur") : undefined,
    ];
    access.set(access_token, { grant, expired: false });
    if (refresh_token) refresh.set(refresh_token, { grant, used: false });
    return { code: 0, access_token, refresh_token, expires_in: 7200, scope: grant.scopes.join(" ") };
  }

  function revoke({ token: given }) {
    const held = refresh.get(given) ?? access.get(given);
    if (held) held.grant.revoked = true;
    return { code: 0 };
  }

  return state;
}
