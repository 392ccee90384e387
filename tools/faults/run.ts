import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import postgres from "postgres";
import { startClusterTools } from "../../test/stand-ins/mcp-cluster.ts";
import { type Seen, saidIn } from "../../test/stand-ins/script.ts";
import { type Random, seeded } from "../../test/support/random.ts";
import { startServices } from "../../test/support/services.ts";
import { startStage } from "../../test/support/stage.ts";
import { clusterStorage } from "../../test/support/storage.ts";
import { until } from "../../test/support/wait.ts";
import { accountsFor } from "./accounts.ts";
import { faultsOf, LEASE_SECONDS, MODEL_FAULTS, startFleet } from "./chaos.ts";
import { audienceOf, check, MARKER, type Records } from "./checker.ts";
import { documentsFor } from "./documents.ts";
import { ADMINS, incidentsFor, isNotice } from "./incidents.ts";
import { leaversFor } from "./leavers.ts";
import { LONG_TENANT, longWorkFor } from "./long-work.ts";
import { remakingFor, settingsForRemaking } from "./remaking.ts";
import { sabotage } from "./sabotage.ts";
import { secretsFor, toolsFor } from "./secrets.ts";
import { isSharingNotice, settingsForSharing, sharingFor } from "./sharing.ts";
import { deliverer, playTraffic, repliesOn, tenantsFor } from "./traffic.ts";

export interface Plan {
  seed: number;
  messages: number;
  tenants: number;
  seconds: number;
  /** How many messages a person writes at a time. */
  burst?: number;
  /** Breaks the guarantees on purpose. The checker must notice. */
  sabotage?: boolean;
  /** Leaves the processes and services alone. */
  calm?: boolean;
  /**
   * Node accepts one connection in each turn of its loop. Starved, the stand-ins fall behind the retries of calls that
   * timed out, and the model seems down for minutes.
   */
  standInsFirst?: boolean;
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

/** A turn that hangs and then ends breaks no rule of the checker's, so the longest are shown. */
async function slowestTurns(url: string) {
  const sql = postgres(url, { max: 1 });
  return sql`select c.session_key as chat, t.id as turn, t.reason, t.created_at::time(0)::text as began,
      extract(epoch from t.created_at - m.created_at)::int as queued, extract(epoch from t.ended_at - t.created_at)::int as ran,
      extract(epoch from o.at - t.ended_at)::int as sent
    from talaria.turns t join talaria.conversations c on c.id = t.conversation_id
      join talaria.messages m on m.conversation_id = c.id and m.seq = t.from_seq
      left join (select turn_id, max(due_at) as at from talaria.outbox group by 1) o on o.turn_id = t.id
    order by coalesce(o.at, t.ended_at, now()) - m.created_at desc limit 5`.finally(() => sql.end());
}

/** The seed fixes the traffic and the order of the faults. Where each one lands is up to the scheduler. */
export async function runFaults(plan: Plan) {
  const { seed, messages, tenants: count, seconds, burst = 1, calm, log } = plan;
  const [services, stage, cluster] = await Promise.all([
    startServices({ durable: true }),
    startStage(),
    startClusterTools(),
  ]);
  const storage = await clusterStorage(services.urls);
  // A longer run has more faults, not rarer ones.
  const pace = Math.min(seconds, 240);
  const tenants = tenantsFor(stage, count, ADMINS);
  const longWork = longWorkFor(stage, cluster.settings);
  const accounts = await accountsFor(stage, calm);
  const remakingSettings = settingsForRemaking(stage);
  const { shared_channels, tenants: sharers } = settingsForSharing(stage);
  const writeSettings = (ofEachAgent: object) => {
    for (const { agents } of Object.values(tenants)) Object.assign(agents.main, ofEachAgent);
    return stage.writeConfig({
      storage,
      worker: { lease_seconds: LEASE_SECONDS },
      tenants: { ...tenants, ...accounts.tenants, ...longWork.tenants, ...sharers },
      shared_channels,
      ...remakingSettings,
      server: { ...remakingSettings.server, ...accounts.server },
    });
  };
  const current = {
    mcp_servers: [cluster.settings],
    approval: { tools: ["mcp__k8s__delete_*"] },
    outage_seconds: 900,
  };
  const fleet = await startFleet(writeSettings(current), stage.dir, plan.standInsFirst);
  const gateways = fleet.gateways.map(({ process }) => process.url);
  const deliver = deliverer(gateways, seeded(seed + 3));
  const secrets = secretsFor(stage, tenants, gateways, seeded(seed + 4), calm ? 0 : 20_000);
  const incidents = incidentsFor(stage, tenants);
  const documents = documentsFor(stage, tenants, gateways);
  const leavers = leaversFor(stage, Object.entries(tenants)[0]!);
  const remaking = remakingFor(gateways, seeded(seed + 7));
  const sharing = sharingFor(stage, shared_channels, gateways, seeded(seed + 20));
  const injected: Record<string, number> = {};
  const note = (fault: string) => {
    injected[fault] = (injected[fault] ?? 0) + 1;
  };

  const requests: Records["requests"] = [];
  const remembered: string[] = [];
  let modelDownUntil = 0;
  const dice = seeded(seed + 1);
  stage.model.script = async (seen) => {
    const { raw, system, text, results } = seen;
    stage.model.requests.length = 0;
    const apart = remaking.move(seen) ?? accounts.move(seen);
    if (apart) return apart;
    sharing.see(seen);
    const markers = [...new Set(raw.match(MARKER))];
    requests.push({
      // A summary has no tenant's prompt, and only one tenant's history is ever summarised.
      tenant: /tenant:(\w+)/.exec(system)?.[1] ?? LONG_TENANT,
      audiences: [...new Set(markers.map(audienceOf))],
    });
    remembered.push(...secrets.overdue(markers));
    if (Date.now() < modelDownUntil) return { status: 503 };
    const [fault, move] = dice() < 0.06 ? dice.pick(Object.entries(MODEL_FAULTS)) : [];
    if (fault) note(fault);
    await sleep(dice() * 300);
    if (move) return move;
    const call =
      longWork.summary(seen) ??
      (await longWork.move(seen)) ??
      documents.move(seen) ??
      leavers.move(seen) ??
      (await incidents.move(seen));
    if (call) return call;
    const unknown = results.some(({ isError }) => isError) ? " outcome unknown" : "";
    return text.includes("tool") && !results.length
      ? { thinking: true, calls: toolsFor(text, dice) }
      : { thinking: true, pace: 20, text: `re ${unanswered(seen).join(" ")}${unknown}` };
  };

  const faults = (random: Random) => ({
    ...faultsOf(fleet, services, stage, random),
    "erase a person": () => secrets.eraseBystander(deliver),
    "change the settings": () => writeSettings({ system_prompt_suffix: `Edition ${random()}.` }),
    "take the model down for five seconds"() {
      modelDownUntil = Date.now() + 5000;
    },
  });
  try {
    if (plan.sabotage) await sabotage(storage.database_url);
    const bots = Object.values(tenants).map(({ channels }) => channels.chat);
    await until(() => bots.every((bot) => bot.token || stage.zulip.listening(bot)));
    let writing = true;
    const traffic = playTraffic(stage, tenants, {
      messages,
      seconds,
      burst,
      gateways,
      random: seeded(seed),
    }).finally(() => {
      writing = false;
    });
    const chaos = async () => {
      const random = seeded(seed + 2);
      while (writing && !calm) {
        for (const [fault, inject] of random.shuffle(Object.entries(faults(random)))) {
          await sleep(random() * pace * 25);
          log?.(fault);
          note(fault);
          await inject();
        }
      }
    };
    await secrets.plant();
    documents.configure();
    const relist = () => writeSettings({ system_prompt_suffix: `Listing ${Date.now()}.` });
    const players = [
      chaos(),
      incidents.play(() => writing, deliver, seconds * 50),
      documents.play(() => writing, deliver, { relist, note, pauseMs: seconds * 50 }),
      leavers.play(() => writing, deliver),
      longWork.play(() => writing, deliver),
      sharing.play(() => writing, deliver, { note, pauseMs: seconds * 20 }),
      accounts.play(() => writing, deliver, gateways, seeded(seed + 30)),
      remaking.play(() => writing, { note, pauseMs: seconds * 50 }),
      calm && secrets.eraseBystander(deliver).then((askAgain) => askAgain()),
    ];
    // One that gives up must not take the verdict and the logs of a long run with it.
    const [played, ends] = await Promise.all([traffic, Promise.allSettled(players)]);
    const stalled = ends.flatMap((end) =>
      end.status === "rejected" ? { kind: "stalled", detail: String(end.reason.stack) } : [],
    );
    const accepted = [
      ...played.accepted,
      ...incidents.accepted,
      ...secrets.asked,
      ...documents.accepted,
      ...sharing.accepted,
      ...longWork.accepted,
    ];

    const replies = repliesOn(stage);
    const verdict = () =>
      check({
        accepted,
        replies: replies
          .all()
          .filter(
            ({ place, text }) => !place.includes(accounts.app) && !isNotice(text) && !isSharingNotice(text),
          ),
        requests,
        ...longWork.found,
        remembered: [...remembered, ...longWork.found.remembered!],
        lost: documents.lost,
        accounts: accounts.records(),
        inherited: remaking.inherited,
        misrouted: sharing.misrouted,
        orders: [...incidents.orders, ...leavers.orders, ...longWork.orders],
        barred: leavers.barred,
        calls: cluster.calls.map(({ target, actor, at }) => ({ target, person: actor.person, at })),
      });
    // An answer that is still on its way shows as missing, or as a card that spins.
    await until(
      async () =>
        verdict().every(({ kind }) => kind !== "unanswered" && kind !== "stray") || sleep(500, false),
      // Sabotage leaves some unanswered for good.
      plan.sabotage ? 20_000 : 90_000,
    ).catch(() => {});
    // Long enough for any lease to run out, and so for a twin to show.
    await sleep((LEASE_SECONDS + 2) * 1000);
    const tally = {
      accepted: accepted.length,
      redelivered: played.redelivered,
      corrections: incidents.orders.filter(({ allowedAt }) => allowedAt === undefined).length,
      approvals: cluster.calls.filter(({ name }) => name === "delete_pod").length,
      ...longWork.tally,
      deactivations: leavers.orders.length,
      connections: accounts.left.length,
      replies: replies.all().length,
      requests: requests.length,
    };
    return {
      ...tally,
      injected,
      violations: [...verdict(), ...stalled],
      slowest: await slowestTurns(storage.database_url),
      refusals: stage.model.refusals,
      crashes: fleet.crashes(),
      logs: fleet.logs(),
    };
  } finally {
    await fleet.stop();
    await Promise.all([services.close(), stage.close(), cluster.close(), accounts.close()]);
    rmSync(stage.dir, { recursive: true });
  }
}
