// An evaluation's progress and results, and the list of the last ones.

import { stringify } from "yaml";
import { formatCost, type Locale, type Page, type View, type Visit } from "../../sdk/index.ts";
import { cut, translate } from "../../sdk/text.ts";
import {
  Action,
  Badge,
  Card,
  compact,
  Facts,
  Form,
  Headline,
  type Html,
  idIn,
  Table,
  When,
} from "../../sdk/ui.ts";
import { type Comparison, compare, formatP, outcomeOf } from "./comparison.ts";
import {
  type CaseResult,
  cancelEvaluation,
  KNOWN_ERRORS,
  listEvaluations,
  readResults,
} from "./evaluations.ts";
import type { CaseRun, Spent } from "./run-case.ts";
import type { Evaluation } from "./tables.ts";
import { t } from "./words.ts";

const TONES = { win: "completed", loss: "failed", tie: "plain", unjudged: "plain" };

function statusOf({ status }: Evaluation, locale: Locale): Html {
  return <Badge label={status} text={t(locale, `status.${status}`)} />;
}

function runCell([run]: CaseRun[], locale: Locale): Html {
  if (!run) return <span />;
  const result = run.unjudged ? "unjudged" : run.passed ? "passed" : "failed";
  return (
    <>
      <Badge
        label={{ passed: "completed", failed: "failed", unjudged: "plain" }[result]}
        text={t(locale, result)}
      />
      <div class="text">{cut(run.reply, 400)}</div>
      {run.verdicts.map(({ judged_by: model, reason }) => (
        <div class="quiet">{t(locale, "verdict", { model, reason: translate(locale, reason) })}</div>
      ))}
      {run.verdicts.length === 0 &&
        run.failures.map((failure) => <div class="quiet">{translate(locale, failure)}</div>)}
    </>
  );
}

function finished({ cases }: { cases: CaseResult[] }): (CaseResult & NonNullable<CaseResult["pair"]>)[] {
  return cases.flatMap((each) => (each.pair ? { ...each, ...each.pair } : []));
}

const scoreOf = ({ wins, losses, ties }: Comparison): string => `${wins} / ${losses} / ${ties}`;

function conclusionOf({ wins, losses, p_value, could_be_chance }: Comparison, locale: Locale): string {
  const kind = wins + losses === 0 ? "same" : could_be_chance ? "chance" : wins > losses ? "better" : "worse";
  return t(locale, `conclusion.${kind}`, { p: formatP(p_value) });
}

/** Posts the Settings form as it was, so the save has all of that form's checks. */
function saveDraft(visit: Visit, { agent, form }: Evaluation): Html | undefined {
  if (!form) return undefined;
  return (
    <Form visit={{ ...visit, path: "/settings" }} to={`/settings/agents/${agent}`}>
      {Object.entries(form).map(([name, value]) => (
        <input type="hidden" name={name} value={value} />
      ))}
      <button type="submit" class="primary">
        {t(visit.locale, "saveDraft")}
      </button>
    </Form>
  );
}

async function show(visit: Visit): Promise<View> {
  const { tenant, locale, base } = visit;
  const evaluation = await readResults(tenant, idIn(visit, "evaluation"));
  const { id, agent, status, error, cases, draft, settingsVersion } = evaluation;
  const running = status === "running";
  if (!running) await tenant.audit(visit.caller, "evaluation.read", id);
  const done = finished(evaluation);
  const comparison = compare(done);
  const { wins, losses, ties, unjudged } = comparison;
  const spent = (side: Spent): string =>
    [t(locale, "tokens", { tokens: compact(side.input_tokens + side.output_tokens) }), formatCost(side)]
      .filter(Boolean)
      .join(" · ");
  const passed = (side: "baseline" | "candidate"): Html => {
    const runs = done.flatMap((each) => each[side]).filter(({ unjudged }) => !unjudged);
    return (
      <>
        {t(locale, "passedOf", { passed: runs.filter((run) => run.passed).length, all: runs.length })}
        <div class="detail">{spent(comparison[side])}</div>
      </>
    );
  };
  const known = KNOWN_ERRORS.safeParse(error).data;
  return {
    live: running,
    title: t(locale, "evaluation"),
    lead: t(locale, "evaluation.lead", {
      agent,
      version: (await tenant.describeVersions(locale))(settingsVersion).name,
    }),
    actions: running ? (
      <Action visit={visit} to={`/quality/evaluations/${id}/cancel`} label={t(locale, "cancel")} />
    ) : (
      saveDraft(visit, evaluation)
    ),
    body: (
      <>
        <Card>
          <Facts
            facts={{
              [t(locale, "column.status")]: statusOf(evaluation, locale),
              [t(locale, "progress")]: `${done.length} / ${cases.length}`,
              [t(locale, "column.score")]: scoreOf(comparison),
              [t(locale, "column.baseline")]: passed("baseline"),
              [t(locale, "column.candidate")]: passed("candidate"),
            }}
          />
          {error && (
            <p class="problem text">{known ? t(locale, `error.${known}`) : translate(locale, error)}</p>
          )}
          {!error && unjudged > 0 && <p class="problem">{t(locale, "someUnjudged", { count: unjudged })}</p>}
          {!running && wins + losses + ties > 0 && <p>{conclusionOf(comparison, locale)}</p>}
          <details class="folded">
            <summary>{t(locale, "draft")}</summary>
            <pre>{stringify(draft.agents?.[agent] ?? {})}</pre>
          </details>
        </Card>
        <Card title={t(locale, "results")}>
          <Table
            head={(["case", "outcome", "baseline", "candidate"] as const).map((name) =>
              t(locale, `column.${name}`),
            )}
            rows={done.map((each) => [
              <div class="long">
                <a href={`${base}/turns/${each.turnId}`}>{cut(each.name, 60)}</a>
                {each.judge && (
                  <div class="quiet" title={each.judge}>
                    {t(locale, "criterion", { judge: cut(each.judge, 200) })}
                  </div>
                )}
              </div>,
              <Badge label={TONES[outcomeOf(each)]} text={t(locale, outcomeOf(each))} />,
              runCell(each.baseline, locale),
              runCell(each.candidate, locale),
            ])}
            empty={t(locale, "results.none")}
          />
        </Card>
      </>
    ),
  };
}

async function showList(visit: Visit): Promise<View> {
  const { tenant, locale, base } = visit;
  if (!tenant.selfService) return { body: "" };
  const found = await listEvaluations(tenant);
  const describe = await tenant.describeVersions(locale);
  const scores = await Promise.all(
    found.map(async ({ id }) => scoreOf(compare(finished(await readResults(tenant, id))))),
  );
  return {
    live: found.some(({ status }) => status === "running"),
    body: (
      <Card title={t(locale, "evaluations")}>
        <Table
          head={(["agent", "status", "score", "started"] as const).map((name) => t(locale, `column.${name}`))}
          rows={found.map((each, index) => [
            <Headline
              href={`${base}/quality/evaluations/${each.id}`}
              title={each.agent}
              note={describe(each.settingsVersion).name}
            />,
            statusOf(each, locale),
            scores[index],
            <When visit={visit} at={each.createdAt} />,
          ])}
          empty={t(locale, "evaluations.none")}
        />
      </Card>
    ),
  };
}

export const evaluationPages: Page[] = [
  { path: "/quality", role: "editor", get: showList },
  { path: "/quality/evaluations/:id", role: "editor", get: show },
  {
    path: "/quality/evaluations/:id/cancel",
    role: "editor",
    async post(visit) {
      const id = idIn(visit, "evaluation");
      await cancelEvaluation(visit.tenant, visit.caller, id);
      return `/quality/evaluations/${id}`;
    },
  },
];
