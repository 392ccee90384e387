import { isToolHost, pause, SignInNeeded, type View, type Visit } from "../../sdk/index.ts";
import { cut, messageOf, translate } from "../../sdk/text.ts";
import { Action, Badge, Card, Headline, type Html, Table } from "../../sdk/ui.ts";
import { officeKey } from "../office/index.ts";
import { Choices } from "./choices.tsx";
import { ServiceForm } from "./form.tsx";
import {
  type Entry,
  entryIn,
  KINDS,
  type Kind,
  type ListedTool,
  type Seen,
  savedIn,
  targetOf,
} from "./services.ts";
import { t } from "./words.ts";

const isOnHosts = ({ tenant }: Visit, { urls }: Kind, entry: Entry): boolean =>
  urls.every((key) => isToolHost(tenant.toolHosts, entry[key] ?? ""));

/** The list waits this long for its services, so one that hangs does not hold up the page. */
const PATIENCE_MS = 2000;

async function stateOf({ locale, signal }: Visit, seen: Promise<Seen>): Promise<Awaited<Html>> {
  const unseen = pause(PATIENCE_MS, signal).then((): Seen => ({ state: "unseen" }));
  const { state, problem } = await Promise.race([seen, unseen]);
  return (
    <div class={problem && "long"}>
      <Badge label={state} text={t(locale, `state.${state}`)} />
      {problem && <div class="quiet text">{cut(translate(locale, problem), 300)}</div>}
    </div>
  );
}

export async function listPage(visit: Visit): Promise<View> {
  const { tenant, locale, base, role, ownSettings } = visit;
  const own = (await ownSettings?.read()) ?? {};
  const closed = !ownSettings
    ? "inFile"
    : tenant.toolHosts.length === 0
      ? "noHosts"
      : role !== "admin"
        ? "adminsOnly"
        : undefined;
  const cards = [...tenant.agents.values()].map(async (agent) => {
    const under = (kind: Kind): string => `${base}/tools/${agent.id}/${kind.key}`;
    const services = KINDS.flatMap((kind) =>
      kind.of(agent).map(async ({ name, auth, own: isOwn, seen }) => {
        // The operator's addresses may hold keys, so only the tenant's own are shown.
        const entry = isOwn ? savedIn(own, agent, kind).entries.find((one) => one.name === name) : undefined;
        return [
          entry && role === "admin" ? (
            <Headline href={`${under(kind)}/${name}`} title={name} note={entry.url ?? entry.base_url} />
          ) : (
            name
          ),
          t(locale, kind.key),
          t(locale, auth ? "account.person" : "account.shared"),
          t(locale, isOwn ? "by.team" : "by.operator"),
          entry && !isOnHosts(visit, kind, entry) ? (
            <Badge label="down" text={t(locale, "offHost")} />
          ) : (
            await stateOf(visit, seen(tenant))
          ),
        ];
      }),
    );
    const rows = await Promise.all(services);
    const office = officeKey.of(agent);
    if (office)
      rows.push([
        office.channel,
        t(locale, "office"),
        t(locale, "account.person"),
        t(locale, "by.operator"),
        <Badge label="untested" text={t(locale, "state.untested")} />,
      ]);
    const buttons = KINDS.map((kind) => (
      <a class="button" href={under(kind)}>
        {t(locale, `add.${kind.key}`)}
      </a>
    ));
    return (
      <Card title={t(locale, "agent", { id: agent.id })}>
        <Table
          head={[
            t(locale, "name"),
            t(locale, "kind"),
            t(locale, "account"),
            t(locale, "by"),
            t(locale, "state"),
          ]}
          rows={rows}
          empty={t(locale, "none")}
        />
        {!closed && <p class="actions">{buttons}</p>}
      </Card>
    );
  });
  return {
    priority: 1,
    body: (
      <>
        <p class="quiet">{t(locale, closed ?? "lead")}</p>
        {await Promise.all(cards)}
      </>
    ),
  };
}

export function addPage(visit: Visit): View {
  const { kind, path } = targetOf(visit);
  return {
    title: t(visit.locale, `add.${kind.key}`),
    body: (
      <Card>
        <ServiceForm visit={visit} kind={kind} to={path} />
      </Card>
    ),
  };
}

/** A large file may have hundreds of operations that are left out. */
const MAX_OUTCOME_CHARS = 1000;

async function test(
  visit: Visit,
  entry: Entry,
): Promise<{ tone: string; text: string; tools?: ListedTool[] }> {
  const { tenant, locale, signal } = visit;
  const { agent, kind } = targetOf(visit);
  const { name } = entry;
  if (!isOnHosts(visit, kind, entry)) return { tone: "bad", text: t(locale, "offHost") };
  try {
    const { tools, leftOut } = await kind.list(tenant, agent, name, signal);
    const lines = [
      t(locale, `tested.${kind.key}`, { count: tools.length }),
      ...leftOut.map(({ name, reason }) =>
        t(locale, "tested.leftOut", { name, reason: translate(locale, reason) }),
      ),
    ];
    return { tone: tools.length ? "good" : "bad", text: cut(lines.join("\n"), MAX_OUTCOME_CHARS), tools };
  } catch (error) {
    if (error instanceof SignInNeeded) return { tone: "info", text: t(locale, "tested.signIn", { name }) };
    return { tone: "bad", text: translate(locale, messageOf(error)) };
  }
}

/** Showing the page tests the service. */
export async function servicePage(visit: Visit): Promise<View> {
  const { locale, base, params } = visit;
  const { kind, path, saved: read } = targetOf(visit);
  const saved = await read();
  const entry = entryIn(saved, params.name);
  const here = `${path}/${entry.name}`;
  const { tone, text, tools } = await test(visit, entry);
  return {
    title: entry.name,
    lead: t(locale, kind.key),
    actions: (
      <>
        <a class="button" href={base + here}>
          {t(locale, "test")}
        </a>
        <Action
          visit={visit}
          to={`${here}/remove`}
          label={t(locale, "remove")}
          confirm={t(locale, "remove.confirm", { name: entry.name })}
        />
      </>
    ),
    body: (
      <>
        <p class={`outcome text ${tone}`}>{text}</p>
        <Card title={t(locale, "connection")}>
          <ServiceForm visit={visit} kind={kind} to={here} entry={entry} />
        </Card>
        <Card title={t(locale, "tools")}>
          <Choices visit={visit} saved={saved} tools={tools} />
        </Card>
      </>
    ),
  };
}
