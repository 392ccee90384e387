// The pages that a person's browser passes through. They connect nothing: the link's owner does that, with the code.

import { and, eq, gt } from "drizzle-orm";
import {
  type Connector,
  type Endpoint,
  type EndpointCall,
  html,
  type Locale,
  type Tenant,
} from "../../sdk/index.ts";
import { cut, messageOf, newCode, sha256 } from "../../sdk/text.ts";
import { CLIENT_DOCUMENT, clientMetadata } from "./client.ts";
import { LINK_SECONDS } from "./links.ts";
import type { Started } from "./oauth.ts";
import { askProvider } from "./provider.ts";
import { bindingOf } from "./sealed.ts";
import { saveGrant } from "./store.ts";
import { connectionLinks, type Link } from "./tables.ts";
import { t } from "./words.ts";

const HEADERS = {
  "cache-control": "no-store",
  "referrer-policy": "no-referrer",
  "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
};

export const endpoints: Endpoint[] = [
  {
    path: CLIENT_DOCUMENT,
    get: ({ publicUrl = "" }) =>
      Response.json({
        client_id: publicUrl + CLIENT_DOCUMENT,
        token_endpoint_auth_method: "none",
        ...clientMetadata(publicUrl),
      }),
  },
  { path: "/connect/callback", get: callback },
  {
    path: "/connect/:link",
    // A chat's preview of the link fetches it too, so opening it spends nothing.
    async get(call) {
      const found = await findLink(call, call.params.link);
      if (!found) return ended(call);
      await call.db
        .update(connectionLinks)
        .set({ opened: true })
        .where(eq(connectionLinks.id, found.link.id));
      return new Response(null, { status: 302, headers: { ...HEADERS, location: found.started.url } });
    },
  },
];

async function findLink(
  call: EndpointCall,
  secret: string = "",
): Promise<{ link: Link; tenant: Tenant; connector: Connector; started: Started } | undefined> {
  const [link] = await call.db
    .select()
    .from(connectionLinks)
    .where(and(eq(connectionLinks.digest, sha256(secret)), gt(connectionLinks.expiresAt, call.now())));
  const tenant = link && call.tenant(link.tenant);
  const connector = link && tenant?.connectors.get(link.name);
  if (!link || !tenant || !connector || bindingOf(connector) !== link.binding) return undefined;
  const started = tenant.secrets.open(link.sealed ?? "", link.id);
  return started ? { link, tenant, connector, started: JSON.parse(started) } : undefined;
}

async function callback(call: EndpointCall): Promise<Response> {
  const { state, code: given, iss, error, error_description } = call.query;
  const found = await findLink(call, state);
  if (!found) return ended(call);
  const { link, tenant, connector, started } = found;
  const { locale } = tenant;
  const same = eq(connectionLinks.id, link.id);
  const expiresAt = new Date(call.now().getTime() + LINK_SECONDS * 1000);
  const spent = await call.db
    .update(connectionLinks)
    .set({ digest: null, sealed: null, expiresAt, dueAt: expiresAt })
    .where(and(same, eq(connectionLinks.digest, link.digest ?? "")))
    .returning();
  if (spent.length === 0) return ended(call);

  const { name } = link;
  const failed = async (status: number, reason: string): Promise<Response> => {
    await call.db.delete(connectionLinks).where(same);
    return page(locale, status, t(locale, "page.failed"), [
      cut(reason, 300),
      t(locale, "page.again", { name }),
    ]);
  };
  if (!given)
    return failed(
      400,
      error === "access_denied" ? t(locale, "page.denied") : (error_description ?? error ?? ""),
    );
  const { finish } = await import("./oauth.ts");
  const grant = await askProvider((signal) => finish(tenant, started, { code: given, iss }, signal)).catch(
    (cause: unknown) => {
      tenant.log.warn({ error: cause, connector: name }, "a sign-in failed");
      return messageOf(cause);
    },
  );
  if (typeof grant === "string") return failed(502, grant);
  const code = newCode();
  const kept = await tenant.transaction(async (tx) =>
    tx.db
      .update(connectionLinks)
      .set({ code, grantId: await saveGrant(tx, connector, grant) })
      .where(same)
      .returning(),
  );
  if (kept.length === 0) return ended(call);
  return page(
    locale,
    200,
    t(locale, "page.oneMore"),
    [t(locale, "page.send"), t(locale, "page.warning", { name })],
    `/connect ${name} ${code}`,
  );
}

function ended({ locale }: EndpointCall): Promise<Response> {
  return page(locale, 410, t(locale, "page.ended"), [t(locale, "page.newLink")]);
}

async function page(
  locale: Locale,
  status: number,
  title: string,
  [first, second]: string[],
  line?: string,
): Promise<Response> {
  const body = await html`<!doctype html>
<html lang="${locale}">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>${title}</title>
<style>
  main { font: 16px/1.6 system-ui, sans-serif; max-width: 30rem; margin: 12vh auto; padding: 0 1rem; overflow-wrap: anywhere }
  code { display: block; padding: 1rem; font-size: 1.2rem; border: 1px solid; border-radius: 8px; user-select: all }
</style>
<main><h1>${title}</h1> <p>${first}</p> ${line && html`<code>${line}</code>`} <p>${second}</p></main>
</html>`;
  return new Response(String(body), {
    status,
    headers: { ...HEADERS, "content-type": "text/html; charset=utf-8" },
  });
}
