// Who is connected, on the Tools page.

import { gt } from "drizzle-orm";
import { type Page, type View, type Visit, z } from "../../sdk/index.ts";
import { translate } from "../../sdk/text.ts";
import { Action, Badge, Card, Table, When } from "../../sdk/ui.ts";
import { setupProblems } from "./links.ts";
import { listConnections } from "./store.ts";
import { connections } from "./tables.ts";
import { t } from "./words.ts";

const PAGE = 200;

export const connectionsPage: Page = { path: "/tools", role: "editor", get: list };

async function list(visit: Visit): Promise<View> {
  const { tenant, locale, base, query } = visit;
  const after = z.guid().safeParse(query.after).data;
  const found = await listConnections(tenant, after ? gt(connections.id, after) : undefined, PAGE);
  const nameOf = await tenant.people.names(found.map(({ person }) => person));
  const rows = found
    .toSorted((a, b) => nameOf(a.person).localeCompare(nameOf(b.person)))
    .map(({ id, person, name, createdAt, lapsed }) => [
      <span title={person}>{nameOf(person)}</span>,
      name,
      <Badge
        label={lapsed ? "down" : "connected"}
        text={t(locale, lapsed ? "state.lapsed" : "state.connected")}
      />,
      <When visit={visit} at={createdAt} />,
      <Action
        visit={visit}
        to={`/connections/${id}/delete`}
        label={t(locale, "console.end")}
        confirm={t(locale, "console.confirm", { who: nameOf(person), name })}
      />,
    ]);
  const head = (["person", "service", "state", "since"] as const).map((key) => t(locale, `console.${key}`));
  return {
    body: (
      <Card title={t(locale, "console.title")}>
        {setupProblems(tenant).map((problem) => (
          <p class="outcome bad text">{translate(locale, problem)}</p>
        ))}
        <Table head={[...head, ""]} rows={rows} empty={t(locale, "console.none")} />
        {found.length === PAGE && (
          <a href={`${base}/tools?after=${found.at(-1)?.id}`}>{t(locale, "console.more")}</a>
        )}
      </Card>
    ),
  };
}
