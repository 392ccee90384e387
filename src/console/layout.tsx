import { raw } from "hono/html";
import type { Child } from "hono/jsx";
import type { Html } from "./parts.tsx";
import type { Session } from "./session.ts";
import type { Visit } from "./visit.ts";

/** Each section's path, and its icon on a 24-unit grid. */
const SECTIONS = {
  Overview: ["", "M4 20V11M10 20V4M16 20v-6M22 20H2"],
  Conversations: ["/conversations", "M4 5h16v11H10l-4 4v-4H4z"],
  Memory: ["/memory", "M6 3h12v18l-6-4-6 4z"],
  Skills: ["/skills", "M13 3 5 14h6l-1 7 9-11h-6z"],
  Pending: ["/pending", "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 7v5l3 3"],
  Playground: ["/playground", "M7 4l13 8-13 8z"],
} as const;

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

interface PageProps {
  visit: Visit;
  section: keyof typeof SECTIONS;
  title?: string;
  lead?: Child;
  actions?: Child;
  children?: Child;
}

export function Page({ visit, section, title = section, lead, actions, children }: PageProps): Html {
  return (
    <Document title={title}>
      <div class="shell">
        <aside>
          <Brand />
          <a class="tenant" href="/console" title="Tenants">
            {visit.tenant.name}
          </a>
          <nav>
            {Object.entries(SECTIONS).map(([name, [path, icon]]) => (
              <a href={visit.base + path} aria-current={name === section ? "page" : undefined}>
                <svg viewBox="0 0 24 24" aria-hidden="true">
                  <path d={icon} />
                </svg>
                {name}
              </a>
            ))}
          </nav>
          <SignOut session={visit.session} />
        </aside>
        <main>
          <header class="title">
            <div>
              <h1>{title}</h1>
              {lead && <p class="quiet">{lead}</p>}
            </div>
            <div class="actions">{actions}</div>
          </header>
          {children}
        </main>
      </div>
    </Document>
  );
}
