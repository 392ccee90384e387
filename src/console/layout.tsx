import { raw } from "hono/html";
import type { Child } from "hono/jsx";
import type { Page, View, Visit } from "../sdk/http.ts";
import type { Html } from "./parts.tsx";
import type { Session } from "./session.ts";

const DEFAULT_ICON = "M4 4h16v16H4zM4 10h16";

export function Document({ title, children }: { title: string; children?: Child }): Html {
  return (
    <>
      {raw("<!doctype html>")}
      <html lang="en">
        <head>
          <meta charset="utf-8" />
          <meta name="viewport" content="width=device-width, initial-scale=1" />
          <title>{`${title} · Talaria`}</title>
          <link rel="icon" href="/console/assets/icon.svg" />
          <link rel="stylesheet" href="/console/assets/console.css" />
          <script type="module" src="/console/assets/console.js" />
        </head>
        <body>{children}</body>
      </html>
    </>
  );
}

function Brand(): Html {
  return (
    <a class="brand" href="/console">
      <img src="/console/assets/icon.svg" alt="" width="28" height="28" />
      Talaria
    </a>
  );
}

export function SignOut({ session }: { session: Session }): Html {
  return (
    <form method="post" action="/console/logout" class="sign-out">
      <input type="hidden" name="csrf" value={session.csrf} />
      <span class="quiet">{session.actor}</span>
      <button type="submit">Sign out</button>
    </form>
  );
}

/** A page that belongs to no tenant. */
export function Plain({ title, children }: { title: string; children?: Child }): Html {
  return (
    <Document title={title}>
      <main class="plain">
        <Brand />
        {children}
      </main>
    </Document>
  );
}

interface ShellProps {
  visit: Visit;
  session: Session;
  /** The pages that have an entry in the navigation, and the one that this page is under. */
  entries: Page[];
  current: Page | undefined;
  views: View[];
}

/** The frame of a tenant's pages. The first view gives the heading. */
export function Shell({ visit, session, entries, current, views }: ShellProps): Html {
  const { title = current?.nav?.name ?? "", lead, actions } = views[0] ?? {};
  return (
    <Document title={title}>
      <div class="shell">
        <aside>
          <Brand />
          <a class="tenant" href="/console" title="Tenants">
            {visit.tenant.name}
          </a>
          <nav>
            {entries.map(({ path, nav }) => (
              <a
                href={visit.base + path.replace(/\/$/, "")}
                aria-current={path === current?.path ? "page" : undefined}
              >
                <svg viewBox="0 0 24 24" aria-hidden="true">
                  <path d={nav?.icon ?? DEFAULT_ICON} />
                </svg>
                {nav?.name}
              </a>
            ))}
          </nav>
          <SignOut session={session} />
        </aside>
        <main>
          <header class="title">
            <div>
              <h1>{title}</h1>
              {lead && <p class="quiet">{lead}</p>}
            </div>
            <div class="actions">{actions}</div>
          </header>
          {views.map(({ body }) => body)}
        </main>
      </div>
    </Document>
  );
}
