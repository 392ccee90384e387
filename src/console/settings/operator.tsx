// What the pages outside any tenant share.

import type { Child } from "hono/jsx";
import { forbidden } from "../../text/refusal.ts";
import { type ConsoleContext, frameOf } from "../context.ts";
import type { FormVisit } from "../form.tsx";
import { Plain, SignOut } from "../layout.tsx";
import { t } from "./words.ts";

export function visitOf(c: ConsoleContext, path: string): FormVisit {
  const { frame, session } = c.var;
  return { base: frame.root, path, csrf: session.csrf, locale: frame.locale, refused: c.var.refused };
}

export function page(
  c: ConsoleContext,
  title: string,
  actions: Child,
  body: Child,
): Response | Promise<Response> {
  const { session } = c.var;
  const frame = frameOf(c);
  const tabs = (["tenants", "audit"] as const).map((name) => (
    <a
      href={`${frame.root}/${name}`}
      aria-current={frame.here.startsWith("/audit") === (name === "audit") ? "page" : undefined}
    >
      {t(frame.locale, name)}
    </a>
  ));
  return c.html(
    <Plain frame={frame} title={title} wide account={<SignOut frame={frame} session={session} />}>
      <header class="title">
        <h1>{title}</h1>
        <div class="actions">{actions}</div>
      </header>
      {session.operator && (
        <nav class="tabs" aria-label={t(frame.locale, "operator")}>
          {tabs}
        </nav>
      )}
      {body}
    </Plain>,
    c.var.refused?.status,
  );
}

export function expectOperator({ var: { session, frame } }: ConsoleContext): void {
  if (!session.operator) throw forbidden(t(frame.locale, "operatorOnly"));
}
