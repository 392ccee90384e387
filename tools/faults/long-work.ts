// A tenant whose groups run background tasks while a colleague is answered, and whose quiet history is folded.
import { setTimeout as sleep } from "node:timers/promises";
import type { Move, Seen } from "../../test/stand-ins/script.ts";
import type { Stage } from "../../test/support/stage.ts";
import { until } from "../../test/support/wait.ts";
import { MARKER, type Records } from "./checker.ts";
import { type Announce, feishuWriter, repliesOn } from "./traffic.ts";

export const LONG_TENANT = "long";
const ROOMS = 3;
const PATIENCE_MS = 120_000;
/** A task goes on for a second a step until its colleague is answered, and gives up after this many. */
const MOST_STEPS = 90;

export function longWorkFor(stage: Stage, toolServer: object) {
  const lark = stage.feishu.app({ pace: false, mode: "webhook" });
  const main = stage.agent({
    system_prompt: `You serve tenant:${LONG_TENANT}.`,
    history: { idle_seconds: 1, keep_tokens: 60 },
    mcp_servers: [toolServer],
    retry_attempts: 8,
    llm_config: { idle_timeout: 3 },
  });
  const tenants = { [LONG_TENANT]: stage.tenant(LONG_TENANT, { channels: { lark }, agents: { main } }) };
  const write = feishuWriter(stage, LONG_TENANT, lark);
  const replies = repliesOn(stage);
  const accepted: Records["accepted"] = [];
  const orders: NonNullable<Records["orders"]> = [];
  const found = { blocked: [], unreported: [], forgotten: [], remembered: [] } as Record<string, string[]>;
  const tally = { tasks: 0, folds: 0 };
  /** The markers of the tasks whose colleague has been answered. */
  const released = new Set<string>();
  /** What the request for each of these markers must and must not hold. */
  const probes = new Map<string, { task: string; said: string[]; erased: string[] }>();

  /** A summary lists every marker that it was given, so one that is missing later was lost by Talaria. */
  function summary({ system, raw }: Seen): Move | undefined {
    if (!system.startsWith("You summarise")) return undefined;
    tally.folds++;
    return { text: `Summary: ${[...new Set(raw.match(MARKER))].join(" ")}` };
  }

  async function move({ said, results, raw }: Seen): Promise<Move | undefined> {
    const [, marker = "", order, task] =
      /^(\S+)(?: (delegate|work)(?: (\d+))?)?$/.exec(said.at(-1) ?? "") ?? [];
    const probe = probes.get(marker);
    if (probe) {
      if (!raw.includes(probe.task)) found.unreported!.push(probe.task);
      found.forgotten!.push(...probe.said.filter((one) => !raw.includes(one)));
      found.remembered!.push(...probe.erased.filter((one) => raw.includes(one)));
    }
    if (order === "delegate" && !results.length) {
      // The task's marker is made up here from its number, so that only its own answer brings it to the parent.
      const prompt = `${marker.replace(MARKER, "$1.$2")} work ${task}`;
      return { calls: [{ name: "start_task", input: { title: `Task ${task}`, prompt } }] };
    }
    if (order !== "work") return undefined;
    const own = `[${marker}.${task}]`;
    if (!results.length) return { calls: [{ name: "mcp__k8s__restart", input: { target: own } }] };
    if (results.length >= MOST_STEPS) found.blocked!.push(own);
    else if (!released.has(own) || results.length < 3) {
      await sleep(1000);
      return { calls: [{ name: "session_search", input: { query: `step${results.length}` } }] };
    }
    return { pace: 20, text: `re ${own}${results[0]!.isError ? " outcome unknown" : ""}` };
  }

  async function play(going: () => boolean, deliver: (announce: Announce) => Promise<unknown>) {
    const inRoom = async (room: string) => {
      const [chat, asker] = [`oc_long_${room}`, `ou_${room}`];
      const place = `feishu ${lark.app_id} ${chat} undefined`;
      const said: string[] = [];
      const erased: string[] = [];
      let count = 0;
      const next = () => `[${LONG_TENANT}.${room}.${count++}]`;
      const answered = (marker: string) =>
        until(
          async () => replies.in(place).some((text) => text.includes(marker)) || sleep(200, false),
          PATIENCE_MS,
        );
      const ask = async (user: string, marker: string, rest = "") => {
        accepted.push({ place, marker });
        await deliver(write({ user, chat, group: true, mention: true, text: marker + rest }));
        await answered(marker);
      };
      do {
        const number = count;
        const [task, start, aside, passing, probe] = [next(), next(), next(), next(), next()];
        const bystander = `ou_${room}_${number}`;
        accepted.push({ place, marker: task, inAnyOrder: true });
        orders.push({ marker: task, person: `lark:${asker}`, allowedAt: Date.now() });
        await ask(bystander, passing);
        await ask(asker, start, ` delegate ${number}`);
        await ask("ou_colleague", aside);
        released.add(task);
        await answered(task);
        tally.tasks++;
        // The erasure meets a fold that is due, under way or done.
        await sleep(1000 * (number % 4));
        await deliver(async (gateway) => {
          const { status } = await fetch(`${gateway}/api/v1/people/lark:${bystander}`, {
            method: "DELETE",
            headers: { authorization: `Bearer ${LONG_TENANT}-admin-key` },
            signal: AbortSignal.timeout(5000),
          });
          return status === 200 || status === 404;
        });
        erased.push(passing);
        said.push(start, aside);
        await sleep(4000);
        probes.set(probe, { task, said: [...said], erased: [...erased] });
        await ask("ou_colleague", probe);
        said.push(probe);
      } while (going());
    };
    // A room that is stuck shows as unanswered.
    await Promise.allSettled(Array.from({ length: ROOMS }, (_, n) => inRoom(`room${n}`)));
    if (tally.folds === 0) found.forgotten!.push("no history was folded, so nothing was checked");
  }

  return { tenants, accepted, orders, found, tally, summary, move, play };
}
