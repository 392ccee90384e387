// One model call, repeated after each refusal that a change to the request can get past.
import { ModelError, type ModelFault, type Reply } from "../models/model.ts";
import { compact, promptTokens } from "./compaction.ts";
import type { Run } from "./loop.ts";
import { mayBeAboutHistory, refusalStep, remedies } from "./refusals.ts";
import { buildRequest } from "./request.ts";
import type { Step } from "./steps.ts";
import { contentOf, viewOf } from "./view.ts";

/** Below what any provider takes in one request, in characters of base64 and in number. */
const MAX_MEDIA_CHARS = 20_000_000;
const MAX_MEDIA_PARTS = 20;

export async function askModel<Tx>(run: Run<Tx>, iteration: number): Promise<Reply> {
  if (run.isStale?.(run.prefix)) run.prefix = await run.rebuildPrefix();
  await boundMedia(run);
  await compact(run, "due");
  const tried: ModelFault[] = [];
  for (;;) {
    try {
      return await askOnce(run, iteration);
    } catch (error) {
      if (!(error instanceof ModelError) || !mayBeAboutHistory(error)) throw error;
      const times = tried.filter((fault) => fault === error.fault).length;
      if (!(await repair(run, error.fault, times))) return lastResort(run, iteration, error);
      tried.push(error.fault);
      run.emit({ type: "llm.restarted", payload: { iteration } });
    }
  }
}

async function lastResort<Tx>(run: Run<Tx>, iteration: number, refusal: ModelError): Promise<Reply> {
  // If a summary failed for a reason of its own, such as an outage, then that is the fault to report.
  const expectSummaries = (): void => {
    const failure = run.compaction?.failure;
    if (failure && !mayBeAboutHistory(failure)) throw failure;
  };
  if (refusal.fault === "overflow") expectSummaries();
  else if (run.compaction) run.compaction.failure = undefined;
  for await (const steps of remedies(run, refusal)) {
    expectSummaries();
    run.prefix = await run.rebuildPrefix();
    run.emit({ type: "llm.restarted", payload: { iteration } });
    const reply = await askOnce(run, iteration, steps).catch((error: unknown) => {
      if (!(error instanceof ModelError && mayBeAboutHistory(error))) throw error;
    });
    if (!reply) continue;
    await run.journal.append(...steps);
    return reply;
  }
  await run.journal.append(refusalStep(run, refusal));
  throw refusal;
}

/** `trial` is laid over the history for this request alone. */
function askOnce<Tx>(run: Run<Tx>, iteration: number, trial: Step[] = []): Promise<Reply> {
  const { model, journal, signal, emit } = run;
  const history = [...journal.history, ...trial];
  const request = buildRequest(run.prefix, history);
  emit({
    type: "llm.requested",
    payload: {
      iteration,
      message_count: request.messages.length,
      tool_count: request.tools.length,
      prompt_tokens_estimated: promptTokens(run),
    },
  });
  return model.complete(request, {
    signal,
    onText: (text) => emit({ type: "llm.delta", payload: { iteration, text } }),
    onRestart: () => emit({ type: "llm.restarted", payload: { iteration } }),
    async onFailover() {
      run.prefix = await run.rebuildPrefix();
      return buildRequest(run.prefix, history);
    },
  });
}

/** Whether the request has changed. `times` counts the earlier repairs of this fault. */
async function repair<Tx>(run: Run<Tx>, fault: ModelFault, times: number): Promise<boolean> {
  if (fault === "overflow")
    return (times === 0 && (await compact(run, "refused"))) || (times < 2 && compact(run, "utmost"));
  if (times > 0) return false;
  if (fault === "media") return dropMedia(run, 0);
  if (fault === "binding") run.prefix = await run.rebuildPrefix();
  return fault === "binding";
}

function mediaIn(steps: Step[]): number[] {
  const sizes: number[] = [];
  for (const step of steps)
    for (const block of contentOf(step)) if (block.type === "media") sizes.push(block.data.length);
  return sizes;
}

async function dropMedia<Tx>(run: Run<Tx>, keep: number): Promise<boolean> {
  const { steps } = viewOf(run.journal.history);
  if (mediaIn(steps.slice(0, steps.length - keep)).length === 0) return false;
  run.prefix = await run.rebuildPrefix();
  await run.journal.append({ kind: "trim", what: "media", keep });
  return true;
}

/** Media cost few tokens and many bytes. Past the bound, only what the model has not yet seen stays. */
async function boundMedia<Tx>(run: Run<Tx>): Promise<void> {
  const { steps } = viewOf(run.journal.history);
  const sizes = mediaIn(steps);
  if (sizes.length <= MAX_MEDIA_PARTS && sizes.reduce((sum, size) => sum + size, 0) <= MAX_MEDIA_CHARS)
    return;
  await dropMedia(run, steps.length - 1 - steps.findLastIndex((step) => step.kind === "reply"));
}
