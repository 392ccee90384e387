import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import postgres from "postgres";
import { startClusterTools } from "../stand-ins/mcp-cluster.ts";
import { type Seen, saidIn } from "../stand-ins/script.ts";
import { seeded } from "../support/random.ts";
import { startServices } from "../support/services.ts";
import { startStage } from "../support/stage.ts";
import { clusterStorage } from "../support/storage.ts";
import { until } from "../support/wait.ts";
import { faultsOf, LEASE_SECONDS, MODEL_FAULTS, startFleet } from "./chaos.ts";
import { check, MARKER, type Records } from "./checker.ts";
import { ADMINS, incidentsFor, isNotice } from "./incidents.ts";
import { deliverer, playTraffic, standingReplies, tenantsFor } from "./traffic.ts";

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

/** The markers of all that the turn answers: its opening, and what has joined it since. */
function unanswered({ body: { messages } }: Seen): string[] {
  const blocks = ({ content }) => (typeof content === "string" ? [{ type: "text", text: content }] : content);
  const answered = messages.findLastIndex(
    (message) => message.role === "assistant" && !blocks(message).some(({ type }) => type === "tool_use"),
  );
  const texts = messages
    .slice(answered + 1)
    .flatMap((message) => (message.role === "user" ? blocks(message) : []));
  return (
    texts
      .flatMap(({ text = "" }) => saidIn(text))
      .join()
      .match(MARKER) ?? []
  );
}

/** The seed fixes the traffic and the order of the faults. Where each one lands is up to the scheduler. */
export async function runFaults({ seed, messages, tenants: count, seconds, sabotage, calm, log }: Plan) {
  const [services, stage, cluster] = await Promise.all([
    startServices({ durable: true }),
    startStage(),
    startClusterTools(),
  ]);
  const storage = await clusterStorage(services.urls);
  const tenants = tenantsFor(stage, count, ADMINS, {
    mcp_servers: [cluster.settings],
    approval: { tools: ["mcp__k8s__delete_*"] },
  });
  const incidents = incidentsFor(stage, tenants);
  const injected: Record<string, number> = {};
  const note = (fault: string) => {
    injected[fault] = (injected[fault] ?? 0) + 1;
  };

  const requests: Records["requests"] = [];
  const dice = seeded(seed + 1);
  stage.model.script = async (seen) => {
    const { raw, system, text, results } = seen;
    stage.model.requests.length = 0;
    const markedFor = [...new Set([...raw.matchAll(MARKER)].map(([, tenant]) => tenant!))];
    requests.push({ tenant: /tenant:(\w+)/.exec(system)![1]!, markedFor });
    const [fault, move] = dice() < 0.06 ? dice.pick(Object.entries(MODEL_FAULTS)) : [];
    if (fault) note(fault);
    await sleep(dice() * 300);
    if (move) return move;
    const call = await incidents.move(seen);
    if (call) return call;
    const unknown = results.some(({ isError }) => isError) ? " outcome unknown" : "";
    const tools = [
      { name: "write_file", input: { file_path: "notes.txt", content: text } },
      { name: "read_file", input: { file_path: "notes.txt" } },
    ];
    return text.includes("tool") && !results.length
      ? { thinking: true, calls: tools }
      : { thinking: true, pace: 20, text: `re ${unanswered(seen).join(" ")}${unknown}` };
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
    const onCall = incidents.play(() => writing, deliverer(gateways, seeded(seed + 3)), seconds * 50);
    const [played] = await Promise.all([traffic, chaos(), sabotage && wipeKeys(), onCall]);
    const accepted = [...played.accepted, ...incidents.accepted];

    const verdict = () =>
      check({
        accepted,
        replies: standingReplies(stage).filter(({ text }) => !isNotice(text)),
        requests,
        orders: incidents.orders,
        calls: cluster.calls.map(({ target, actor, at }) => ({ target, person: actor.person, at })),
      });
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
      redelivered: played.redelivered,
      corrections: incidents.orders.filter(({ allowedAt }) => allowedAt === undefined).length,
      approvals: cluster.calls.filter(({ name }) => name === "delete_pod").length,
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
    await Promise.all([services.close(), stage.close(), cluster.close()]);
    rmSync(stage.dir, { recursive: true });
  }
}
