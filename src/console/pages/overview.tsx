import { listDeliveries } from "../../kernel/delivery/deliveries.ts";
import {
  backlogs,
  type ChannelHealth,
  channelHealth,
  type Hour,
  lastHours,
  restingWork,
} from "../../kernel/tenants/health.ts";
import { formatCost, totalOf, usageLines } from "../../kernel/tenants/usage.ts";
import type { Page, View, Visit } from "../../sdk/http.ts";
import { localDay, localTime } from "../../text/time.ts";
import { type Bar, Bars } from "../charts.tsx";
import { Badge, Card, compact, duration, type Html, Table, When } from "../parts.tsx";

export const overviewPage: Page = {
  path: "/",
  role: "viewer",
  nav: { name: "Overview", icon: "M4 20V11M10 20V4M16 20v-6M22 20H2" },
  get: overview,
};

async function overview(visit: Visit): Promise<View> {
  const { tenant } = visit;
  const today = localDay(tenant.now(), tenant.timezone);
  const [hours, channels, waiting, lines, failed, resting] = await Promise.all([
    lastHours(tenant.db, tenant.name, 24),
    channelHealth(tenant.db, [tenant]),
    backlogs(tenant.db, [tenant]),
    usageLines(tenant, { from: today, to: today }),
    listDeliveries(tenant.db, tenant.name, { status: "failed", limit: 100 }),
    restingWork(tenant.db, [tenant]).then((all) => all.filter((work) => work.tenant === tenant.name)),
  ]);
  const backlog = waiting.find((entry) => entry.tenant === tenant.name);
  const used = totalOf(lines);
  const sum = (key: "turns" | "failed"): number => hours.reduce((total, hour) => total + hour[key], 0);
  const bars = (value: (hour: Hour) => Omit<Bar, "label">): Bar[] =>
    hours.map((hour) => ({ label: localTime(hour.start, tenant.timezone).slice(11), ...value(hour) }));
  const { daily_tokens: budget } = tenant.limits;
  const spending = [budget === undefined ? "no daily limit" : `of ${compact(budget)}`, formatCost(used)];
  return {
    lead: `The last 24 hours, in ${tenant.timezone} time`,
    body: (
      <>
        {tenant.services.queue.problem() && (
          <p class="problem">
            The queue takes no jobs, so messages are kept but not answered. talaria doctor names the cause.
          </p>
        )}
        <div class="tiles">
          <Tile name="Turns" value={compact(sum("turns"))} note={`${sum("failed")} failed`} />
          <Tile
            name="Backlog"
            value={compact(backlog?.waiting ?? 0)}
            note={
              backlog
                ? `${backlog.running} running, oldest waits ${duration(backlog.oldestSeconds)}`
                : "nothing waits"
            }
          />
          <Tile
            name="Tokens today"
            value={compact(used.total_tokens)}
            note={spending.filter(Boolean).join(" · ")}
          />
          <Tile
            name="Failed deliveries"
            value={failed.length === 100 ? "100+" : String(failed.length)}
            note={failed.length ? <a href={`${visit.base}/pending`}>Review and retry</a> : "all is delivered"}
          />
        </div>
        <div class="columns">
          <Card title="Turns">
            <Bars
              name="Turns by hour"
              format={compact}
              bars={bars(({ turns, failed }) => ({ value: turns, bad: failed }))}
            />
          </Card>
          <Card title="Median latency">
            <Bars
              name="Latency by hour"
              format={duration}
              bars={bars((hour) => ({ value: hour.medianSeconds }))}
            />
          </Card>
          <Card title="Tokens">
            <Bars name="Tokens by hour" format={compact} bars={bars((hour) => ({ value: hour.tokens }))} />
          </Card>
        </div>
        <Card title="Channels">
          <Table
            head={["Channel", "Platform", "Health", "Last message"]}
            empty="This tenant has no channels. The playground and the API work without one."
            rows={channels.map((channel) => [
              <strong>{channel.channel}</strong>,
              [...new Set([channel.type, channel.mode])].join(", "),
              <Health channel={channel} />,
              <When visit={visit} at={channel.lastMessageAt} />,
            ])}
          />
        </Card>
        {resting.length > 0 && (
          <Card title="Resting work">
            <p class="quiet">Its channel or agent is not in the settings. It resumes when that returns.</p>
            <Table
              head={["Channel", "Unanswered messages", "Unsent replies"]}
              empty=""
              rows={resting.map(({ channel, messages, sends }) => [channel, messages, sends])}
            />
          </Card>
        )}
      </>
    ),
  };
}

function Tile({ name, value, note }: { name: string; value: string; note: string | Html }): Html {
  return (
    <div class="card tile">
      <span class="quiet">{name}</span>
      <strong>{value}</strong>
      <span class="quiet">{note}</span>
    </div>
  );
}

function Health({ channel: { problem, mode } }: { channel: ChannelHealth }): Html {
  return (
    <>
      <Badge label={problem ? "down" : mode === "webhook" ? "listening" : "connected"} /> {problem}
    </>
  );
}
