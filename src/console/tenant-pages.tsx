// Serves the pages of a tenant's console, the kernel's and the plug-ins' alike, each to the roles that it names.

import { Hono } from "hono";
import { expectPathInSight, handleFor, opens } from "../http/access.ts";
import type { Kernel } from "../kernel/kernel.ts";
import { literalFirst, withoutReplaced } from "../kernel/plugins/precedence.ts";
import { shownSettings } from "../kernel/tenants/editable.ts";
import { tenantHandle } from "../kernel/tenants/handle.ts";
import { type CurrentSettings, draftFrom, readSettings } from "../kernel/tenants/settings.ts";
import type { Page, Visit } from "../kernel/types.ts";
import type { OwnSettingsAccess, View } from "../sdk/http.ts";
import { cleanDeep } from "../text/clean.ts";
import type { JsonObject } from "../text/json.ts";
import { AdminsOnly, notFound } from "../text/refusal.ts";
import { type ConsoleContext, type ConsoleEnv, FOLLOWING, frameOf, goTo } from "./context.ts";
import { directoryPage } from "./directory.ts";
import { Shell } from "./layout.tsx";
import { rendered, stampOf } from "./live.ts";
import { conversationPages } from "./pages/conversations.tsx";
import { overviewPage } from "./pages/overview.tsx";
import { pendingPages } from "./pages/pending.tsx";
import { playgroundPages } from "./pages/playground.tsx";
import { turnPage } from "./pages/turn.tsx";
import { agentPages } from "./settings/agents.tsx";
import { auditPage } from "./settings/audit.tsx";
import { channelPages } from "./settings/channels.ts";
import { saveForm } from "./settings/edit.tsx";
import { historyPages } from "./settings/history.tsx";
import { keyPages } from "./settings/keys.tsx";

export function tenantPages(kernel: Kernel): Hono<ConsoleEnv> {
  const app = new Hono<ConsoleEnv>();
  const overview = overviewPage(kernel);
  const added = kernel.plugins.flatMap(({ pages }) => pages ?? []);
  const settings = [
    ...[agentPages, channelPages, keyPages, historyPages].flatMap((pages) => pages(kernel)),
    auditPage,
  ];
  // The plug-ins' entries come before Pending in the navigation, and their cards after its own.
  const entries = [
    overview,
    ...conversationPages,
    ...added,
    ...pendingPages,
    ...playgroundPages,
    ...settings,
  ].filter(({ nav }) => nav);
  const pages = [
    overview,
    ...conversationPages,
    turnPage,
    directoryPage,
    ...pendingPages,
    ...playgroundPages,
    ...settings,
    ...added,
  ];
  for (const path of new Set(pages.map((page) => page.path).sort(literalFirst))) {
    const here = pages.filter((page) => page.path === path);
    const route = `/t/:tenant${path.replace(/\/$/, "")}`;
    const section = here[0]?.section ?? `/${path.split("/")[1]}`;
    const current =
      entries.find((entry) => entry.path === path) ?? entries.find((entry) => entry.path === section);
    const show = async (c: ConsoleContext, visit: Visit, views: View[]): Promise<Response> => {
      const stamp = views.some(({ live }) => live) ? await stampOf(views) : undefined;
      if (c.req.header(FOLLOWING) === "stamp") return c.json({ stamp });
      return c.html(
        <Shell
          frame={frameOf(c)}
          session={c.var.session}
          entries={entries.filter((entry) => isOpen(entry, visit))}
          {...{ visit, current, views, stamp }}
        />,
        c.var.refused?.status,
      );
    };
    if (here.some(({ get }) => get)) {
      app.get(route, async (c) => {
        const visit = await visitOf(kernel, c, path);
        const getters = here.flatMap((page) => (page.get && isOpen(page, visit) ? page.get : []));
        if (getters.length === 0) throw new AdminsOnly();
        const results = await Promise.all(getters.map((get) => get(visit)));
        const own = results.find((result) => result instanceof Response);
        // A stamp's visit is not audited, so it must show nothing else.
        if (own) return visit.tenant.unaudited ? c.json({}) : own;
        return show(c, visit, await Promise.all((results as View[]).map(rendered)));
      });
    }
    const forms = here.filter((page) => page.post);
    const { post, role } = withoutReplaced(forms, () => `form at ${path}`, kernel.services.log)[0] ?? {};
    if (post) {
      app.post(route, async (c) => {
        const visit = await visitOf(kernel, c, path);
        if (!opens(visit.role, role === "editor" ? role : "admin")) throw new AdminsOnly();
        const next = await post(visit);
        const under = `/t/${visit.tenant.name}`;
        if (typeof next === "string") return goTo(c, under + next);
        if (next instanceof Response) return next;
        return "to" in next ? goTo(c, under + next.to, next.notice) : show(c, visit, [next]);
      });
    }
  }
  return app;
}

function isOpen(page: Page, { role }: Visit): boolean {
  return opens(role, page.role);
}

function ownSettingsFor(kernel: Kernel, visit: Visit): OwnSettingsAccess {
  const shown = ({ own }: CurrentSettings): JsonObject =>
    structuredClone(shownSettings(visit.tenant, own.settings)) as JsonObject;
  return {
    read: async () => shown(await readSettings(kernel, visit.tenant.name)),
    save: (change, at = []) =>
      saveForm(kernel, visit, at, (current) =>
        draftFrom(kernel, current, { api_keys: current.own.settings.api_keys, ...change(shown(current)) }),
      ),
  };
}

async function visitOf(kernel: Kernel, c: ConsoleContext, path: string): Promise<Visit> {
  const { session, form, files, frame } = c.var;
  const params: Visit["params"] = cleanDeep(c.req.param());
  const whole = kernel.tenants.manageable().get(params.tenant ?? "");
  const role = whole && session.roleIn(whole.name);
  if (!whole || !role) throw notFound("tenant");
  const seen = handleFor(whole, role, session.actor);
  const onlyStamp = c.req.method === "GET" && c.req.header(FOLLOWING) === "stamp";
  const tenant = onlyStamp ? tenantHandle({ ...seen, unaudited: true }) : seen;
  const { kept: _, ...query } = cleanDeep(c.req.query());
  await expectPathInSight(tenant, path, params);
  const under = `/t/${tenant.name}`;
  const visit: Visit = {
    ...{ tenant, role, params, form, files },
    caller: session.actor,
    person: session.person,
    csrf: session.csrf,
    locale: frame.locale,
    base: frame.root + under,
    path: frame.here.slice(under.length).replace(/[?&]kept=[^&]*/, ""),
    refused: c.var.refused,
    query,
    signal: c.req.raw.signal,
  };
  return tenant.self_service ? { ...visit, ownSettings: ownSettingsFor(kernel, visit) } : visit;
}
