// Whatever waits for a person or a clock.
import { Hono } from "hono";
import { notFound } from "../../http/errors.ts";
import { listDeliveries, retryDelivery } from "../../kernel/delivery/deliveries.ts";
import { answerPairing, listPairings } from "../../kernel/ingress/pairing.ts";
import { recordAudit } from "../../kernel/tenants/audit.ts";
import { answerApproval, listApprovals } from "../../plugins/approvals/store.ts";
import { cancelSchedule, listSchedules } from "../../plugins/schedules/index.ts";
import { cut } from "../../text/clean.ts";
import { Page } from "../layout.tsx";
import { paged } from "../paging.tsx";
import { Action, Badge, Card, type Html, shortKey, Table, When } from "../parts.tsx";
import { type ConsoleEnv, idIn, type Pages } from "../visit.ts";

export const pendingPages: Pages = new Hono<ConsoleEnv>()
  .get("/pending", async (c) => {
    const { visit } = c.var;
    const { core, tenant } = visit;
    const [{ found: failed, pager }, approvals, pairings, schedules] = await Promise.all([
      paged(visit, (range) => listDeliveries(core.db, tenant.name, { ...range, status: "failed" })),
      listApprovals(core, tenant.name),
      listPairings(core, tenant.name),
      listSchedules(core, tenant.name),
    ]);
    if (failed.length) await recordAudit(core.db, visit.by, "outbox.read", "failed");
    const link = (id: string, label: string): Html => (
      <a href={`${visit.base}/conversations/${id}`}>{shortKey(label)}</a>
    );
    const choice = (path: string): Html => (
      <div class="actions">
        <Action visit={visit} to={`${path}/approve`} label="Approve" />
        <Action visit={visit} to={`${path}/deny`} label="Deny" />
      </div>
    );
    return c.html(
      <Page visit={visit} section="Pending" lead="Whatever waits for a person or a clock">
        <Card title="Failed deliveries">
          <Table
            head={["Channel", "Reply", "Why it failed", "Written", ""]}
            empty="Every reply has been delivered, or is still being tried."
            rows={failed.map((row) => [
              link(row.conversationId, row.channel),
              cut(typeof row.payload.text === "string" ? row.payload.text : "(not text)", 160),
              row.error,
              <When visit={visit} at={row.createdAt} />,
              <Action visit={visit} to={`/deliveries/${row.id}/retry`} label="Retry" />,
            ])}
          />
          {pager}
        </Card>
        <Card title="Approvals">
          <Table
            head={["Conversation", "Call", "Denied if unanswered", ""]}
            empty="No tool call waits for approval."
            rows={approvals.map((approval) => [
              link(approval.conversationId, approval.sessionKey),
              <pre>{`${approval.tool}(${JSON.stringify(approval.input, null, 2)})`}</pre>,
              <When visit={visit} at={approval.expiresAt} />,
              choice(`/approvals/${approval.code}`),
            ])}
          />
        </Card>
        <Card title="Pairings">
          <Table
            head={["Person", "Code", "State", "Asked", ""]}
            empty="No stranger has asked to talk to the bot."
            rows={pairings.map(({ person, name, code, status, createdAt }) => [
              name ? `${name} (${person})` : person,
              <code>{code}</code>,
              <Badge label={status} />,
              <When visit={visit} at={createdAt} />,
              status === "pending" ? (
                choice(`/pairings/${code}`)
              ) : (
                <Action
                  visit={visit}
                  to={`/pairings/${code}/deny`}
                  label="Revoke"
                  confirm="Shut this person out?"
                />
              ),
            ])}
          />
        </Card>
        <Card title="Schedules">
          <Table
            head={["Conversation", "Prompt", "Repeats", "Next", ""]}
            empty="No reminders are set."
            rows={schedules.map((schedule) => [
              link(schedule.conversationId, schedule.sessionKey),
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
      </Page>,
    );
  })
  .post("/deliveries/:id/retry", async (c) => {
    const { core, by, base } = c.var.visit;
    await retryDelivery(core, by, idIn(c, "delivery"));
    return c.redirect(`${base}/pending`, 303);
  })
  .post("/:kind/:code{[\\w-]+}/:verdict{(?:approve|deny)}", async (c) => {
    const { core, by, base } = c.var.visit;
    const { kind, code, verdict } = c.req.param();
    const answer = kind === "approvals" ? answerApproval : kind === "pairings" ? answerPairing : undefined;
    if (!(await answer?.(core, by, code, verdict === "approve")))
      throw notFound("request; it may have been answered already");
    return c.redirect(`${base}/pending`, 303);
  })
  .post("/schedules/:id/cancel", async (c) => {
    const { core, by, base } = c.var.visit;
    if (!(await cancelSchedule(core, by, idIn(c, "schedule")))) throw notFound("schedule");
    return c.redirect(`${base}/pending`, 303);
  });
