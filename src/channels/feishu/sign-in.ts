// A person signs in to the app by Feishu's device flow, which needs no public address.
import { setTimeout as sleep } from "node:timers/promises";
import { type Dispatcher, request } from "undici";
import { z } from "zod";
import { type DeviceFlow, type Grant, SignInNeeded } from "../../sdk/index.ts";
import { jsonOrNull } from "../../sdk/text.ts";
import type { FeishuApi } from "./api.ts";
import { accountsOf, type FeishuConfig } from "./settings.ts";

const DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code";
/** The refresh token is unknown, expired, revoked or used, or its person may no longer use the app. */
const ENDED = [20026, 20037, 20064, 20073, 20008, 20010, 20066];
const POLLED = {
  slow_down: "slow_down",
  access_denied: "denied",
  expired_token: "expired",
  invalid_grant: "expired",
} as const;

const outcome = z.looseObject({
  code: z.number().optional(),
  error: z.string().optional(),
  error_description: z.string().optional(),
  msg: z.string().optional(),
});
const started = z.object({
  device_code: z.string(),
  verification_uri_complete: z.url({ protocol: /^https?$/ }),
  expires_in: z.number().default(240),
  interval: z.number().default(5),
});
const issued = z
  .object({
    access_token: z.string().min(1),
    refresh_token: z.string().optional(),
    expires_in: z.number().optional(),
    scope: z.string().optional(),
  })
  .transform(
    ({ access_token, refresh_token, expires_in, scope }): Grant => ({
      accessToken: access_token,
      refreshToken: refresh_token,
      seconds: expires_in,
      scopes: scope?.split(" ").filter(Boolean),
    }),
  );
const identity = z.object({ data: z.object({ open_id: z.string() }) });

type Answer = z.infer<typeof outcome> & { status: number };

const refusal = ({ status, code, error, error_description, msg }: Answer): Error =>
  new Error(`Feishu error ${code ?? error ?? status}: ${error_description ?? msg ?? error ?? "no reason"}`);

export function feishuSignIn(
  { domain, app_id, app_secret }: FeishuConfig,
  api: FeishuApi,
  dispatcher?: Dispatcher,
): DeviceFlow {
  const tokenUrl = `${domain}/open-apis/authen/v2/oauth/token`;
  const client = { client_id: app_id, client_secret: app_secret };
  // A grant keeps what revoking it takes, since the app may have left the settings by then.
  const extra = {
    client,
    metadata: {
      revocation_endpoint: `${accountsOf(domain)}/oauth/v1/revoke`,
      token_endpoint_auth_methods_supported: ["client_secret_post"],
    },
    publicOnly: !!dispatcher,
  };
  const post = async (url: string, body: object, signal: AbortSignal, more: object = {}): Promise<Answer> => {
    const isForm = body instanceof URLSearchParams;
    const headers = {
      "content-type": isForm ? "application/x-www-form-urlencoded" : "application/json",
      ...more,
    };
    const response = await request(url, {
      method: "POST",
      headers,
      body: isForm ? String(body) : JSON.stringify(body),
      signal,
      dispatcher,
    });
    return { ...outcome.safeParse(jsonOrNull(await response.body.text())).data, status: response.statusCode };
  };
  /** The device code is spent by now, so a passing fault here must not cost the sign-in. */
  const whoHas = async (token: string): Promise<string | undefined> => {
    for (let tries = 0; tries < 3; tries++) {
      await sleep(tries * 500);
      const body = await api.callAs(token, "GET", "/authen/v1/user_info").catch(() => undefined);
      if (body) return identity.safeParse(body).data?.data.open_id;
    }
    return undefined;
  };
  return {
    async begin(scopes, signal) {
      // Without `offline_access` there is no refresh token.
      const form = new URLSearchParams({
        client_id: app_id,
        scope: [...new Set([...scopes, "offline_access"])].join(" "),
      });
      const authorization = `Basic ${Buffer.from(`${app_id}:${app_secret}`).toString("base64")}`;
      const answer = await post(`${accountsOf(domain)}/oauth/v1/device_authorization`, form, signal, {
        authorization,
      });
      const { data } = started.safeParse(answer);
      if (!data) throw refusal(answer);
      return {
        url: data.verification_uri_complete,
        deviceCode: data.device_code,
        seconds: data.expires_in,
        pollSeconds: data.interval,
      };
    },
    async poll(device_code, signal) {
      const answer = await post(
        tokenUrl,
        new URLSearchParams({ grant_type: DEVICE_GRANT, device_code, ...client }),
        signal,
      );
      const { data: grant } = issued.safeParse(answer);
      if (grant) return { ...grant, extra, userId: await whoHas(grant.accessToken) };
      if (answer.error === "authorization_pending") return "pending";
      if (answer.error && Object.hasOwn(POLLED, answer.error))
        return POLLED[answer.error as keyof typeof POLLED];
      throw refusal(answer);
    },
    async refresh({ refreshToken }, signal) {
      const answer = await post(
        tokenUrl,
        { grant_type: "refresh_token", refresh_token: refreshToken, ...client },
        signal,
      );
      const { data: grant } = issued.safeParse(answer);
      if (grant) return { ...grant, extra };
      throw ENDED.includes(answer.code ?? 0) || answer.error === "invalid_grant"
        ? new SignInNeeded()
        : refusal(answer);
    },
    async revoke({ accessToken, refreshToken }, signal) {
      const [token, token_type_hint] = refreshToken
        ? [refreshToken, "refresh_token"]
        : [accessToken, "access_token"];
      const answer = await post(
        extra.metadata.revocation_endpoint,
        new URLSearchParams({ token, token_type_hint, ...client }),
        signal,
      );
      if ((answer.status >= 300 || answer.code || answer.error) && !ENDED.includes(answer.code ?? 0))
        throw refusal(answer);
    },
  };
}
