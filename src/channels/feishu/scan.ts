// Makes an app, or adds to one, when someone scans a QR code and confirms in Feishu.
import { randomUUID } from "node:crypto";
import { request } from "undici";
import { type Scanned, type Scanning, SetupError } from "../../sdk/index.ts";
import { jsonOrNull, messageOf } from "../../sdk/text.ts";
import { type Uses, wantedFor } from "./scopes.ts";
import { accountsOf, DOMAINS } from "./settings.ts";

const QUIET_MS = 15_000;

const FAILURES: Record<string, string> = {
  access_denied: "The request was declined in Feishu, so nothing has changed.",
  expired_token: "The QR code has expired, so nothing has changed.",
  abort: "The scan was stopped, so nothing has changed.",
};

/** `domain` is the API's address. With `app_id`, that app gets what it lacks. */
export async function scanApp(
  uses: Uses & { domain: string; app_id?: string },
  { show, signal, guard }: Scanning,
): Promise<Scanned> {
  const { default: lark } = await import("@larksuiteoapi/node-sdk");
  const isPublic = Object.values(DOMAINS).includes(uses.domain);
  // The SDK knows only HTTPS, no proxy, guard or time-out, and has one client for all. So this scan's requests go to
  // made-up hosts, by which they are told from others and sent on.
  const [own, larks] = [`${randomUUID()}.invalid`, `${randomUUID()}.invalid`];
  const origins = new Map([
    [own, accountsOf(uses.domain)],
    [larks, accountsOf(isPublic ? DOMAINS.lark : uses.domain)],
  ]);
  const post = async (url: string, body: string): Promise<object> => {
    const headers = { "content-type": "application/x-www-form-urlencoded" };
    const options = {
      method: "POST",
      headers,
      body,
      dispatcher: guard?.dispatcher,
      headersTimeout: QUIET_MS,
      bodyTimeout: QUIET_MS,
    };
    const answer = await request(url, options).then(
      async (response) => Object(jsonOrNull(await response.body.text())),
      (error: unknown) => ({ msg: messageOf(error) }),
    );
    // The SDK polls on after an answer with no error, so a passing fault does not end the scan.
    if (!body.includes("action=begin") || answer.verification_uri_complete) return answer;
    throw new Error(answer.error_description ?? answer.error ?? answer.msg ?? url);
  };
  const { interceptors } = lark.defaultHttpInstance;
  const interceptor = interceptors.request.use((config) => {
    const [, host = "", path] = /^https:\/\/([^/]+)(.*)/.exec(config.url ?? "") ?? [];
    const origin = origins.get(host);
    if (origin)
      config.adapter = async () => ({
        data: await post(origin + path, String(config.data)),
        status: 200,
        statusText: "",
        headers: {},
        config,
      });
    return config;
  });
  const { scopes, events, callbacks } = wantedFor(uses);
  try {
    const { client_id, client_secret, user_info } = await lark.registerApp({
      domain: own,
      larkDomain: larks,
      source: "talaria",
      signal,
      appId: uses.app_id,
      // Choosing an app that another program uses would take half of that program's messages.
      createOnly: !uses.app_id,
      appPreset: uses.app_id ? undefined : { name: "Talaria" },
      addons: {
        preset: false,
        scopes: { tenant: scopes, ...(uses.userScopes?.length && { user: uses.userScopes }) },
        events: { items: { tenant: events } },
        callbacks: { items: callbacks },
      },
      onQRCodeReady: ({ url, expireIn }) => show(url, expireIn),
    });
    const brand = isPublic ? user_info?.tenant_brand : undefined;
    return {
      settings: { app_id: client_id, app_secret: client_secret, ...(brand && { domain: brand }) },
      admin: user_info?.open_id,
    };
  } catch (error) {
    const { code = "", description } = error as { code?: string; description?: string };
    throw new SetupError(
      FAILURES[code] ?? `Feishu could not make the app: ${description ?? messageOf(error)}`,
    );
  } finally {
    interceptors.request.eject(interceptor);
  }
}
