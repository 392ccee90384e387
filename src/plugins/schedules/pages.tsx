import type { Page, View, Visit } from "../../sdk/index.ts";
import { Action, Card, ConversationLink, LongText, Table, When } from "../../sdk/ui.ts";
import { describeRepeat } from "./describe.ts";
import { listSchedules } from "./store.ts";
import { t } from "./words.ts";

export const schedulesPage: Page = { path: "/pending", role: "editor", get: list };

async function list(visit: Visit): Promise<View> {
  const { tenant, locale } = visit;
  const schedules = await listSchedules(tenant);
  if (schedules.length) await tenant.audit(visit.caller, "schedule.list", "all");
  const nameOf = await tenant.people.names(schedules.map(({ sessionKey }) => sessionKey));
  const repeats = await Promise.all(
    schedules.map(({ cron, ...rest }) => cron && describeRepeat({ ...rest, cron }, locale)),
  );
  return {
    body: (
      <Card title={t(locale, "title")}>
        <Table
          head={[t(locale, "conversation"), t(locale, "prompt"), t(locale, "repeats"), t(locale, "next"), ""]}
          empty={t(locale, "none")}
          rows={schedules.map(
            (
              { id, conversationId, sessionKey, speaker, person, prompt, cron, timezone, nextAt, recipient },
              index,
            ) => [
              <>
                <ConversationLink visit={visit} id={conversationId} name={nameOf(sessionKey)} />
                {person && <div class="quiet">{t(locale, "setBy", { name: speaker ?? person })}</div>}
                {recipient && <div class="quiet">{t(locale, "postsTo", { to: recipient.label })}</div>}
              </>,
              <LongText text={prompt} />,
              cron ? (
                <>
                  <div class="long" title={cron}>
                    {repeats[index] ?? <code>{cron}</code>}
                  </div>
                  {timezone !== tenant.timezone && <div class="quiet">{timezone}</div>}
                </>
              ) : (
                t(locale, "once")
              ),
              <When visit={visit} at={nextAt} />,
              <Action
                visit={visit}
                to={`/schedules/${id}/cancel`}
                label={t(locale, "cancel")}
                confirm={t(locale, "confirm")}
              />,
            ],
          )}
        />
      </Card>
    ),
  };
}
