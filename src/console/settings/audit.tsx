// The audit log, of a tenant or of the deployment.

import { z } from "zod";
import { type AuditEntry, listAudit } from "../../kernel/tenants/audit.ts";
import type { Page, Tenant, Visit } from "../../kernel/types.ts";
import type { Locale } from "../../text/locale.ts";
import { localTime } from "../../text/time.ts";
import { Card, type Html, Search, Table } from "../parts.tsx";
import { settingNames } from "./names.ts";
import { t } from "./words.ts";

const PAGE = 100;

/** An action is a noun and a verb, such as `memory.edit`. A plug-in's own may have no words here. */
export function actionName(locale: Locale, action: string): string | undefined {
  const [noun, verb] = action.split(".");
  const keys = [`noun.${noun}`, `verb.${verb}`] as ["noun.memory", "verb.edit"];
  const [what, done] = [t(locale, keys[0]), t(locale, keys[1])];
  return what === keys[0] || done === keys[1] ? undefined : t(locale, "audit.did", { what, done });
}

function targetName(tenant: Tenant | undefined, locale: Locale, { action, target }: AuditEntry): string {
  if (target === "all" || target === "*") return t(locale, "audit.all");
  if (action === "console.sign_in") return t(locale, `audit.by.${target as "key" | "chat" | "oidc"}`);
  if (action === "outbox.read") return t(locale, "audit.all");
  const [, version, ...changes] = target.split(/^version |, /);
  if (!tenant || !action.startsWith("settings.") || !version) return target;
  const names = changes.map((change) =>
    /^[+-]/.test(change)
      ? t(locale, change.startsWith("+") ? "audit.keyMade" : "audit.keyRevoked", { name: change.slice(1) })
      : settingNames(tenant, locale, [change]),
  );
  return [t(locale, "version", { version }), ...names].join(" · ");
}

export async function AuditLog({
  log,
  tenant,
  locale,
  query,
}: { log: Pick<Tenant, "db" | "name" | "timezone">; tenant?: Tenant } & Pick<
  Visit,
  "locale" | "query"
>): Promise<Awaited<Html>> {
  const before = z.coerce.number().int().positive().safeParse(query.before).data;
  const found = await listAudit(log, { before, search: query.q, limit: PAGE + 1 });
  const last = found.length > PAGE && found[PAGE - 1];
  const link = (more: object): string => `?${new URLSearchParams({ q: query.q ?? "", ...more })}`;
  return (
    <Card>
      <Table
        head={[
          tenant ? t(locale, "when") : `${t(locale, "when")} (${log.timezone})`,
          t(locale, "who"),
          t(locale, "audit.action"),
          t(locale, "audit.target"),
        ]}
        empty={t(locale, "nothingFound")}
        rows={found.slice(0, PAGE).map((entry) => [
          <time class="name" datetime={entry.createdAt.toISOString()}>
            {localTime(entry.createdAt, log.timezone)}
          </time>,
          entry.actor,
          <div class="long">
            {actionName(locale, entry.action)} <code class="detail">{entry.action}</code>
          </div>,
          targetName(tenant, locale, entry),
        ])}
      />
      {(before || last) && (
        <div class="pager">
          {before && <a href={link({})}>{t(locale, "audit.newest")}</a>}
          {last && <a href={link({ before: last.id })}>{t(locale, "audit.older")}</a>}
        </div>
      )}
    </Card>
  );
}

export const auditPage: Page = {
  path: "/audit",
  role: "editor",
  nav: { name: t.inEveryLocale("audit"), icon: "M6 3h12v18H6zM9 8h6M9 12h6M9 16h3" },
  get: ({ tenant, locale, query }) => ({
    lead: t(locale, "audit.lead", { days: tenant.audit_days, zone: tenant.timezone }),
    actions: <Search visit={{ locale, query }} placeholder={t(locale, "audit.search")} />,
    body: <AuditLog log={tenant} tenant={tenant} locale={locale} query={query} />,
  }),
};
