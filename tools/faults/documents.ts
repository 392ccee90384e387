// One tenant's folders, of which the restricted one is renamed and the open one goes out of reach.

import { mkdirSync, renameSync, rmdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Move, Seen } from "../../test/stand-ins/script.ts";
import { writeFiles } from "../../test/support/knowledge.ts";
import type { Stage } from "../../test/support/stage.ts";
import { until } from "../../test/support/wait.ts";
import { MARKER, type Records } from "./checker.ts";
import { type Announce, feishuWriter } from "./traffic.ts";

const TENANT = "t0";
const PATIENCE_MS = 120_000;
export const HANDBOOK = "The handbook says to water the ferns.";

export function documentsFor(stage: Stage, tenants: Record<string, any>, gateways: string[]) {
  const at = (path: string) => join(stage.dir, path);
  const app = tenants[TENANT].channels.lark;
  const write = feishuWriter(stage, TENANT, app);
  // The marker is the group's, so the checker sees a leak in any other chat's request that holds it.
  writeFiles(stage.dir, {
    "hr/handbook.md": HANDBOOK,
    "hr/pay/bonus.md": `The bonuses are [${TENANT}.f1.900900].`,
  });
  const accepted: Records["accepted"] = [];
  const lost: string[] = [];
  /** The chats in which a search has returned the handbook. */
  const readers = new Set<string>();

  /** The model's next call, if this is a question about the documents. */
  function move({ said, results, body }: Seen): Move | undefined {
    const last = said.at(-1) ?? "";
    const [marker, , chat] = new RegExp(MARKER.source).exec(last) ?? [];
    if (!chat?.startsWith("fdocs")) return undefined;
    if (JSON.stringify(body.messages).includes(HANDBOOK)) readers.add(chat);
    else if (readers.has(chat) && last.endsWith("again"))
      lost.push(`the handbook, in the request for ${marker}`);
    const query = /find (\w+)$/.exec(last)?.[1];
    return query && !results.length ? { calls: [{ name: "knowledge_search", input: { query } }] } : undefined;
  }

  /** Waits until the server's list of documents passes `test`. `relist` spares the wait for the next poll. */
  async function listed(relist: () => unknown, test: (names: string, problems: string) => boolean) {
    relist();
    const headers = { authorization: `Bearer ${TENANT}-admin-key` };
    let attempt = 0;
    await until(async () => {
      const { items, sources }: any = await fetch(
        `${gateways[attempt++ % gateways.length]}/api/v1/documents?status=indexed`,
        { headers },
      )
        .then((response) => response.json())
        .catch(() => ({}));
      const passes =
        items && test(items.map(({ name }) => name).join(), sources.map(({ problem }) => problem).join());
      return passes || sleep(300, false);
    }, PATIENCE_MS);
  }

  async function play(
    going: () => boolean,
    deliver: (announce: Announce) => Promise<unknown>,
    { relist, note, pauseMs }: { relist(): unknown; note(fault: string): void; pauseMs: number },
  ) {
    let round = 0;
    do {
      const [name, chat] = [`fdocs${round}`, `oc_${TENANT}_docs${round++}`];
      const ask = async (text: string) => {
        const marker = `[${TENANT}.${name}.${accepted.length}]`;
        await deliver(write({ chat, user: `ou_${name}`, text: `${marker} ${text}` }));
        accepted.push({ place: `feishu ${app.app_id} ${chat} undefined`, marker });
        const isAnswered = () => stage.feishu.in(chat).some((reply) => reply.text.includes(marker));
        // If no answer ever comes, the checker says so.
        await until(() => isAnswered() || sleep(200, false), PATIENCE_MS).catch(() => {});
      };
      await listed(
        relist,
        (names, problems) => /handbook/.test(names) && /pay\/bonus/.test(names) && !/\w/.test(problems),
      );
      for (let tries = 0; tries < 5 && !readers.has(name); tries++) await ask("find handbook");
      if (!readers.has(name)) lost.push(`the handbook, which ${chat} could not find`);

      note("rename a restricted folder");
      renameSync(at("hr/pay"), at("hr/wages"));
      await listed(relist, (names, problems) => /wages/.test(names) || /withheld/.test(problems));
      await ask("find bonuses");
      renameSync(at("hr/wages"), at("hr/pay"));

      // A share that is not mounted looks like an empty folder.
      note("take a source out of reach");
      renameSync(at("hr"), at("unmounted"));
      mkdirSync(at("hr"));
      await listed(relist, (names) => !/handbook/.test(names));
      // This turn hides the handbook in the history, and the next must show it again.
      await ask("meanwhile");
      rmdirSync(at("hr"));
      renameSync(at("unmounted"), at("hr"));
      await listed(relist, (names) => /handbook/.test(names));
      await ask("again");
      await sleep(pauseMs);
    } while (going());
  }

  const knowledge = [at("hr"), { path: at("hr/pay"), readers: [`lark:oc_${TENANT}_1`] }];
  return {
    accepted,
    lost,
    move,
    play,
    configure: () => Object.assign(tenants[TENANT].agents.main, { knowledge }),
  };
}
