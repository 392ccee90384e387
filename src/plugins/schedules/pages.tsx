import { Action, Card, ConversationLink, idIn, Table, When } from "../../console/parts.tsx";
import type { Page } from "../../sdk/http.ts";
import { cut } from "../../text/clean.ts";
import { cancelSchedule, listSchedules } from "./store.ts";

export const schedulePages: Page[] = [
  {
    path: "/pending",
    get: async (visit) => ({
      body: (
        <Card title="Schedules">
          <Table
            head={["Conversation", "Prompt", "Repeats", "Next", ""]}
            empty="No reminders are set."
            rows={(await listSchedules(visit.tenant)).map((schedule) => [
              <ConversationLink visit={visit} id={schedule.conversationId} name={schedule.sessionKey} />,
              cut(schedule.prompt, 160),
              schedule.cron ? <code>{schedule.cron}</code> : "once",
              <When visit={visit} at={schedule.nextAt} />,
              <Action
                visit={visit}
                to={`/schedules/${schedule.id}/cancel`}
                label="Cancel"
                confirm="Cancel this schedule?"
              />,
            ])}
          />
        </Card>
      ),
    }),
  },
  {
    path: "/schedules/:id/cancel",
    post: (visit) =>
      cancelSchedule(visit.tenant, visit.caller, idIn(visit, "schedule")).then(() => "/pending"),
  },
];
