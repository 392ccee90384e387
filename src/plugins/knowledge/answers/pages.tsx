// The approved answers on the Knowledge page, and each one's own page.

import { and, eq, sql } from "drizzle-orm";
import { notFound, type Page, type View, type Visit } from "../../../sdk/index.ts";
import { cut } from "../../../sdk/text.ts";
import {
  Action,
  Card,
  Headline,
  type Html,
  idIn,
  mergeForm,
  paged,
  parseForm,
  Search,
  Table,
  When,
} from "../../../sdk/ui.ts";
import { checkReaders, parseReaders } from "../reader-ids.ts";
import { pathOf, readerNames } from "../readers-page.tsx";
import { ownerNamed } from "../sources.ts";
import { listDocuments } from "../store.ts";
import { approvedAnswers } from "../tables.ts";
import { t } from "../words.ts";
import { AnswerForm, approvalPage, approvalPath, FoldedAnswerForm } from "./form.tsx";
import {
  answerFields,
  deleteAnswer,
  editAnswer,
  type ListedAnswer,
  listAnswers,
  STALE,
  sourceOfAnswer,
} from "./store.ts";

const SHOWN_BESIDE_DOCUMENTS = 10;
const READERS_SHOWN = 4;
const ORDER = sql`${STALE} desc, approved_at desc, id`;

async function answerTable(visit: Visit, found: ListedAnswer[]): Promise<Html> {
  const { tenant, locale, base } = visit;
  const named = await readerNames(
    visit,
    found.flatMap(({ readers }) => readers.slice(0, READERS_SHOWN)),
  );
  const nameOf = await tenant.people.names(found.map(({ author }) => author));
  return (
    <Table
      head={[t(locale, "search.query"), t(locale, "readers"), t(locale, "answer.by")]}
      empty={t(locale, "answers.empty")}
      rows={found.map(({ id, question, answer, readers, author, approvedAt, stale }) => [
        <>
          <Headline
            href={`${base}/knowledge/answers/${id}`}
            title={cut(question || answer, 120)}
            note={answer}
          />
          {stale && <span class="badge warn">{t(locale, "answer.stale")}</span>}
        </>,
        [
          ...readers.slice(0, READERS_SHOWN).map((reader) => named(reader).name),
          ...(readers.length > READERS_SHOWN
            ? [t(locale, "readers.more", { count: readers.length - READERS_SHOWN })]
            : []),
        ].join(", ") || t(locale, "readers.nobody"),
        <>
          <div>{author ? nameOf(author) : "–"}</div>
          <When visit={visit} at={approvedAt} />
        </>,
      ])}
    />
  );
}

export async function answersCard(visit: Visit, agent: string): Promise<Html> {
  const { locale, base } = visit;
  const found = await listAnswers(visit.tenant, {
    where: eq(approvedAnswers.agent, agent),
    order: ORDER,
    limit: SHOWN_BESIDE_DOCUMENTS + 1,
  });
  const all = found.length > SHOWN_BESIDE_DOCUMENTS && (
    <a href={base + pathOf(agent, "/answers")}>{t(locale, "answers.all")}</a>
  );
  return (
    <Card title={t(locale, "answers")} aside={all}>
      {await answerTable(visit, found.slice(0, SHOWN_BESIDE_DOCUMENTS))}
      <FoldedAnswerForm visit={visit} to={approvalPath({ agent })} summary={t(locale, "answer.add")} />
    </Card>
  );
}

async function showAll(visit: Visit): Promise<View> {
  const { tenant, locale, query } = visit;
  const agent = query.agent ? eq(approvedAnswers.agent, ownerNamed(tenant, query.agent).id) : undefined;
  const match = await tenant.search.filter(query.q, {
    text: sql`question || ' ' || answer`,
    key: sql`coalesce(author, '')`,
  });
  const { found, pager } = await paged(visit, (range) =>
    listAnswers(tenant, { ...range, where: and(agent, match?.where), order: ORDER }),
  );
  return {
    title: t(locale, "answers"),
    actions: <Search visit={visit} placeholder={t(locale, "answers.search")} />,
    body: (
      <Card>
        {await answerTable(visit, found)}
        {pager}
      </Card>
    ),
  };
}

async function showOne(visit: Visit): Promise<View> {
  const { tenant, locale, base } = visit;
  const id = idIn(visit, "answer");
  const [found] = await listAnswers(tenant, { where: eq(approvedAnswers.id, id), limit: 1 });
  if (!found) throw notFound("answer");
  const { agent, question, answer, readers, author, approvedAt, stale } = found;
  const owner = tenant.agents.get(agent);
  const where = sql`d.id::text in (select json_object_keys(documents) from talaria.approved_answers where id = ${id})`;
  const documents = owner ? await listDocuments(tenant, owner, { where, limit: 10 }) : [];
  const to = `/knowledge/answers/${id}`;
  const confirm =
    t(locale, "answer.deleteConfirm") + (await tenant.erasureWarning([sourceOfAnswer(id)], locale));
  return {
    title: t(locale, "answer.title"),
    lead: (
      <>
        {t(locale, "answer.by")}: {author ? (await tenant.people.names([author]))(author) : "–"} ·{" "}
        <When visit={visit} at={approvedAt} />
      </>
    ),
    actions: <a href={base + pathOf(agent)}>{t(locale, "readers.back")}</a>,
    body: (
      <Card
        aside={<Action {...{ visit, confirm }} to={`${to}/delete`} label={t(locale, "delete")} />}
        title={t(locale, "answer")}
      >
        {stale && <p class="problem">{t(locale, "answer.staleLead")}</p>}
        {documents.length > 0 && (
          <p class="quiet text">
            {t(locale, "answer.overrides", { names: documents.map(({ name }) => name).join(", ") })}
          </p>
        )}
        <AnswerForm
          {...{ visit, to, question, answer, readers }}
          submit={t(locale, stale ? "answer.confirm" : "answer.save")}
        />
      </Card>
    ),
  };
}

export const answerPages: Page[] = [
  approvalPage,
  { path: "/knowledge/answers", role: "editor", get: showAll },
  {
    path: "/knowledge/answers/:id",
    role: "editor",
    get: showOne,
    async post(visit) {
      const { tenant, caller, person, locale, form } = visit;
      if (form.readers?.trim()) await parseReaders(tenant, [form.readers], locale);
      const { id } = await editAnswer(
        tenant,
        person ?? caller,
        idIn(visit, "answer"),
        ({ question, answer, readers }) => {
          const changes = mergeForm(visit, { question, answer, readers: readers.join("\n") });
          return {
            ...parseForm({ form: changes, locale }, answerFields.partial()),
            readers:
              changes.readers === undefined ? undefined : checkReaders(tenant, [changes.readers], locale),
          };
        },
      );
      return { to: `/knowledge/answers/${id}`, notice: t(locale, "answer.approved") };
    },
  },
  {
    path: "/knowledge/answers/:id/delete",
    role: "editor",
    async post(visit) {
      await deleteAnswer(visit.tenant, visit.caller, idIn(visit, "answer"));
      return { to: "/knowledge", notice: t(visit.locale, "answer.deleted") };
    },
  },
];
