// Signing in, and the checks that every page passes.

import { readFile } from "node:fs/promises";
import { type Context, Hono, type Next } from "hono";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import { secureHeaders } from "hono/secure-headers";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { readBody } from "../http/body.ts";
import { describeFailure } from "../http/errors.ts";
import type { Kernel } from "../kernel/kernel.ts";
import type { Visit } from "../sdk/http.ts";
import { cleanDeep } from "../text/clean.ts";
import { notFound, Refusal } from "../text/refusal.ts";
import { sameSecret } from "../text/secrets.ts";
import { Plain, Shell } from "./layout.tsx";
import { conversationPages } from "./pages/conversations.tsx";
import { overviewPage, TenantList } from "./pages/overview.tsx";
import { pendingPages } from "./pages/pending.tsx";
import { playgroundPage } from "./pages/playground.tsx";
import { turnPage } from "./pages/turn.tsx";
import { Card, type Html } from "./parts.tsx";
import type { Session } from "./session.ts";
import { closeSession, openSession, readSession, SESSION_SECONDS } from "./session.ts";

const COOKIE = "talaria_session";
const ASSETS = new Map([
  ["console.css", "text/css; charset=utf-8"],
  ["console.js", "text/javascript; charset=utf-8"],
  ["icon.svg", "image/svg+xml"],
]);

const [self, none] = [["'self'"], ["'none'"]];
const headers = secureHeaders({
  strictTransportSecurity: false,
  referrerPolicy: "same-origin",
  xFrameOptions: "DENY",
  contentSecurityPolicy: {
    defaultSrc: none,
    baseUri: none,
    frameAncestors: none,
    scriptSrc: self,
    styleSrc: self,
    imgSrc: self,
    connectSrc: self,
    formAction: self,
  },
});

type ConsoleEnv = { Variables: { session: Session; form: Visit["form"] } };

export function consoleRoutes(kernel: Kernel): Hono<ConsoleEnv> {
  const app = new Hono<ConsoleEnv>()
    .onError((error, c) => {
      const { status, message } = describeFailure(error, kernel.services.log);
      return c.html(<Problem message={message} />, status as ContentfulStatusCode);
    })
    .use(headers, readForm)
    .get("/assets/:name", async (c) => {
      const type = ASSETS.get(c.req.param("name"));
      if (!type) throw notFound("file");
      const text = await readFile(new URL(`../../assets/${c.req.param("name")}`, import.meta.url), "utf8");
      return c.body(text, 200, { "content-type": type, "cache-control": "max-age=300" });
    })
    .get("/login", (c) => c.html(<SignIn />))
    .post("/login", (c) => {
      const cookie = openSession(kernel, c.var.form.key?.trim() ?? "");
      if (!cookie)
        return c.html(<SignIn problem="That is neither the admin token nor a tenant's admin key." />, 401);
      const secure = c.req.header("origin")?.startsWith("https:");
      setCookie(c, COOKIE, cookie, {
        path: "/console",
        httpOnly: true,
        sameSite: "Lax",
        maxAge: SESSION_SECONDS,
        secure,
      });
      return c.redirect(c.var.form.next === "playground" ? "/console?next=playground" : "/console", 303);
    })
    .use(async (c, next) => {
      const session = await readSession(kernel, getCookie(c, COOKIE));
      if (!session) return c.redirect("/console/login", 303);
      if (c.req.method === "POST" && !sameSecret(c.var.form.csrf, session.csrf)) {
        throw new Refusal(
          403,
          "forbidden",
          "The form is from another session. Reload the page and try again.",
        );
      }
      c.set("session", session);
      return next();
    })
    .post("/logout", async (c) => {
      await closeSession(kernel, c.var.session);
      deleteCookie(c, COOKIE, { path: "/console" });
      return c.redirect("/console/login", 303);
    })
    .get("/", async (c) => {
      const names = c.var.session.only ? [c.var.session.only] : kernel.tenants.all().map(({ name }) => name);
      const page = c.req.query("next") === "playground" ? "/playground" : "";
      if (names.length === 1 || (page && names[0])) return c.redirect(`/console/t/${names[0]}${page}`, 303);
      return c.html(<TenantList kernel={kernel} session={c.var.session} />);
    });
  const added = kernel.plugins.flatMap(({ pages }) => pages ?? []);
  // The plug-ins' entries come before Pending in the navigation, and their cards after its own.
  const entries = [overviewPage, ...conversationPages, ...added, ...pendingPages, playgroundPage].filter(
    ({ nav }) => nav,
  );
  const pages = [overviewPage, ...conversationPages, turnPage, ...pendingPages, playgroundPage, ...added];
  for (const path of new Set(pages.map((page) => page.path))) {
    const here = pages.filter((page) => page.path === path);
    const route = `/t/:tenant${path.replace(/\/$/, "")}`;
    const getters = here.flatMap(({ get }) => get ?? []);
    const post = here.find((page) => page.post)?.post;
    const section = here[0]?.under ?? `/${path.split("/")[1]}`;
    const current =
      entries.find((entry) => entry.path === path) ?? entries.find((entry) => entry.path === section);
    if (getters.length) {
      app.get(route, async (c) => {
        const visit = visitOf(kernel, c);
        const views = await Promise.all(getters.map((get) => get(visit)));
        return c.html(
          <Shell visit={visit} session={c.var.session} entries={entries} current={current} views={views} />,
        );
      });
    }
    if (post) {
      app.post(route, async (c) => {
        const visit = visitOf(kernel, c);
        const next = await post(visit);
        return typeof next === "string" ? c.redirect(visit.base + next, 303) : next;
      });
    }
  }
  return app.all("*", (c) =>
    c.req.path.endsWith("/") ? c.redirect(c.req.path.slice(0, -1), 303) : Promise.reject(notFound("page")),
  );
}

function visitOf({ tenants }: Kernel, c: Context<ConsoleEnv>): Visit {
  const { session, form = {} } = c.var;
  const params: Visit["params"] = cleanDeep(c.req.param());
  const tenant = tenants.get(params.tenant ?? "");
  if (!tenant || (session.only ?? tenant.name) !== tenant.name) throw notFound("tenant");
  const base = `/console/t/${tenant.name}`;
  const query = cleanDeep(c.req.query());
  return {
    tenant,
    caller: session.actor,
    csrf: session.csrf,
    base,
    params,
    query,
    form,
    signal: c.req.raw.signal,
  };
}

async function readForm(c: Context<ConsoleEnv>, next: Next): Promise<void> {
  c.header("cache-control", "no-store");
  if (c.req.method === "POST") {
    // Signing in has no token yet, so the browser's own word guards it.
    const site = c.req.header("sec-fetch-site") ?? "same-origin";
    if (site !== "same-origin") throw new Refusal(403, "forbidden", "The form came from another site.");
    // Browsers send every line end of a text area as CRLF.
    const fields = new URLSearchParams((await readBody(c)).toString().replaceAll("%0D%0A", "%0A"));
    c.set("form", cleanDeep(Object.fromEntries(fields)));
  }
  await next();
}

function SignIn({ problem }: { problem?: string }): Html {
  return (
    <Plain title="Sign in">
      <Card title="Sign in">
        <form method="post" action="/console/login" id="sign-in" class="stack">
          <label>
            Admin token, or a tenant's admin key
            <input type="password" name="key" autocomplete="current-password" required autofocus />
          </label>
          <input type="hidden" name="next" />
          {problem && <p class="problem">{problem}</p>}
          <button type="submit" class="primary">
            Sign in
          </button>
        </form>
      </Card>
    </Plain>
  );
}

function Problem({ message }: { message: string }): Html {
  return (
    <Plain title="That did not work">
      <Card title="That did not work">
        <p class="text">{message}</p>
        <p>
          <a href="/console">Back to the console</a>
        </p>
      </Card>
    </Plain>
  );
}
