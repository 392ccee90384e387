// Making an app from a QR code, which is a device flow. The link carries what the app is to have.
import { randomUUID } from "node:crypto";
import { gunzipSync } from "node:zlib";
import type { FeishuApp } from "./feishu-events.ts";
import type { Exchange } from "./http.ts";

/** `grant` makes an app with these scopes, or adds them to the one with this id. */
export function registrations(grant: (id: string | null, scopes: string[]) => FeishuApp) {
  const answers = new Map<string, object>();
  const polls = new Map<string, number>();
  return {
    serve({ body, json, response }: Exchange, base: string) {
      const form = new URLSearchParams(String(body));
      if (form.get("action") === "begin") {
        const device_code = randomUUID();
        answers.set(device_code, { error: "authorization_pending" });
        return json({
          device_code,
          verification_uri_complete: `${base}/page/launcher?user_code=${device_code}`,
          interval: 0.05,
          expires_in: 600,
        });
      }
      // A scan takes minutes, in which a connection may break.
      const code = form.get("device_code")!;
      const count = polls.get(code) ?? 0;
      polls.set(code, count + 1);
      if (count % 3 === 0) return void response.destroy();
      const answer = answers.get(code) ?? { error: "expired_token" };
      json(answer, "error" in answer ? 400 : 200);
    },
    /** Someone scans the link, and confirms unless they `decline`. Feishu ignores the scopes in `without`. */
    scan(
      link: string,
      { user = undefined as string | undefined, decline = false, without = [] as string[] } = {},
    ) {
      const query = new URL(link).searchParams;
      const addons = JSON.parse(String(gunzipSync(Buffer.from(query.get("addons")!, "base64url"))));
      const app = grant(
        query.get("clientID"),
        addons.scopes.tenant.filter((scope) => !without.includes(scope)),
      );
      const made = {
        client_id: app.app_id,
        client_secret: app.app_secret,
        user_info: { open_id: user, tenant_brand: "feishu" },
      };
      answers.set(query.get("user_code")!, decline ? { error: "access_denied" } : made);
      return { app, addons };
    },
  };
}
