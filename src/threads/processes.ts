// Native code that crashes takes its whole process along, and no thread can be ended while it is inside such code.
// So work that hands a file to it runs in child processes.
import { type ChildProcess, fork } from "node:child_process";
import { MIB } from "../text/numbers.ts";
import {
  compiled,
  fairTurns,
  HEAP_MIB,
  IDLE_MS,
  type Limits,
  MAX_GROWTH_BYTES,
  type RunTask,
  type Task,
} from "./pool.ts";

/** A process that has grown past this is not kept for another task. */
const MAX_KEPT_BYTES = 200 * MIB;
/** What fonts, dates and Windows need. The server's keys stay behind. */
const PASSED_ON = /^(PATH|HOME|TZ|LANG|LC_\w+|FONTCONFIG_\w+|LD_LIBRARY_PATH|SystemRoot|TE?MP|TMPDIR)$/i;

export interface Request {
  name: string;
  input: unknown;
  seconds: number;
}

export type Answer = { rss: number } & ({ result: unknown } | { error: string });

/** As `threadPool`. `crashed` is the message for a task whose process dies. */
export function processPool<Tasks extends Record<keyof Tasks, Task>>(
  module: string,
): RunTask<Tasks, Limits & { crashed: string }> {
  const inTurn = fairTurns();
  const idle = new Map<ChildProcess, NodeJS.Timeout>();
  const take = (child: ChildProcess): ChildProcess => {
    clearTimeout(idle.get(child));
    idle.delete(child);
    return child;
  };
  const start = (): ChildProcess => {
    const args = [compiled(module).href, MAX_GROWTH_BYTES, process.pid].map(String);
    const child = fork(compiled("threads/child.js"), args, {
      execArgv: [`--max-old-space-size=${HEAP_MIB}`, "--max-semi-space-size=4"],
      env: Object.fromEntries(Object.entries(process.env).filter(([name]) => PASSED_ON.test(name))),
      serialization: "advanced",
      stdio: ["ignore", "ignore", "pipe", "ipc"],
    });
    // A task's own timer keeps the parent alive, and an idle child must not.
    for (const handle of [child, child.channel, child.stderr as { unref?(): void } | null]) handle?.unref?.();
    child.stderr?.resume();
    return child.on("error", () => take(child)).on("exit", () => take(child));
  };
  return (name, input, limits) =>
    inTurn(limits.tenant ?? "", async () => {
      limits.signal.throwIfAborted();
      const child = take([...idle.keys()].at(-1) ?? start());
      const answer = await ask(child, { name, input, seconds: limits.seconds }, limits).catch(
        (error: unknown) => {
          child.kill("SIGKILL");
          throw error;
        },
      );
      if (answer.rss > MAX_KEPT_BYTES) child.kill("SIGKILL");
      else idle.set(child, setTimeout(() => take(child).kill("SIGKILL"), IDLE_MS).unref());
      if ("error" in answer) throw new Error(answer.error);
      return answer.result as never;
    });
}

function ask(
  child: ChildProcess,
  request: Request,
  { signal, tooSlow, tooLarge, crashed }: Limits & { crashed: string },
): Promise<Answer> {
  let release = (): void => undefined;
  return new Promise<Answer>((resolve, reject) => {
    let isOutOfMemory = false;
    const onOutput = (chunk: Buffer): void => {
      isOutOfMemory ||= /out of memory|RSS_LIMIT/.test(String(chunk));
    };
    const onClose = (): void => reject(new Error(isOutOfMemory ? tooLarge : crashed));
    const onAbort = (): void => reject(signal.reason);
    const timer = setTimeout(() => reject(new Error(tooSlow)), request.seconds * 1000);
    release = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", onAbort);
      child.off("message", resolve).off("close", onClose).off("error", reject).stderr?.off("data", onOutput);
    };
    signal.addEventListener("abort", onAbort);
    child.on("message", resolve).on("close", onClose).on("error", reject).stderr?.on("data", onOutput);
    // A child that dies before it has the whole request is reported when it closes.
    child.send?.(request, () => undefined);
  }).finally(() => release());
}
