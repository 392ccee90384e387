import { countUndelivered } from "../../kernel/delivery/deliveries.ts";
import type { Kernel } from "../../kernel/kernel.ts";
import {
  backlogs,
  type ChannelHealth,
  channelHealth,
  type Hour,
  lastDay,
  restingWork,
} from "../../kernel/tenants/health.ts";
import { usageOf } from "../../kernel/tenants/usage.ts";
import type { Page, Visit } from "../../kernel/types.ts";
import type { MonthlyCalls } from "../../sdk/channel.ts";
import type { Attention, View } from "../../sdk/http.ts";
import { formatCost } from "../../sdk/usage.ts";
import { cut } from "../../text/clean.ts";
import type { Locale } from "../../text/locale.ts";
import { localDay, localTime } from "../../text/time.ts";
import { translate } from "../../text/translate.ts";
import { type Bar, Bars } from "../charts.tsx";
import { Badge, Card, compact, duration, type Html, Table, Tile, When } from "../parts.tsx";
import { attentionOf, checklistOf } from "./attention.ts";
import { t } from "./words.ts";

export function overviewPage(kernel: Kernel): Page {
  return {
    path: "/",
    role: "viewer",
    nav: { name: t.inEveryLocale("overview"), icon: "M4 20V11M10 20V4M16 20v-6M22 20H2" },
    get: (visit) => overview(kernel, visit),
  };
}

function Entries({ visit: { base, role, locale }, entries }: { visit: Visit; entries: Attention[] }): Html {
  const label = { stop: "failed", wait: "waiting", todo: "plain", done: "completed" };
  return (
    <ul class="entries">
      {entries.map(({ kind, text, detail, path }) => (
        <li>
          <Badge label={label[kind]} text={t(locale, `attention.${kind}`)} />
          <div>
            {role !== "viewer" || /^(\/usage|#)/.test(path) ? <a href={base + path}>{text}</a> : text}
            {detail && role !== "viewer" && <p class="quiet text">{cut(detail, 600)}</p>}
          </div>
        </li>
      ))}
    </ul>
  );
}

async function overview({ tenants }: Kernel, visit: Visit): Promise<View> {
  const { tenant, locale } = visit;
  const today = localDay(tenant.now(), tenant.timezone);
  const [hours, channels, waiting, used, unsent, resting] = await Promise.all([
    lastDay(tenant.db, tenant.name),
    channelHealth(tenant.db, [tenant]),
    backlogs(tenant.db, [tenant]),
    usageOf(tenant).total({ from: today, to: today }),
    countUndelivered(tenant.db, tenant.name),
    restingWork(tenant.db, [tenant]),
  ]);
  const entries = await attentionOf(tenant, locale, {
    problems: tenants.problems(),
    resting,
    backlogs: waiting,
  });
  const ofKind = (...kinds: Attention["kind"][]): Attention[] =>
    entries.filter(({ kind }) => kinds.includes(kind));
  const [stops, waits] = [ofKind("stop"), ofKind("wait")];
  const steps = await checklistOf(tenant, locale, ofKind("todo", "done"));
  const calls = await Promise.all(channels.map(({ channel }) => tenant.open.get(channel)?.calls?.()));
  const backlog = waiting.find((entry) => entry.tenant === tenant.name);
  const sum = (key: "turns" | "failed" | "tokens"): number =>
    hours.reduce((total, hour) => total + hour[key], 0);
  const bars = (value: (hour: Hour) => Omit<Bar, "label">): Bar[] =>
    hours.map((hour) => ({ label: localTime(hour.start, tenant.timezone).slice(11), ...value(hour) }));
  const { daily_tokens: budget } = tenant.limits;
  const spending = [
    budget === undefined
      ? t(locale, "overview.noLimit")
      : t(locale, "overview.ofLimit", { limit: compact(budget) }),
    formatCost(used),
  ];
  const stuck = unsent.delayed + unsent.failed;
  const unsentNote = t(locale, stuck ? "overview.unsent" : "overview.allDelivered", unsent);
  const failed = t(locale, "overview.failed", { failed: sum("failed") });
  const hasFigures = steps.length === 0 || sum("turns") + sum("tokens") + stuck > 0 || !!backlog;
  return {
    live: true,
    lead: hasFigures ? t(locale, "overview.lead", { zone: tenant.timezone }) : undefined,
    body: (
      <>
        {stops.length + waits.length > 0 && (
          <Card
            title={t(locale, stops.length ? "attention.stops" : "attention.waits")}
            alarm={stops.length > 0}
          >
            <Entries visit={visit} entries={[...stops, ...waits]} />
          </Card>
        )}
        {steps.length > 0 && (
          <Card title={t(locale, "steps")}>
            <Entries visit={visit} entries={steps} />
          </Card>
        )}
        {hasFigures && (
          <>
            <div class="tiles">
              <Tile
                name={t(locale, "overview.turns")}
                value={compact(sum("turns"))}
                note={
                  sum("failed") && visit.role !== "viewer" ? (
                    <a href={`${visit.base}/conversations?state=failed`}>{failed}</a>
                  ) : (
                    failed
                  )
                }
              />
              <Tile
                name={t(locale, "overview.backlog")}
                value={compact(backlog?.waiting ?? 0)}
                note={
                  backlog
                    ? t(locale, "overview.waits", {
                        running: backlog.running,
                        span: duration(backlog.oldestSeconds, locale),
                      })
                    : t(locale, "overview.nothingWaits")
                }
              />
              <Tile
                name={t(locale, "overview.tokensToday")}
                value={compact(used.total_tokens)}
                note={spending.filter(Boolean).join(" · ")}
              />
              <Tile
                name={t(locale, "deliveries")}
                value={compact(stuck)}
                bad={stuck > 0}
                note={
                  stuck && visit.role !== "viewer" ? (
                    <a href={`${visit.base}/pending`}>{unsentNote}</a>
                  ) : (
                    unsentNote
                  )
                }
              />
            </div>
            <div class="columns">
              <Card title={t(locale, "overview.turns")}>
                <Bars
                  locale={locale}
                  name={t(locale, "overview.turnsByHour")}
                  format={compact}
                  bars={bars(({ turns, failed }) => ({ value: turns, bad: failed }))}
                />
              </Card>
              <Card title={t(locale, "overview.latency")}>
                <Bars
                  locale={locale}
                  name={t(locale, "overview.latencyByHour")}
                  format={(seconds) => duration(seconds, locale)}
                  bars={bars((hour) => ({ value: hour.medianSeconds }))}
                />
              </Card>
              <Card
                title={t(locale, "overview.tokens")}
                aside={
                  <span class="quiet">{t(locale, "overview.inAll", { total: compact(sum("tokens")) })}</span>
                }
              >
                <Bars
                  locale={locale}
                  name={t(locale, "overview.tokensByHour")}
                  format={compact}
                  bars={bars((hour) => ({ value: hour.tokens }))}
                />
              </Card>
            </div>
          </>
        )}
        {(hasFigures || channels.length > 0) && (
          <Card title={t(locale, "overview.channels")} id="channels">
            <Table
              head={[
                t(locale, "channel"),
                t(locale, "overview.platform"),
                t(locale, "overview.health"),
                t(locale, "overview.lastMessage"),
                ...(calls.some(Boolean) ? [t(locale, "overview.calls")] : []),
              ]}
              empty={t(locale, "overview.noChannels")}
              rows={channels.map((channel, index) => [
                <strong class="name">{channel.channel}</strong>,
                [
                  ...new Set([
                    channel.type,
                    channel.mode === "connection" ? t(locale, "overview.connection") : channel.mode,
                  ]),
                ].join(", "),
                <Health locale={locale} channel={channel} />,
                <When visit={visit} at={channel.lastMessageAt} />,
                ...(calls.some(Boolean) ? [<Calls locale={locale} calls={calls[index]} />] : []),
              ])}
            />
          </Card>
        )}
      </>
    ),
  };
}

function Calls({ locale, calls }: { locale: Locale; calls: MonthlyCalls | undefined }): Html {
  const counts = [calls?.used, calls?.quota].flatMap((count) => count?.toLocaleString("en") ?? []);
  return (
    <>
      {counts.join(" / ")}
      {calls?.saving && <div class="quiet">{t(locale, "overview.saving")}</div>}
    </>
  );
}

/** Nothing shows green that was not seen to work. */
function Health({
  locale,
  channel: { problem, connected, lastMessageAt },
}: {
  locale: Locale;
  channel: ChannelHealth;
}): Html {
  const state = problem ? "down" : connected ? "connected" : lastMessageAt ? "working" : "untried";
  return (
    <>
      <Badge label={state} text={t(locale, `health.${state}`)} />
      {problem && <div class="long">{translate(locale, problem)}</div>}
    </>
  );
}
