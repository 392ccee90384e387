// The card on the Quality page that lists the gaps, each to be answered or dismissed.

import { type Page, type View, type Visit, z } from "../../sdk/index.ts";
import { cut } from "../../sdk/text.ts";
import { Action, Card, Headline, parseForm, Table } from "../../sdk/ui.ts";
import { approvalPath, FoldedAnswerForm } from "./answers/form.tsx";
import { closeGap, GAP_DAYS, openGaps } from "./gaps.ts";
import { t } from "./words.ts";

async function show(visit: Visit): Promise<View> {
  const { tenant, locale, base } = visit;
  return {
    body: (
      <Card title={t(locale, "gaps")} id="gaps">
        <Table
          head={[t(locale, "search.query"), t(locale, "gaps.turns"), t(locale, "answer"), ""]}
          rows={(await openGaps(tenant)).map(({ key, agent, question, turnId, turns }) => [
            <Headline href={`${base}/turns/${turnId}`} title={cut(question, 200)} />,
            turns.size,
            <div class="long">
              <FoldedAnswerForm
                {...{ visit, question }}
                to={approvalPath({ agent, turn: turnId, gap: key })}
                summary={t(locale, "gaps.answer")}
              />
            </div>,
            <Action visit={visit} to={`/gaps/${key}/dismiss`} label={t(locale, "gaps.dismiss")} />,
          ])}
          empty={t(locale, "gaps.none", { days: GAP_DAYS })}
        />
      </Card>
    ),
  };
}

export const gapPages: Page[] = [
  { path: "/quality", role: "editor", get: show },
  {
    path: "/gaps/:key/dismiss",
    role: "editor",
    async post({ tenant, caller, locale, params }) {
      const { key } = parseForm(
        { form: params, locale },
        z.object({ key: z.string().regex(/^[\da-f]{32}$/) }),
      );
      await tenant.transaction(async (tx) => {
        await closeGap(tx, key);
        await tx.audit(caller, "gap.dismiss", key);
      });
      return { to: "/quality", notice: t(locale, "gaps.dismissed") };
    },
  },
];
