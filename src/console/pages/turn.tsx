import { callsOf } from "../../agent/steps.ts";
import { readTurn, type TimedStep } from "../../kernel/conversations/transcripts.ts";
import { recordAudit } from "../../kernel/tenants/audit.ts";
import { textOf, totalTokens } from "../../models/model.ts";
import type { Page, View, Visit } from "../../sdk/http.ts";
import { cut } from "../../text/clean.ts";
import { notFound } from "../../text/refusal.ts";
import { Badge, Card, compact, duration, Facts, type Html, idIn, When } from "../parts.tsx";

const SHOWN_CHARS = 20_000;

interface TimelineItem {
  title: string;
  note?: string;
  detail: string;
  ms: number;
  failed?: boolean;
}

export const turnPage: Page = { path: "/turns/:id", under: "/conversations", get: showTurn };

async function showTurn(visit: Visit): Promise<View> {
  const found = await readTurn(visit.tenant.db, visit.tenant.name, idIn(visit, "turn"));
  if (!found) throw notFound("turn");
  const { turn, steps } = found;
  await recordAudit(visit.tenant, visit.caller, "turn.read", turn.id);
  const began = turn.createdAt.getTime();
  const totalMs = Math.max(1, (turn.endedAt ?? visit.tenant.now()).getTime() - began);
  const tokens = steps.reduce(
    (sum, { body }) => sum + (body.kind === "reply" ? totalTokens(body.usage) : 0),
    0,
  );
  const back = <a href={`${visit.base}/conversations/${turn.conversationId}`}>Back to the transcript</a>;
  return {
    title: "Turn",
    lead: turn.id,
    actions: back,
    body: (
      <>
        <Card>
          <Facts
            facts={{
              Status: <Badge label={turn.status} />,
              Reason: turn.reason ?? "–",
              Started: <When visit={visit} at={turn.createdAt} />,
              Took: duration(totalMs / 1000),
              Tokens: compact(tokens),
            }}
          />
          {turn.error && <p class="problem text">{turn.error}</p>}
        </Card>
        <Card title="Timeline">
          {steps.length === 0 && <p class="empty">No steps are stored for this turn.</p>}
          {steps.map((step) => (
            <Row step={step} end={(step.createdAt.getTime() - began) / totalMs} totalMs={totalMs} />
          ))}
        </Card>
      </>
    ),
  };
}

function describe({ body }: TimedStep): TimelineItem | undefined {
  switch (body.kind) {
    case "user":
      return {
        title: body.origin ? `Notes from ${body.origin}` : "Messages",
        detail: textOf(body.content),
        ms: 0,
      };
    case "reply": {
      const { input, output, cacheRead, cacheWrite } = body.usage;
      const calls = callsOf(body).map(({ name, input }) => `${name}(${JSON.stringify(input, null, 2)})`);
      const note = `${compact(input)} in · ${compact(output)} out · ${compact(cacheRead + cacheWrite)} cached`;
      return {
        title: body.model,
        note,
        detail: [textOf(body.content), ...calls].filter(Boolean).join("\n\n"),
        ms: body.ms,
      };
    }
    case "result":
      return {
        title: body.name,
        note: "tool",
        detail: textOf(body.content),
        ms: body.ms,
        failed: body.isError,
      };
    case "summary":
      return { title: "Summary of earlier steps", detail: body.text, ms: 0 };
    default:
      return undefined;
  }
}

/** `end` is the share of the turn that had passed when the step was stored. */
function Row({ step, end, totalMs }: { step: TimedStep; end: number; totalMs: number }): Html {
  const entry = describe(step);
  const width = Math.min(100, Math.max(0.8, ((entry?.ms ?? 0) / totalMs) * 100));
  const x = Math.max(0, Math.min(end, 1) * 100 - width);
  return (
    <>
      {entry && (
        <details class={step.parentCall ? "step nested" : "step"}>
          <summary>
            <span>
              <strong>{entry.title}</strong> <span class="quiet">{entry.note}</span>{" "}
              {entry.failed && <Badge label="error" />}
            </span>
            <svg viewBox="0 0 100 8" preserveAspectRatio="none" aria-hidden="true">
              <rect class="track" width="100" height="8" />
              <rect
                class={entry.failed ? "bad" : step.body.kind === "result" ? "tool" : "bar"}
                x={x}
                width={width}
                height="8"
              />
            </svg>
            <span class="quiet">{"ms" in step.body ? duration(entry.ms / 1000) : ""}</span>
          </summary>
          <pre>{cut(entry.detail, SHOWN_CHARS)}</pre>
        </details>
      )}
    </>
  );
}
