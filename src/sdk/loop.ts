// An agent loop that belongs to a plug-in and to no turn.

import { randomUUID } from "node:crypto";
import { runAgent } from "../agent/loop.ts";
import { Interruption, type Step } from "../agent/steps.ts";
import type { Model } from "../models/model.ts";
import type { InTransaction, Tenant } from "./tenant.ts";
import type { Tool } from "./turn.ts";

export interface Loop {
  tenant: Tenant;
  model: Model;
  system: string;
  /** What the model reads first. The loop adds its own steps, and stores none of them. */
  steps: Step[];
  /** No hook sees their calls, so offer only those for which `mayRunUnattended` holds. */
  tools: Tool[];
  maxReplies: number;
  signal: AbortSignal;
  /** Runs first in the transaction of each tool's writes. If it returns false, the loop ends without them. */
  mayWrite?: InTransaction<boolean>;
}

class WriteRefused extends Interruption {}

/**
 * Lets a model work with your tools in the background. Returns its last words, or nothing if `mayWrite` ended it.
 *
 * @example
 * const steps: Step[] = [{ kind: "user", content: [{ type: "text", text: ticket }] }];
 * await runLoop({ tenant, model: tenant.model("triage"), system: "Label it.", steps, tools: [label], maxReplies: 4, signal });
 */
export async function runLoop(loop: Loop): Promise<string | undefined> {
  const { tenant, model, system, steps, tools, signal, mayWrite } = loop;
  const rebuildPrefix = async () => ({ id: randomUUID(), system, tools: tools.map(({ spec }) => spec) });
  try {
    const { text } = await runAgent<Tenant>({
      ...{ model, signal, rebuildPrefix },
      tools: () => tools,
      maxIterations: loop.maxReplies,
      prefix: await rebuildPrefix(),
      emit: () => undefined,
      journal: {
        history: steps,
        current: steps,
        append: async (...added) => void steps.push(...added),
        async commit(effect) {
          const result = await tenant.transaction(async (tx) => {
            if (mayWrite && !(await mayWrite(tx))) throw new WriteRefused();
            return effect(tx);
          });
          steps.push(result);
          return result;
        },
      },
    });
    return text;
  } catch (error) {
    if (error instanceof WriteRefused) return undefined;
    throw error;
  }
}
