// What a turn's page gains: the skills, notes and documents that it used, its ratings, and a form to rate it.

import { sql } from "drizzle-orm";
import type { Page, Tenant, View, Visit } from "../../sdk/index.ts";
import { readable, rows } from "../../sdk/tables.ts";
import { Action, Badge, Card, formFor, idIn, mergeForm, parseForm, Table, When } from "../../sdk/ui.ts";
import { ratingFields } from "./routes.ts";
import { listRatings, rateTurn, removeRatings } from "./store.ts";
import { t } from "./words.ts";

const MOST_SHOWN = 200;

interface Used {
  kind: "skill" | "note" | "document" | "answer";
  /** Null if it has been removed since. */
  name: string | null;
}

/** A source's key is a row's id, or the name of a skill that is kept in a folder. */
function usedBy({ db, name, sight }: Tenant, turnId: string): Promise<Used[]> {
  return rows(
    db,
    sql`select kind, case
        when row_id is null then key
        when kind = 'note' then (select left(content, 200) from talaria.memories where id = row_id and not removed)
        when kind = 'document' then (select name from talaria.knowledge_documents where id = row_id)
        when kind = 'answer' then (select left(answer, 200) from talaria.approved_answers where id = row_id)
        else (select s.name || ' v' || v.version from talaria.skill_versions v join talaria.skills s on s.id = v.skill_id where v.id = row_id)
      end as name
      from ${readable.turns} t, unnest(used) source, split_part(source, ':', 1) kind, substr(source, length(kind) + 2) key,
        lateral (select case when key ~ '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$' then key::uuid end as row_id) parsed
      where tenant = ${name} and t.id = ${turnId} and (${!sight.limited}::boolean or kind in ('document', 'answer') or ${sight.history(sql`t.id`)}
        and not exists (select from talaria.memories where id = row_id and target = 'user'))
      order by kind desc, 2`,
  );
}

async function show(visit: Visit): Promise<View> {
  const { tenant, locale, caller } = visit;
  const turnId = idIn(visit, "turn");
  const [used, given] = await Promise.all([
    usedBy(tenant, turnId),
    listRatings(tenant, { turnId }, MOST_SHOWN),
  ]);
  const nameOf = await tenant.people.names(given.map(({ person }) => person));
  const own = given.find(({ person }) => person === caller);
  const { Form, Input, Select } = formFor(visit, `/turns/${turnId}/rating`);
  return {
    body: (
      <>
        <Card title={t(locale, "used")}>
          <Table
            head={[t(locale, "column.kind"), t(locale, "column.name")]}
            rows={used.map(({ kind, name }) => [
              t(locale, `kind.${kind}`),
              name ?? <span class="quiet">{t(locale, "removedSince")}</span>,
            ])}
            empty={t(locale, "usedNothing")}
          />
        </Card>
        <Card
          title={t(locale, "column.ratings")}
          aside={
            own && <Action visit={visit} to={`/turns/${turnId}/rating/remove`} label={t(locale, "remove")} />
          }
        >
          <Table
            head={(["rating", "person", "comment", "when"] as const).map((name) =>
              t(locale, `column.${name}`),
            )}
            rows={given.map(({ rating, person, comment, at }) => [
              <Badge label={rating === "up" ? "approved" : "down"} text={t(locale, rating)} />,
              nameOf(person),
              <span class="text">{comment ?? "–"}</span>,
              <When visit={visit} at={at} />,
            ])}
            empty={t(locale, "noRatings")}
          />
          <Form>
            <Select
              name="rating"
              label={t(locale, "yourRating")}
              value={own?.rating}
              required
              options={[
                ...(own ? [] : [["", "–"] as const]),
                ["up", t(locale, "up")],
                ["down", t(locale, "down")],
              ]}
            />
            <Input name="comment" label={t(locale, "yourComment")} value={own?.comment ?? ""} />
            <button type="submit">{t(locale, "rate")}</button>
          </Form>
        </Card>
      </>
    ),
  };
}

export const turnPages: Page[] = [
  { path: "/turns/:id", role: "editor", get: show },
  {
    path: "/turns/:id/rating",
    role: "editor",
    async post(visit) {
      const { tenant, caller: person, locale } = visit;
      const turnId = idIn(visit, "turn");
      const own = (await listRatings(tenant, { turnId }, MOST_SHOWN)).find((one) => one.person === person);
      const saved = { rating: own?.rating ?? "", comment: own?.comment ?? "" };
      const { rating, comment } = parseForm(
        { locale, form: { ...saved, ...mergeForm(visit, saved) } },
        ratingFields,
      );
      await rateTurn(tenant, person, { turnId, person, rating, comment: comment ?? "" });
      return { to: `/turns/${turnId}`, notice: t(locale, "saved") };
    },
  },
  {
    path: "/turns/:id/rating/remove",
    role: "editor",
    async post(visit) {
      const turnId = idIn(visit, "turn");
      await removeRatings(visit.tenant, { turnId, person: visit.caller });
      return { to: `/turns/${turnId}`, notice: t(visit.locale, "removed") };
    },
  },
];
