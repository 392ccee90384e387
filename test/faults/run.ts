import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import postgres from "postgres";
import { seeded } from "../support/random.ts";
import { startServices } from "../support/services.ts";
import { startStage } from "../support/stage.ts";
import { clusterStorage } from "../support/storage.ts";
import { until } from "../support/wait.ts";
import { faultsOf, LEASE_SECONDS, MODEL_FAULTS, startFleet } from "./chaos.ts";
import { check, MARKER, type Records } from "./checker.ts";
import { playTraffic, standingReplies, tenantsFor } from "./traffic.ts";

export interface Plan {
  seed: number;
  messages: number;
  tenants: number;
  seconds: number;
  /** Keeps wiping the stored source ids, which breaks deduplication. The checker must notice. */
  sabotage?: boolean;
  /** Leaves the processes and services alone. */
  calm?: boolean;
  log?(line: string): void;
}

/** The seed fixes the traffic and the order of the faults. Where each one lands is up to the scheduler. */
export async function runFaults({ seed, messages, tenants: count, seconds, sabotage, calm, log }: Plan) {
  const [services, stage] = await Promise.all([startServices({ durable: true }), startStage()]);
  const storage = await clusterStorage(services.urls);
  const tenants = tenantsFor(stage, count);
  const injected: Record<string, number> = {};
  const note = (fault: string) => {
    injected[fault] = (injected[fault] ?? 0) + 1;
  };

  const requests: Records["requests"] = [];
  const dice = seeded(seed + 1);
  stage.model.script = async ({ raw, system, text, results }) => {
    stage.model.requests.length = 0;
    const markedFor = [...new Set([...raw.matchAll(MARKER)].map(([, tenant]) => tenant!))];
    requests.push({ tenant: /tenant:(\w+)/.exec(system)![1]!, markedFor });
    const [fault, move] = dice() < 0.06 ? dice.pick(Object.entries(MODEL_FAULTS)) : [];
    if (fault) note(fault);
    await sleep(dice() * 300);
    if (move) return move;
    const tools = [
      { name: "write_file", input: { file_path: "notes.txt", content: text } },
      { name: "read_file", input: { file_path: "notes.txt" } },
    ];
    return text.includes("tool") && !results.length
      ? { thinking: true, calls: tools }
      : { thinking: true, pace: 20, text: `re ${text.match(MARKER)!.join(" ")}` };
  };

  const fleet = await startFleet(
    stage.writeConfig({ storage, worker: { lease_seconds: LEASE_SECONDS }, tenants }),
    stage.dir,
  );
  try {
    const bots = Object.values(tenants).map(({ channels }) => channels.chat);
    await until(() => bots.every((bot) => bot.token || stage.zulip.listening(bot)));
    let writing = true;
    const gateways = fleet.gateways.map(({ process }) => process.url);
    const traffic = playTraffic(stage, tenants, {
      messages,
      seconds,
      gateways,
      random: seeded(seed),
    }).finally(() => {
      writing = false;
    });
    const chaos = async () => {
      const random = seeded(seed + 2);
      while (writing && !calm) {
        for (const [fault, inject] of random.shuffle(
          Object.entries(faultsOf(fleet, services, stage, random)),
        )) {
          await sleep(random() * seconds * 25);
          log?.(fault);
          note(fault);
          await inject();
        }
      }
    };
    const wipeKeys = async () => {
      const sql = postgres(storage.database_url, { max: 1, onnotice() {} });
      while (writing)
        await Promise.all([
          sql`update talaria.messages set source_id = null where source_id is not null`.catch(() => {}),
          sleep(100),
        ]);
      await sql.end();
    };
    const [{ accepted, redelivered }] = await Promise.all([traffic, chaos(), sabotage && wipeKeys()]);

    const verdict = () => check({ accepted, replies: standingReplies(stage), requests });
    // An answer that is still on its way shows as missing, or as a card that spins.
    await until(
      async () =>
        verdict().every(({ kind }) => kind !== "unanswered" && kind !== "stray") || sleep(500, false),
      90_000,
    ).catch(() => {});
    // Long enough for any lease to run out, and so for a twin to show.
    await sleep((LEASE_SECONDS + 2) * 1000);
    const tally = {
      accepted: accepted.length,
      redelivered,
      replies: standingReplies(stage).length,
      requests: requests.length,
    };
    return {
      ...tally,
      injected,
      violations: verdict(),
      refusals: stage.model.refusals,
      crashes: fleet.crashes(),
      logs: fleet.logs(),
    };
  } finally {
    await fleet.stop();
    await Promise.all([services.close(), stage.close()]);
    rmSync(stage.dir, { recursive: true });
  }
}
