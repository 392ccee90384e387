// The questions for a person on the Pending page, and their share on the Quality page.

import { and, desc, eq, gte, sql } from "drizzle-orm";
import { type Page, prose, type View, type Visit, z } from "../../sdk/index.ts";
import { readable } from "../../sdk/tables.ts";
import { clean } from "../../sdk/text.ts";
import {
  Action,
  Badge,
  Card,
  Facts,
  formFor,
  type Html,
  LongText,
  parseForm,
  Table,
  Tile,
  When,
} from "../../sdk/ui.ts";
import { turnsOfLate } from "../feedback/index.ts";
import { MAX_ANSWER_CHARS } from "../knowledge/index.ts";
import { handoffKey } from "./key.ts";
import { askerOf } from "./posts.ts";
import { answerHandoff, findHandoff, keepHandoff, PENDING, withdrawIfBarred } from "./settle.ts";
import { type Handoff, handoffs } from "./tables.ts";
import { t } from "./words.ts";

const MOST_WAITING = 100;
const MOST_ENDED = 20;

const authorOf = ({ person, caller }: Visit): string => person ?? caller;
const isInUse = ({ tenant }: Visit): boolean => [...tenant.agents.values()].some(handoffKey.of);

function Question({ visit, handoff }: { visit: Visit; handoff: Handoff }): Html {
  const { locale, base } = visit;
  const { code, question, turnId, createdAt, expiresAt } = handoff;
  const { Form, TextArea, Checkbox } = formFor(visit, `/handoffs/${code}/answer`);
  const asked = <When visit={visit} at={createdAt} />;
  return (
    <article class="approval">
      <Facts
        facts={{
          [t(locale, "page.asker")]: askerOf(handoff),
          [t(locale, "page.asked")]: turnId ? <a href={`${base}/turns/${turnId}`}>{asked}</a> : asked,
          [t(locale, "page.expires")]: <When visit={visit} at={expiresAt} />,
        }}
      />
      <blockquote class="text">{question}</blockquote>
      <Form>
        <TextArea name="answer" label={t(locale, "yourAnswer")} rows={3} required />
        <Checkbox name="keep" label={t(locale, "page.keepToo")} checked={false} />
        <button type="submit" class="primary">
          {t(locale, "send")}
        </button>
      </Form>
    </article>
  );
}

function endedRow(visit: Visit, handoff: Handoff): (Html | false)[] {
  const { locale } = visit;
  const { code, question, answer, answeredBy, answeredName, status, kept } = handoff;
  const mayKeep = !kept && answeredBy === authorOf(visit);
  return [
    <LongText text={question} />,
    <>
      {answer && <div class="text long">{answer}</div>}
      <Badge
        label={status === "answered" ? "approved" : status}
        text={t(locale, kept ? "status.kept" : `status.${status}`)}
      />{" "}
      <span class="quiet">{answeredName ?? answeredBy}</span>
    </>,
    mayKeep && <Action visit={visit} to={`/handoffs/${code}/keep`} label={t(locale, "keep")} />,
  ];
}

async function showPending(visit: Visit): Promise<View> {
  const { tenant, locale } = visit;
  const ours = eq(handoffs.tenant, tenant.name);
  const [waiting, ended] = await Promise.all([
    tenant.db
      .select()
      .from(handoffs)
      .where(and(ours, PENDING))
      .orderBy(handoffs.createdAt)
      .limit(MOST_WAITING),
    tenant.db
      .select()
      .from(handoffs)
      .where(and(ours, sql`status <> 'pending'`))
      .orderBy(desc(handoffs.createdAt))
      .limit(MOST_ENDED),
  ]);
  if (waiting.length + ended.length) await tenant.audit(visit.caller, "handoff.list", "all");
  else if (!isInUse(visit)) return { body: "" };
  return {
    priority: waiting.length ? 2 : 0,
    body: (
      <Card title={t(locale, "page.title")}>
        {waiting.length === 0 && <p class="empty">{t(locale, "page.none")}</p>}
        {waiting.map((handoff) => (
          <Question {...{ visit, handoff }} />
        ))}
        {ended.length > 0 && (
          <details class="folded">
            <summary>{t(locale, "page.ended")}</summary>
            <Table
              head={[t(locale, "page.question"), t(locale, "page.answer"), ""]}
              empty=""
              rows={ended.map((one) => endedRow(visit, one))}
            />
          </details>
        )}
      </Card>
    ),
  };
}

async function showShare(visit: Visit): Promise<View> {
  const { tenant, locale } = visit;
  if (!isInUse(visit)) return { body: "" };
  const { since, turns, failed } = await turnsOfLate(tenant);
  const recent = and(eq(handoffs.tenant, tenant.name), gte(handoffs.createdAt, since));
  const [{ handed = 0, direct = 0, answered = 0, all = 0 } = {}] = await tenant.db
    .select({
      handed: sql<number>`count(distinct turn_id)::int`,
      // A question that came with `/human` is in no count of turns.
      direct: sql<number>`count(*) filter (where exists (select from ${readable.turns} t where t.id = turn_id and reason = 'command'))::int`,
      answered: sql<number>`count(*) filter (where status = 'answered')::int`,
      all: sql<number>`count(*)::int`,
    })
    .from(handoffs)
    .where(recent);
  const asked = turns + direct;
  const alone = Math.max(0, asked - failed - handed);
  const share = (part: number, whole: number): string =>
    whole ? `${Math.round((100 * part) / whole)}%` : "–";
  return {
    priority: 1,
    body: (
      <div class="tiles">
        <Tile
          name={t(locale, "share.alone")}
          value={share(alone, asked)}
          note={t(locale, "share.of", { part: alone, whole: asked })}
        />
        <Tile
          name={t(locale, "share.answered")}
          value={share(answered, all)}
          note={t(locale, "share.of", { part: answered, whole: all })}
        />
      </div>
    ),
  };
}

const answerForm = z.object({
  answer: prose.pipe(z.string().trim().min(1).max(MAX_ANSWER_CHARS)),
  keep: z.string().optional(),
});

export const handoffPages: Page[] = [
  { path: "/pending", role: "editor", get: showPending },
  { path: "/quality", role: "viewer", get: showShare },
  {
    path: "/handoffs/:code/answer",
    role: "editor",
    async post(visit) {
      const { tenant, locale, params } = visit;
      const [{ answer: text, keep }, code, by] = [
        parseForm(visit, answerForm),
        clean(params.code ?? ""),
        authorOf(visit),
      ];
      await withdrawIfBarred(tenant, await findHandoff(tenant, code));
      // An e-mail address names a person, but a key's name means nothing to the asker.
      const isPerson = visit.person || by.includes("@");
      const name = isPerson ? (await tenant.people.names([by]))(by) : null;
      await tenant.transaction(async (tx) => {
        await answerHandoff(tx, { code, text, by, name, locale });
        if (keep) await keepHandoff(tx, code, by, locale);
      });
      return { to: "/pending", notice: t(locale, keep ? "page.sentAndKept" : "page.sent") };
    },
  },
  {
    path: "/handoffs/:code/keep",
    role: "editor",
    async post(visit) {
      const { tenant, locale, params } = visit;
      await tenant.transaction((tx) => keepHandoff(tx, clean(params.code ?? ""), authorOf(visit), locale));
      return { to: "/pending", notice: t(locale, "page.kept") };
    },
  },
];
