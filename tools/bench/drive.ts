import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { seeded } from "../../test/support/random.ts";

/** A conversation is replaced after this many turns, so that history is the same size in every run. */
const TURNS_PER_CHAT = 20;
const WORDS_PER_MESSAGE = 30;
const SYLLABLES = "ba ce di fo gu ha je ki lo mu na pe ri so tu va we xi yo zu".split(" ");
const COMMON = "the of to and a in is for on what we it that with this 发布 预算 评审 客户".split(" ");

/** As in real talk, a few words are common and most are rare: the chance of a word falls with its rank, of 8,000. */
export function sentence(random: () => number): string {
  const word = (rank: number) =>
    COMMON[rank] ?? [1, 20, 400].map((place) => SYLLABLES[Math.floor(rank / place) % 20]).join("");
  return `${Array.from({ length: WORDS_PER_MESSAGE }, () => word(Math.floor(8000 ** random()) - 1)).join(" ")}?`;
}

export interface Load {
  conversations: number;
  turns: number;
  /** The conversations start one after another over this time. */
  rampMs?: number;
}

export const percentile = (values: number[], share: number) =>
  values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))]!;

/** The stand-in calls a DM `p2p` if its id has an odd length, which every build of Talaria understands. */
const chatId = (...parts: unknown[]) => `oc_${parts.join("_")}`.padEnd(23, "x");

/** Keeps one message outstanding in each conversation until `turns` are answered. */
export async function drive(
  { conversations, turns, rampMs }: Load,
  exchange: (chat: string, text: string) => Promise<unknown>,
) {
  const run = randomBytes(4).toString("hex");
  const random = seeded(turns);
  const times: number[] = [];
  const began = performance.now();
  let sent = 0;
  await Promise.all(
    Array.from({ length: conversations }, async (_, lane) => {
      if (rampMs) await sleep((rampMs * lane) / conversations);
      for (let n = 0; sent++ < turns; n++) {
        const text = sentence(random);
        const start = performance.now();
        await exchange(chatId(run, lane, Math.floor(n / TURNS_PER_CHAT)), text);
        times.push(performance.now() - start);
      }
    }),
  );
  return {
    perSecond: times.length / ((performance.now() - began) / 1000),
    p50: percentile(times, 0.5),
    answered: times.length,
  };
}

/** The CPU time so far of a process and its children, or by default of all that this one has started. It needs Linux. */
export function cpuMs(pid: number | string = process.pid): number {
  try {
    const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").match(/\d+/g) ?? [];
    const ticks = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]!.split(" ");
    const counted = ticks.slice(pid === process.pid ? 13 : 11, 15).map((tick) => 10 * Number(tick));
    return [...counted, ...children.map((child) => cpuMs(child))].reduce((sum, ms) => sum + ms);
  } catch {
    // It has just ended, and now counts in its parent's time.
    return 0;
  }
}
