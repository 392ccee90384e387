// A tenant that is deleted with a turn under way and made again, over and over, while the other faults strike.
import { setTimeout as sleep } from "node:timers/promises";
import type { Seen } from "../../test/stand-ins/script.ts";
import type { Random } from "../../test/support/random.ts";
import { HOOK_SECRET, type Stage } from "../../test/support/stage.ts";
import { until } from "../../test/support/wait.ts";

export const TOKEN = "made-up-admin-token";
const NAME = "remade";
const PROMPT = "This tenant is made again and again.";

export const settingsForRemaking = (stage: Stage) => ({
  server: { admin_token: TOKEN },
  templates: {
    team: { agents: { main: stage.agent({ system_prompt: PROMPT }) }, channels: { ci: stage.webhook() } },
  },
});

export function remakingFor(gateways: string[], random: Random) {
  /** Tries until a gateway gives one of the `wanted` statuses. */
  const send = (key: string, method: string, path: string, wanted: number[], body?: object) =>
    until(async () => {
      const headers = { authorization: `Bearer ${key}`, prefer: "wait=1" };
      const init = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(20_000) };
      const answer = await fetch(random.pick(gateways) + path, init)
        .then(async (response) => ({ status: response.status, text: await response.text() }))
        .catch(() => undefined);
      return answer && wanted.includes(answer.status) ? answer : sleep(300, undefined);
    }, 120_000);
  const inherited: string[] = [];
  let lives = 0;

  return {
    /** What a tenant was seen to have of an earlier one of its name. */
    inherited,
    /** The model's answer, if the request is this tenant's. */
    move({ system, text }: Seen) {
      if (system.includes(PROMPT)) return sleep(text.includes("slow") ? 2500 : 0, "Done.");
    },
    /** Goes through at least two lives. */
    async play(goesOn: () => boolean, { note, pauseMs }: { note(fault: string): void; pauseMs: number }) {
      while (goesOn() || lives < 2) {
        const life = `life${++lives}x`;
        // 409 and 404 answer a repeat whose first response was lost.
        await send(TOKEN, "POST", "/admin/v1/tenants", [201, 409], { name: NAME, template: "team" });
        const { api_key } = JSON.parse(
          (await send(TOKEN, "POST", `/admin/v1/tenants/${NAME}/key`, [200])).text,
        );
        const say = (text: string) =>
          send(HOOK_SECRET, "POST", `/hooks/${NAME}/ci`, [200, 202], { text, user: life, session: life });
        await say("quick");
        // A life must have been charged for something, or the next one has nothing to inherit.
        await until(
          async () =>
            (await send(api_key, "GET", "/api/v1/usage?by=person", [200])).text.includes(life) ||
            say("quick").then(() => sleep(1000, false)),
          120_000,
        );
        await sleep(pauseMs);
        for (const path of ["/conversations", "/usage?by=person"]) {
          const { text } = await send(api_key, "GET", `/api/v1${path}`, [200]);
          for (const other of new Set(text.match(/life\d+x/g)))
            if (other !== life) inherited.push(`${life} has ${other} in ${path}`);
        }
        await say("slow");
        note("delete a tenant and make it again");
        await send(TOKEN, "DELETE", `/admin/v1/tenants/${NAME}`, [200, 404]);
      }
    },
  };
}
