// The pages outside any tenant: the list of those that a person may open, and what only the operator does.

import { Hono } from "hono";
import pLimit from "p-limit";
import type { Kernel } from "../../kernel/kernel.ts";
import { DEPLOYMENT } from "../../kernel/tenants/audit.ts";
import { backlogs, channelsInUse, restingWork } from "../../kernel/tenants/health.ts";
import { createTenant, deleteTenant, listTenants, replaceTenantKey } from "../../kernel/tenants/lifecycle.ts";
import { cleanDeep } from "../../text/clean.ts";
import { BadFields, notFound, Refusal } from "../../text/refusal.ts";
import { translate } from "../../text/translate.ts";
import { type ConsoleContext, type ConsoleEnv, goTo } from "../context.ts";
import { type FormVisit, formFor } from "../form.tsx";
import { attentionOf } from "../pages/attention.ts";
import { Action, Badge, Card, Headline, type Html, Search, Table } from "../parts.tsx";
import { AuditLog } from "./audit.tsx";
import { ShownOnce } from "./keys.tsx";
import { expectOperator, page, visitOf } from "./operator.tsx";
import { RouteLinks, sharedRoutePages } from "./shared-routes.tsx";
import { t, translateProblem } from "./words.ts";

const LISTED = 200;
const CHECKED_AT_ONCE = 4;

export function tenantListRoutes(kernel: Kernel): Hono<ConsoleEnv> {
  const {
    tenants,
    services: { db },
  } = kernel;

  async function list(c: ConsoleContext): Promise<Response> {
    const {
      session,
      frame: { locale, root },
    } = c.var;
    const search = c.req.query("q")?.trim().toLowerCase() ?? "";
    const found = (await listTenants(kernel)).filter(
      ({ name }) => session.roleIn(name) && name.includes(search),
    );
    const shown = found.slice(0, LISTED);
    const { shared } = tenants.deployment();
    const running = shown.flatMap(({ name }) => tenants.get(name) ?? []);
    const [waiting, resting] = await Promise.all([backlogs(db, running), restingWork(db, running)]);
    const deployed = { problems: tenants.problems(), resting, backlogs: waiting };
    const rows = await pLimit(CHECKED_AT_ONCE).map(shown, async ({ name, template, problem }) => {
      const tenant = tenants.manageable().get(name);
      const found = tenant ? await attentionOf(tenant, locale, deployed) : [];
      const stops = found.filter(({ kind }) => kind === "stop");
      return [
        <Headline
          href={tenants.manageable().has(name) ? `${root}/t/${name}` : `${root}/tenants/${name}`}
          title={name}
          note={problem ? translate(locale, problem) : undefined}
        />,
        template ?? <span class="quiet name">{t(locale, "fromFile")}</span>,
        stops.length || problem ? (
          <div class="long">
            <Badge label="failed" text={t(locale, "stopped")} />
            {stops.map(({ text, path }) => (
              <p>
                <a href={`${root}/t/${name}${session.roleIn(name) === "viewer" ? "" : path}`}>{text}</a>
              </p>
            ))}
          </div>
        ) : (
          <span class="quiet">{t(locale, "noStops")}</span>
        ),
        session.operator && shared.size && tenant ? (
          <RouteLinks {...{ kernel, root, locale }} tenant={tenant} />
        ) : tenant ? (
          channelsInUse(tenant).length
        ) : (
          0
        ),
        waiting.find((backlog) => backlog.tenant === name)?.waiting ?? 0,
        session.operator && template && (
          <a class="name" href={`${root}/tenants/${name}`}>
            {t(locale, "manage")}
          </a>
        ),
      ];
    });
    return page(
      c,
      t(locale, "tenants"),
      <Search visit={{ locale, query: { q: search } }} placeholder={t(locale, "tenants.search")} />,
      <>
        {session.operator && (
          <NewTenant visit={visitOf(c, "/tenants")} templates={[...tenants.templates().keys()]} />
        )}
        <Card>
          <Table
            head={[
              t(locale, "tenant"),
              t(locale, "template"),
              t(locale, "state"),
              t(locale, "tab.channels"),
              t(locale, "backlog"),
              "",
            ]}
            empty={t(locale, "tenants.none")}
            rows={rows}
          />
          {found.length > LISTED && (
            <p class="empty">{t(locale, "tenants.more", { more: found.length - LISTED })}</p>
          )}
        </Card>
      </>,
    );
  }

  function manage(c: ConsoleContext, name: string, key?: string): Response | Promise<Response> {
    const { locale, root } = c.var.frame;
    const visit = visitOf(c, `/tenants/${name}`);
    const { Form, Input } = formFor(visit, `/tenants/${name}/delete`);
    const [problem, tenant] = [tenants.problems().get(name), tenants.manageable().get(name)];
    return page(
      c,
      name,
      tenant && (
        <a class="button" href={`${root}/t/${name}`}>
          {t(locale, "open")}
        </a>
      ),
      <>
        {problem && (
          <p class="outcome bad text">{t(locale, "notInForce", { problem: translate(locale, problem) })}</p>
        )}
        {key && <ShownOnce locale={locale} title={t(locale, "tenant.key", { name })} secret={key} />}
        {tenant && tenants.deployment().shared.size > 0 && (
          <Card title={t(locale, "routes")}>
            <p class="quiet">{t(locale, "routes.next", { name })}</p>
            <RouteLinks {...{ kernel, root, locale, tenant }} />
          </Card>
        )}
        <Card title={t(locale, "tenant.newKey")}>
          <p class="quiet">{t(locale, "tenant.newKey.lead")}</p>
          <Action
            visit={visit}
            to={`/tenants/${name}/key`}
            label={t(locale, "tenant.newKey")}
            confirm={t(locale, "tenant.newKey.confirm")}
          />
        </Card>
        <Card title={t(locale, "tenant.delete")}>
          <p class="quiet">{t(locale, "tenant.delete.lead")}</p>
          <Form>
            <Input name="confirm" label={t(locale, "tenant.delete.type", { name })} required />
            <button type="submit" class="danger">
              {t(locale, "tenant.delete")}
            </button>
          </Form>
        </Card>
      </>,
    );
  }

  return new Hono<ConsoleEnv>()
    .route("/", sharedRoutePages(kernel))
    .on("GET", ["/", "/tenants"], (c) => {
      const { session, frame } = c.var;
      const names = [...tenants.manageable().keys()].filter((name) => session.roleIn(name));
      const [first] = names;
      if (first && c.req.query("next") === "playground" && session.roleIn(first) === "admin")
        return goTo(c, `/t/${first}/playground`);
      const manages =
        session.operator &&
        (tenants.templates().size > 0 ||
          tenants.deployment().shared.size > 0 ||
          frame.here.startsWith("/tenants"));
      return names.length === 1 && !manages ? goTo(c, `/t/${first}`) : list(c);
    })
    .post("/tenants", async (c) => {
      expectOperator(c);
      const {
        form: { name = "", template = "" },
        session,
        frame: { locale },
      } = c.var;
      const key = await createTenant(kernel, name.trim(), template, session.actor).catch((error: unknown) => {
        if (error instanceof Refusal)
          throw new BadFields({ name: t(locale, "tenant.taken") }, t(locale, "notSaved.fields"));
        if (!(error instanceof BadFields && error.fields.name)) throw error;
        throw new BadFields(
          { name: translateProblem(locale, error.fields.name) },
          t(locale, "notSaved.fields"),
        );
      });
      return manage(c, name.trim(), key);
    })
    .get("/tenants/:name", async (c) => {
      expectOperator(c);
      const name = c.req.param("name");
      if (!(await listTenants(kernel)).some((listed) => listed.name === name && listed.template))
        throw notFound("tenant");
      return manage(c, name);
    })
    .post("/tenants/:name/key", async (c) => {
      expectOperator(c);
      const name = c.req.param("name");
      return manage(c, name, await replaceTenantKey(kernel, name, c.var.session.actor));
    })
    .post("/tenants/:name/delete", async (c) => {
      expectOperator(c);
      const {
        form,
        session,
        frame: { locale },
      } = c.var;
      const name = c.req.param("name");
      if (form.confirm?.trim() !== name)
        throw new BadFields(
          { confirm: t(locale, "tenant.delete.type", { name }) },
          t(locale, "notSaved.fields"),
        );
      await deleteTenant(kernel, name, session.actor);
      return goTo(c, "/tenants", t(locale, "tenant.deleted", { name }));
    })
    .get("/audit", (c) => {
      expectOperator(c);
      const { locale } = c.var.frame;
      const query = cleanDeep(c.req.query());
      return page(
        c,
        t(locale, "audit"),
        <Search visit={{ locale, query }} placeholder={t(locale, "audit.search")} />,
        <AuditLog log={{ db, name: DEPLOYMENT, timezone: "UTC" }} locale={locale} query={query} />,
      );
    });
}

function NewTenant({ visit, templates }: { visit: FormVisit; templates: string[] }): Html {
  const { locale } = visit;
  const { Form, Input, Select } = formFor(visit, "/tenants");
  return (
    <Card title={t(locale, "tenant.new")}>
      {templates.length === 0 ? (
        <p class="quiet">{t(locale, "templates.none")}</p>
      ) : (
        <Form>
          <Input name="name" label={t(locale, "name")} hint={t(locale, "tenant.name.hint")} required />
          <Select
            name="template"
            label={t(locale, "template")}
            options={templates.map((name) => [name, name])}
          />
          <button type="submit" class="primary">
            {t(locale, "tenant.create")}
          </button>
        </Form>
      )}
    </Card>
  );
}
