import type { Page, View, Visit } from "../../sdk/index.ts";
import { Action, Badge, Card, ConversationLink, Table, When } from "../../sdk/ui.ts";
import { selectTasks, UNFINISHED } from "./store.ts";
import { t } from "./words.ts";

const MOST_LISTED = 200;

export const tasksPage: Page = { path: "/pending", role: "editor", get: list };

async function list(visit: Visit): Promise<View> {
  const { tenant, locale } = visit;
  const found = await selectTasks(tenant, UNFINISHED, MOST_LISTED);
  if (found.length) await tenant.audit(visit.caller, "task.list", "all");
  const nameOf = await tenant.people.names(found.flatMap(({ sessionKey, person }) => [sessionKey, person]));
  const columns = ["task", "where", "status", "started"] as const;
  return {
    priority: found.length ? 1 : 0,
    body: (
      <Card title={t(locale, "title")}>
        <Table
          head={[...columns.map((column) => t(locale, `column.${column}`)), ""]}
          empty={t(locale, "none")}
          rows={found.map(({ id, title, person, conversationId, sessionKey, status, createdMs }) => [
            <ConversationLink visit={visit} id={conversationId} name={title} />,
            <>
              {nameOf(sessionKey)}
              {person && <div class="quiet">{t(locale, "for", { name: nameOf(person) })}</div>}
            </>,
            <Badge label={status} text={t(locale, `status.${status}`)} />,
            <When visit={visit} at={new Date(createdMs)} />,
            <Action
              visit={visit}
              to={`/tasks/${id}/stop`}
              label={t(locale, "stop")}
              confirm={t(locale, "confirm")}
            />,
          ])}
        />
      </Card>
    ),
  };
}
