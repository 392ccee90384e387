// Whatever waits for a person or a clock. Plug-ins add their own cards to this page.

import { listDeliveries, retryDelivery } from "../../kernel/delivery/deliveries.ts";
import { listPairings, settlePairing } from "../../kernel/ingress/pairing.ts";
import { recordAudit } from "../../kernel/tenants/audit.ts";
import type { Page, Visit } from "../../sdk/http.ts";
import { cut } from "../../text/clean.ts";
import { notFound } from "../../text/refusal.ts";
import { paged } from "../paging.tsx";
import type { Html } from "../parts.tsx";
import { Action, Badge, Card, ConversationLink, idIn, Table, Verdict, When } from "../parts.tsx";

export const pendingPages: Page[] = [
  {
    path: "/pending",
    nav: { name: "Pending", icon: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 7v5l3 3" },
    get: async (visit) => ({
      lead: "Whatever waits for a person or a clock",
      body: (
        <>
          {await failedDeliveries(visit)}
          {await pairingRequests(visit)}
        </>
      ),
    }),
  },
  {
    path: "/deliveries/:id/retry",
    post: (visit) =>
      retryDelivery(visit.tenant, visit.caller, idIn(visit, "delivery")).then(() => "/pending"),
  },
  {
    path: "/pairings/:code/:verdict{(?:approve|deny)}",
    async post({ tenant, caller, params: { code = "", verdict } }) {
      if (!(await tenant.transaction((tx) => settlePairing(tx, caller, { code }, verdict === "approve"))))
        throw notFound("request; it may have been answered already");
      return "/pending";
    },
  },
];

async function failedDeliveries(visit: Visit): Promise<Awaited<Html>> {
  const { tenant, caller } = visit;
  const { found, pager } = await paged(visit, (range) =>
    listDeliveries(tenant.db, tenant.name, { ...range, status: "failed" }),
  );
  if (found.length) await recordAudit(tenant, caller, "outbox.read", "failed");
  return (
    <Card title="Failed deliveries">
      <Table
        head={["Channel", "Reply", "Why it failed", "Written", ""]}
        empty="Every reply has been delivered, or is still being tried."
        rows={found.map((row) => [
          <ConversationLink visit={visit} id={row.conversationId} name={row.channel} />,
          cut(typeof row.payload.text === "string" ? row.payload.text : "(not text)", 160),
          row.error,
          <When visit={visit} at={row.createdAt} />,
          <Action visit={visit} to={`/deliveries/${row.id}/retry`} label="Retry" />,
        ])}
      />
      {pager}
    </Card>
  );
}

async function pairingRequests(visit: Visit): Promise<Awaited<Html>> {
  return (
    <Card title="Pairings">
      <Table
        head={["Person", "Code", "State", "Asked", ""]}
        empty="No stranger has asked to talk to the bot."
        rows={(await listPairings(visit.tenant)).map(({ person, name, code, status, createdAt }) => [
          name ? `${name} (${person})` : person,
          <code>{code}</code>,
          <Badge label={status} />,
          <When visit={visit} at={createdAt} />,
          status === "pending" ? (
            <Verdict visit={visit} path={`/pairings/${code}`} />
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
  );
}
