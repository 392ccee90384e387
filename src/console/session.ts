// A session is a cookie signed with the credential that opened it, so it ends when that changes.
// Only the sessions that were signed out are stored, until they would have expired.

import { createHmac, randomUUID } from "node:crypto";
import { findCaller } from "../http/auth.ts";
import { channelStore } from "../kernel/ingress/channel-store.ts";
import type { Kernel } from "../kernel/kernel.ts";
import type { ChannelStore } from "../sdk/channel.ts";
import { sameSecret } from "../text/secrets.ts";

export const SESSION_SECONDS = 12 * 3600;

export interface Session {
  id: string;
  /** The key's name, for the audit log. */
  actor: string;
  /** The one tenant that it opens. The admin token opens all. */
  only?: string;
  roleIn(tenant: string): "admin" | "viewer" | undefined;
  csrf: string;
}

const sign = (credential: string, text: string): string =>
  createHmac("sha256", credential).update(text).digest("base64url");

/** The cookie's value, if this is the admin token or a tenant's admin key. */
export function openSession(kernel: Kernel, credential: string): string | undefined {
  const token = kernel.tenants.deployment().server.admin_token;
  const caller = findCaller(kernel.tenants, credential);
  const tenant =
    token && sameSecret(credential, token)
      ? ""
      : caller && caller.role !== "chat"
        ? caller.tenant.name
        : undefined;
  if (tenant === undefined) return undefined;
  const claim = [tenant, kernel.services.now().getTime() + SESSION_SECONDS * 1000, randomUUID()].join(".");
  return `${claim}.${sign(credential, claim)}`;
}

/** No tenant has the empty name, so these keys meet no channel's. */
const signedOut = (kernel: Kernel): ChannelStore => channelStore(kernel.services.db, "", "console");

export function closeSession(kernel: Kernel, { id }: Session): Promise<void> {
  return signedOut(kernel).set(id, true, SESSION_SECONDS);
}

export async function readSession(kernel: Kernel, cookie: string = ""): Promise<Session | undefined> {
  const [tenant = "", expires, nonce = "", signature] = cookie.split(".");
  if (!(Number(expires) > kernel.services.now().getTime())) return undefined;
  const claim = [tenant, expires, nonce].join(".");
  const credentials = tenant
    ? kernel.tenants.get(tenant)?.api_keys.filter(({ role }) => role !== "chat")
    : [{ name: "admin_token", role: "admin", key: kernel.tenants.deployment().server.admin_token }];
  const signer = credentials?.find(({ key }) => key && sameSecret(signature, sign(key, claim)));
  if (!signer?.key || (await signedOut(kernel).get(nonce))) return undefined;
  return {
    id: nonce,
    actor: signer.name,
    only: tenant || undefined,
    roleIn: (name) => (tenant && name !== tenant ? undefined : signer.role === "admin" ? "admin" : "viewer"),
    csrf: sign(signer.key, `csrf ${claim}`),
  };
}
