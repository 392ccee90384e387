// Runs the built command line, as an operator would.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { scratchDir } from "./storage.ts";

export const CLI = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

/** Optimising PGlite's code would take as long as all else that a test's process does. */
export const BASELINE_WASM = ["--liftoff-only", "--no-wasm-dynamic-tiering"];
/** A process that lives for seconds gains less from the optimiser than it pays, and from a small heap nothing. */
const SHORT_LIVED = [...BASELINE_WASM, "--no-opt", "--min-semi-space-size=16"];

export interface Launch {
  cwd?: string;
  /** The whole environment, besides PATH: no real key may reach a test. */
  env?: Record<string, string>;
  input?: string;
  /** An installed copy, in place of this checkout's. */
  program?: string;
}

export function launch(args: string[], { cwd = scratchDir(), env = {}, program = CLI }: Launch = {}) {
  const flags = process.env.VITEST ? SHORT_LIVED : [];
  const child = spawn(process.execPath, [...flags, program, ...args], {
    cwd,
    env: { PATH: process.env.PATH, ...env },
  });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] = (output[name] + text).slice(-1_000_000);
    });
  }
  const exited = once(child, "close").then(([code]) => code as number | null);
  const stop = (signal: NodeJS.Signals = "SIGKILL") => {
    child.kill(signal);
    return exited;
  };
  return { child, output, exited, stop };
}

export async function runCli(args: string[], options: Launch = {}) {
  const { child, output, exited } = launch(args, options);
  child.stdin.end(options.input);
  return { code: await exited, ...output };
}

export type Served = Awaited<ReturnType<typeof serveProcess>>;

/** Starts `talaria serve` and waits until it is ready. The caller stops it. */
export async function serveProcess(args: string[], options: Launch = {}) {
  const running = launch(["serve", ...args], options);
  const url = await new Promise<string>((resolve, reject) => {
    running.child.stdout.on("data", () => {
      const found = /ready at (\S+)/.exec(running.output.stdout);
      if (found) resolve(found[1]!);
    });
    running.exited.then(() => reject(new Error(`The server ended: ${running.output.stderr}`)));
  });
  return { ...running, url };
}
