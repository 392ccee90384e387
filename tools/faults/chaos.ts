// Two gateways and three workers, and everything that is done to them.
import { getPriority, setPriority } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import type { Move } from "../../test/stand-ins/script.ts";
import { type Served, serveProcess } from "../../test/support/processes.ts";
import { type Random, seeded } from "../../test/support/random.ts";
import { freePort, type startServices } from "../../test/support/services.ts";
import type { Stage } from "../../test/support/stage.ts";

export const LEASE_SECONDS = 3;

export const MODEL_FAULTS: Record<string, Move> = {
  "model answers 429": { status: 429, error: { headers: { "retry-after-ms": "200" } } },
  "model answers 529": { status: 529 },
  "model sends half a stream": { text: "half a stream", breaks: "close" },
  "model goes silent": { text: "then silence", breaks: "silence" },
};

/** A server error, a rate limit and an outright refusal. */
const CARD_FAULTS = [500, 99991400, 200220];

export async function startFleet(file: string, cwd: string, yields = false) {
  const retired = new Set<Served>();
  const everStarted: Served[] = [];
  const member = async (role: string) => {
    const args = ["-c", file, "--role", role, "--port", String(await freePort())];
    const start = async () => {
      const started = await serveProcess(args, { cwd, env: { LOG_LEVEL: "warn" } });
      if (yields) setPriority(started.child.pid!, Math.min(19, getPriority() + 4));
      everStarted.push(started);
      return started;
    };
    const slot = {
      process: await start(),
      async killAndReplace(signal: NodeJS.Signals = "SIGKILL") {
        retired.add(slot.process);
        await slot.process.stop(signal);
        slot.process = await start();
      },
    };
    return slot;
  };
  const members = await Promise.all(["gateway", "gateway", "worker", "worker", "worker"].map(member));
  return {
    gateways: members.slice(0, 2),
    workers: members.slice(2),
    /** The logs of processes that ended without being told to. */
    crashes: () =>
      everStarted
        .filter((started) => started.child.exitCode !== null && !retired.has(started))
        .map(({ output }) => output.stderr.slice(-2000)),
    logs: () => everStarted.map(({ output }) => output.stderr).join(""),
    stop: () => Promise.all(everStarted.map((process) => process.stop())),
  };
}

export function faultsOf(
  { gateways, workers }: Awaited<ReturnType<typeof startFleet>>,
  services: Awaited<ReturnType<typeof startServices>>,
  { feishu, zulip, callback }: Stage,
  random: Random,
): Record<string, () => unknown> {
  const restart = async (service: typeof services.redis, signal: NodeJS.Signals) => {
    await service.stop(signal);
    await sleep(1000);
    await service.start();
  };
  return {
    "kill a worker": () => random.pick(workers).killAndReplace(),
    "kill a gateway": () => random.pick(gateways).killAndReplace(),
    async "pause a worker past its lease"() {
      const { child } = random.pick(workers).process;
      child.kill("SIGSTOP");
      await sleep((LEASE_SECONDS + 2) * 1000);
      child.kill("SIGCONT");
    },
    async "flush Redis"() {
      const redis = new Redis(services.urls.redis);
      await redis.flushall();
      redis.disconnect();
    },
    "restart Redis": () => restart(services.redis, "SIGKILL"),
    // SIGQUIT skips the shutdown checkpoint, so PostgreSQL recovers as after a crash.
    "restart PostgreSQL": () => restart(services.postgres, "SIGQUIT"),
    "expire Zulip's queues": () => zulip.expireQueues(),
    "drop responses to accepted sends"() {
      for (const platform of [feishu, zulip, callback])
        platform.faults.push("lose", "error", "lose", "rate_limit", "lose");
    },
    "fail and delay card updates"() {
      // It lasts through the next faults. Its own dice keep their order fixed by the seed.
      const [dice, ends] = [seeded(random() * 2 ** 31), performance.now() + 4000];
      feishu.intercept = async (route) => {
        if (!route.includes("/cardkit/") || performance.now() > ends) return undefined;
        return dice() < 0.2 ? sleep(dice() * 2000, undefined) : dice.pick([undefined, ...CARD_FAULTS]);
      };
    },
  };
}
