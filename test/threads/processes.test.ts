import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { expect, it, onTestFinished } from "vitest";
import { compiled } from "../../src/threads/pool.ts";
import { processPool } from "../../src/threads/processes.ts";

const tasks = `export const echo = (value) => value;
  export const crash = () => process.kill(process.pid, "SIGKILL");
  export const hang = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  export const names = () => Object.keys(process.env);`;
const run = processPool<any>(`data:text/javascript,${encodeURIComponent(tasks)}`);
const { signal } = new AbortController();
const limits = { signal, seconds: 60, tooSlow: "too slow", tooLarge: "too large", crashed: "crashed" };

it.each([
  ["crash", 60, "crashed"],
  ["hang", 0.3, "too slow"],
])("loses only the task that meets a %s", async (name, seconds, reason) => {
  const [bad, good] = await Promise.allSettled([
    run(name, 0, { ...limits, seconds }),
    run("echo", 1, limits),
  ]);
  expect(bad).toMatchObject({ reason: { message: reason } });
  expect(good).toMatchObject({ value: 1 });
  expect(await run("echo", 2, limits)).toBe(2);
});

it("keeps the server's environment from a parser", async () => {
  expect(process.env.VITEST).toBeDefined();
  expect(await run("names", 0, limits)).not.toContain("VITEST");
});

it("ends a process whose parent had gone before it was up", async () => {
  const [program, gone] = [fileURLToPath(compiled("threads/child.js")), String(process.ppid)];
  const child = spawn(process.execPath, [program, "data:text/javascript,", String(2 ** 31), gone]);
  onTestFinished(() => void child.kill("SIGKILL"));
  expect(await once(child, "exit")).toEqual([null, "SIGKILL"]);
});
