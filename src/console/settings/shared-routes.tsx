// The operator's page for what a shared channel routes to one tenant.

import { Hono } from "hono";
import { definitionOf, sharedApp } from "../../config/channels.ts";
import { SHARED, type SharedRoute } from "../../config/shared.ts";
import type { Kernel } from "../../kernel/kernel.ts";
import { currentRoutes, saveRoutes } from "../../kernel/shared/edit-routes.ts";
import type { RouteTable } from "../../kernel/shared/routing.ts";
import type { Tenant } from "../../kernel/types.ts";
import { cleanDeep } from "../../text/clean.ts";
import type { Locale } from "../../text/locale.ts";
import { BadFields, notFound } from "../../text/refusal.ts";
import { type ConsoleContext, type ConsoleEnv, goTo } from "../context.ts";
import { directoryOf, findNamed } from "../directory.ts";
import { formFor } from "../form.tsx";
import { itemsIn, mergeForm } from "../merge.ts";
import { Card, type Html } from "../parts.tsx";
import { expectOperator, page, visitOf } from "./operator.tsx";
import { t } from "./words.ts";

const PICKED = { chats: "chat", people: "everyone,person", departments: "department" } as const;
type List = keyof typeof PICKED;
const LISTS = Object.keys(PICKED) as List[];

const idsIn = (routes: SharedRoute[], tenant: string, list: List): string[] =>
  routes.flatMap((route) => (route.tenant === tenant && route[list]) || []);

/** Links to a tenant's routes on each shared channel, with how much they hold. */
export function RouteLinks({
  kernel,
  root,
  locale,
  tenant,
}: {
  kernel: Kernel;
  root: string;
  locale: Locale;
  tenant: Tenant;
}): Html {
  return (
    <>
      {[...tenant.channels].map(([name, config]) => {
        const table = sharedApp(config) && kernel.tenants.routing.of(name);
        if (!table) return <p>{name}</p>;
        const routes = [...table.settings.routes, ...table.stored.routes];
        const [chats = [], people = [], departments = []] = LISTS.map((list) =>
          idsIn(routes, tenant.name, list),
        );
        const dms = people.includes("*") ? t(locale, "routes.everyone") : people.length + departments.length;
        return (
          <p>
            <a href={`${root}/tenants/${tenant.name}/routes/${name}`}>{t(locale, "routes.on", { name })}</a>{" "}
            <span class="quiet">{t(locale, "routes.count", { chats: chats.length, dms })}</span>
          </p>
        );
      })}
    </>
  );
}

export function sharedRoutePages(kernel: Kernel): Hono<ConsoleEnv> {
  const find = async (
    c: ConsoleContext,
  ): Promise<{ table: RouteTable; lobby: Tenant; name: string; path: string }> => {
    expectOperator(c);
    const { name = "", channel = "" } = cleanDeep(c.req.param() as Record<string, string>);
    const [table, lobby] = [await currentRoutes(kernel, channel), kernel.tenants.get(SHARED)];
    if (!lobby || !kernel.tenants.manageable().has(name)) throw notFound("tenant");
    return { table, lobby, name, path: `/tenants/${name}/routes/${channel}` };
  };
  return new Hono<ConsoleEnv>()
    .get("/tenants/:name/routes/:channel/directory", async (c) => {
      const { table, lobby } = await find(c);
      const query = { ...cleanDeep(c.req.query()), channel: table.name };
      return directoryOf({ tenant: lobby, locale: c.var.frame.locale, query });
    })
    .get("/tenants/:name/routes/:channel", async (c) => {
      const { table, lobby, name, path } = await find(c);
      const { locale } = c.var.frame;
      const { Form, Picker } = formFor(visitOf(c, path), path);
      const { channel, routes } = table.settings;
      const ids = LISTS.flatMap((list) => idsIn(routes, name, list));
      const known = await findNamed(lobby, { ids: ids.map((id) => `${table.name}:${id}`) });
      const nameOf = (id: string): string =>
        id === "*"
          ? t(locale, "routes.everyone")
          : (known.find((one) => one.id === `${table.name}:${id}`)?.name ?? id);
      return page(
        c,
        t(locale, "routes.title", { name, channel: table.name }),
        undefined,
        <Card>
          {ids.length > 0 && (
            <p class="quiet text">{t(locale, "routes.inFile", { names: ids.map(nameOf).join(", ") })}</p>
          )}
          <Form>
            {LISTS.filter((list) => list !== "departments" || definitionOf(channel).ids?.group).map(
              (list) => (
                <Picker
                  name={list}
                  label={t(locale, `routes.${list}`)}
                  hint={t(locale, `routes.${list}.hint`, { name })}
                  source={`${path}/directory?of=${PICKED[list]}`}
                  value={idsIn(table.stored.routes, name, list).join("\n")}
                />
              ),
            )}
            <button type="submit" class="primary">
              {t(locale, "routes.save")}
            </button>
          </Form>
        </Card>,
      );
    })
    .post("/tenants/:name/routes/:channel", async (c) => {
      const { table, name, path } = await find(c);
      const {
        form,
        frame: { locale },
        session,
      } = c.var;
      await saveRoutes(kernel, table.name, session.actor, ({ routes }) => {
        const saved = Object.fromEntries(LISTS.map((list) => [list, idsIn(routes, name, list).join("\n")]));
        const lists = Object.entries({ ...saved, ...mergeForm({ form, locale }, saved) }).filter(
          ([, ids]) => itemsIn(ids ?? "").length,
        );
        const own = {
          tenant: name,
          ...Object.fromEntries(lists.map(([list, ids]) => [list, itemsIn(ids ?? "")])),
        };
        // It comes last, so that a chat which another tenant has is reported as this one's mistake.
        return [...routes.filter(({ tenant }) => tenant !== name), ...(lists.length ? [own] : [])];
      }).catch((error: unknown) => {
        if (!(error instanceof BadFields)) throw error;
        const fields = Object.entries(error.fields).map(([at, problem]) => [
          LISTS.find((list) => at.endsWith(list)) ?? "chats",
          problem,
        ]);
        throw new BadFields(Object.fromEntries(fields), t(locale, "notSaved.fields"));
      });
      return goTo(c, path, t(locale, "routes.saved"));
    });
}
