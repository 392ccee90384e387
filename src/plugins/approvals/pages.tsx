import { Card, ConversationLink, Table, Verdict, When } from "../../console/parts.tsx";
import type { Page } from "../../sdk/http.ts";
import { t } from "../../text/locale.ts";
import { notFound, Refusal } from "../../text/refusal.ts";
import { findPending, settleApproval } from "./store.ts";

export const approvalPages: Page[] = [
  {
    path: "/pending",
    get: async (visit) => ({
      body: (
        <Card title="Approvals">
          <Table
            head={["Conversation", "Call", "Denied if unanswered", ""]}
            empty="No tool call waits for approval."
            rows={(await findPending(visit.tenant)).map((approval) => [
              <ConversationLink visit={visit} id={approval.conversationId} name={approval.sessionKey} />,
              <pre>{`${approval.tool}(${JSON.stringify(approval.input, null, 2)})`}</pre>,
              <When visit={visit} at={approval.expiresAt} />,
              <Verdict visit={visit} path={`/approvals/${approval.code}`} />,
            ])}
          />
        </Card>
      ),
    }),
  },
  {
    path: "/approvals/:code/:verdict{(?:approve|deny)}",
    post: ({ tenant, caller, params: { code = "", verdict } }) =>
      tenant.transaction(async (tx) => {
        const [pending] = await findPending(tx, { code });
        const outcome = verdict === "approve" ? "approved" : "denied";
        if (
          outcome === "approved" &&
          pending?.person === caller &&
          !tx.agents.get(pending.agent)?.approval.allow_self
        )
          throw new Refusal(403, "forbidden", t(tx.locale, "approvals.not_own"));
        if (!pending || !(await settleApproval(tx, pending, { outcome, by: caller })))
          throw notFound("request; it may have been answered already");
        return "/pending";
      }),
  },
];
