// The Quality page. Its figures hold nobody's words, so viewers see them; the badly rated turns are for editors.

import { sql } from "drizzle-orm";
import {
  corrections,
  formatCost,
  type Page,
  type SettingsChange,
  type View,
  type Visit,
} from "../../sdk/index.ts";
import { plannedRows, readable } from "../../sdk/tables.ts";
import { cut, localTime } from "../../sdk/text.ts";
import { Badge, Card, compact, duration, Headline, type Html, paged, Table, When } from "../../sdk/ui.ts";
import { DAYS, figuresByVersion, type VersionFigures } from "./figures.ts";
import { showTrend } from "./trend/page.tsx";
import { t } from "./words.ts";

const ICON = "M12 3l2.7 5.6 6.1.9-4.4 4.3 1 6.1-5.4-2.9-5.4 2.9 1-6.1L3.2 9.5l6.1-.9z";

function figure(value: string, note: string): Html {
  return (
    <>
      <strong>{value}</strong>
      <div class="quiet">{note}</div>
    </>
  );
}

function versionRow(
  { tenant, locale }: Visit,
  figures: VersionFigures,
  { name, at, changed }: SettingsChange,
): Html[] {
  const { version, firstMs, turns, failed, up, down, median, slowest, usage } = figures;
  const share = (part: number, whole: number): string =>
    whole ? `${Math.round((100 * part) / whole)}%` : "–";
  const perTurn = Object.entries(usage?.cost ?? {}).map(([currency, amount]) => [currency, amount / turns]);
  const cost = formatCost({ cost: Object.fromEntries(perTurn) });
  const overTurns = t(locale, "overTurns", { count: turns });
  return [
    <>
      <strong>{name}</strong>{" "}
      {version === tenant.settingsVersion && <Badge label="current" text={t(locale, "current")} />}
      <div class="quiet">
        {t(locale, at ? "savedAt" : "since", { time: localTime(at ?? new Date(firstMs), tenant.timezone) })}
      </div>
      <div class="quiet">{changed}</div>
    </>,
    figure(share(up, up + down), t(locale, "upAndDown", { up, down })),
    figure(share(failed, turns), t(locale, "ofTurns", { failed, count: turns })),
    figure(usage ? compact(Math.round(usage.total_tokens / turns)) : "–", overTurns),
    figure(cost || "–", cost || !usage ? overTurns : t(locale, "noPrice")),
    figure(duration(median, locale), t(locale, "slowest", { time: duration(slowest, locale), count: turns })),
  ];
}

async function showVersions(visit: Visit): Promise<View> {
  const { tenant, locale } = visit;
  const versions = await figuresByVersion(tenant);
  const describe = await tenant.describeVersions(locale);
  const columns = ["version", "ratedGood", "failed", "tokens", "cost", "time"] as const;
  return {
    body: (
      <Card title={t(locale, "versions")}>
        <p class="quiet">{t(locale, "lead", { days: DAYS })}</p>
        <Table
          head={columns.map((column) => t(locale, `column.${column}`))}
          rows={versions.map((figures) => versionRow(visit, figures, describe(figures.version)))}
          empty={t(locale, "noTurns")}
        />
      </Card>
    ),
  };
}

interface BadTurn {
  id: string;
  agent: string;
  asked: string | null;
  reply: string | null;
  version: string | null;
  up: number;
  down: number;
  comments: string[] | null;
  lastMs: number;
}

async function showBadTurns(visit: Visit): Promise<View> {
  const { tenant, locale, base } = visit;
  const { found, pager } = await paged(visit, ({ limit, offset }) =>
    plannedRows<BadTurn>(
      tenant.db,
      sql`select id, r.*, (extract(epoch from last) * 1000)::float8 as "lastMs", left(reply, 200) as reply, settings_version as version,
          (select agent from ${readable.conversations} c where c.id = t.conversation_id), (
          select left(text, 2000) from ${readable.messages} m
          where conversation_id = t.conversation_id and seq = t.to_seq) as asked
        from (
          select turn_id, max(at) as last from talaria.ratings where tenant = ${tenant.name} and rating = 'down'
          and ${tenant.sight.turn(sql`ratings.turn_id`)}
          group by 1 order by last desc, 1 limit ${limit}::int offset ${offset}::int) bad,
        lateral (select * from ${readable.turns} t where id = bad.turn_id limit 1) t,
        lateral (
          select count(*) filter (where rating = 'up')::int as up, count(*) filter (where rating = 'down')::int as down,
            json_agg(comment order by at desc) filter (where rating = 'down' and comment is not null) as comments
          from talaria.ratings where turn_id = bad.turn_id) r
        order by last desc, id`,
    ),
  );
  if (found.length) await tenant.audit(visit.caller, "feedback.read", "*");
  const describe = await tenant.describeVersions(locale);
  const columns = ["turn", "reasons", "ratings", "when"] as const;
  return {
    body: (
      <Card title={t(locale, "badTurns")}>
        <Table
          head={columns.map((column) => t(locale, `column.${column}`))}
          rows={found.map(({ id, agent, asked, reply, version, up, down, comments, lastMs }) => [
            <div class="long">
              <Headline
                href={`${base}/turns/${id}`}
                title={cut(asked || id, 100)}
                note={reply ?? undefined}
              />
              {tenant
                .extensions(corrections)
                .map((form) =>
                  form(visit, { turnId: id, agent, question: asked ?? "", comment: comments?.[0] }),
                )}
            </div>,
            comments?.slice(0, 3).map((comment) => <div class="text">{cut(comment, 300)}</div>) ?? "–",
            t(locale, "upAndDown", { up, down }),
            <>
              <When visit={visit} at={new Date(lastMs)} />
              <div class="quiet">{describe(version).name}</div>
            </>,
          ])}
          empty={t(locale, "noBadTurns")}
        />
        {pager}
      </Card>
    ),
  };
}

export const qualityPages: Page[] = [
  {
    path: "/quality",
    nav: { name: t.inEveryLocale("quality"), icon: ICON },
    role: "viewer",
    get: showTrend,
  },
  { path: "/quality", role: "viewer", get: showVersions },
  { path: "/quality", role: "editor", get: showBadTurns },
];
