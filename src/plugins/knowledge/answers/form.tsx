// The form that approves an answer, wherever it is shown, and the page that takes it.

import { sql } from "drizzle-orm";
import { agentOf, type Correction, type Page, type Visit, z } from "../../../sdk/index.ts";
import { expectInSight, readable, rows } from "../../../sdk/tables.ts";
import { formFor, type Html, parseForm } from "../../../sdk/ui.ts";
import { closeGap } from "../gaps.ts";
import { parseReaders } from "../reader-ids.ts";
import { pathOf, READER_KINDS } from "../readers-page.tsx";
import { t } from "../words.ts";
import { answerFields, saveAnswer } from "./store.ts";

interface AnswerFormProps {
  visit: Visit;
  to: string;
  question?: string;
  answer?: string;
  readers?: string[];
  submit?: string;
}

export function AnswerForm({ visit, to, question, answer, readers, submit }: AnswerFormProps): Html {
  const { locale } = visit;
  const { Form, TextArea, Picker } = formFor(visit, to);
  return (
    <Form>
      <TextArea name="question" label={t(locale, "search.query")} value={question} rows={2} required />
      <TextArea name="answer" label={t(locale, "answer")} value={answer} rows={3} required />
      <Picker
        of={[...READER_KINDS]}
        name="readers"
        label={t(locale, "readers")}
        hint={readers ? undefined : t(locale, "answer.readersHint")}
        value={readers?.join("\n")}
        required={!!readers}
      />
      <button type="submit" class="primary">
        {submit ?? t(locale, "answer.approve")}
      </button>
    </Form>
  );
}

/** A form that opens under its summary, and is open again if it was refused. */
export function FoldedAnswerForm({ summary, ...props }: AnswerFormProps & { summary: string }): Html {
  return (
    <details class="folded" open={props.visit.refused?.to === props.to}>
      <summary>{summary}</summary>
      <AnswerForm {...props} />
    </details>
  );
}

/** `turn` is where the question was asked, and `gap` the gap that the answer closes. */
export const approvalPath = (query: { agent: string; turn?: string; gap?: string }): string =>
  `/answers?${new URLSearchParams(query)}`;

export function correctionForm(visit: Visit, { turnId, agent, question, comment }: Correction): Html {
  const to = approvalPath({ agent, turn: turnId });
  return (
    <FoldedAnswerForm
      {...{ visit, to, question }}
      answer={comment}
      summary={t(visit.locale, "answer.correct")}
    />
  );
}

const made = z.object({ agent: z.string(), turn: z.guid().optional(), gap: z.string().max(64).optional() });

export const approvalPage: Page = {
  path: "/answers",
  role: "editor",
  async post(visit) {
    const { tenant, caller, person, locale, form } = visit;
    const { agent, turn, gap } = parseForm({ form: visit.query, locale }, made);
    const [owner, fields] = [agentOf(tenant, agent), parseForm(visit, answerFields)];
    const readers = form.readers?.trim() ? await parseReaders(tenant, [form.readers], locale) : undefined;
    if (turn) await expectInSight(tenant, "turn", turn);
    await tenant.transaction(async (tx) => {
      const [asked] = await rows<{ person: string | null }>(
        tx.db,
        sql`select person from ${readable.turns} t join ${readable.messages} m on m.conversation_id = t.conversation_id and m.seq = t.to_seq
          where t.tenant = ${tx.name} and t.id = ${turn ?? null}::uuid`,
      );
      const origin = turn && [`turn:${turn}`, gap ?? []].flat().join(" ");
      await saveAnswer(tx, person ?? caller, owner, { ...fields, readers, origin, asker: asked?.person });
      if (gap) await closeGap(tx, gap);
    });
    return { to: turn ? "/quality" : pathOf(owner.id), notice: t(locale, "answer.approved") };
  },
};
