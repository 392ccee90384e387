// What must stay within one audience besides its messages: notes, files, a skill, a document, and a bystander's words.
import { setTimeout as sleep } from "node:timers/promises";
import type { Random } from "../support/random.ts";
import type { Stage } from "../support/stage.ts";
import { until } from "../support/wait.ts";
import { type Announce, feishuWriter } from "./traffic.ts";

/** A request that was built before an erasure may still be retried for this long. */
const GRACE_MS = 20_000;

/** Each writes the marker somewhere, and then reads all that the audience can find there. */
export const toolsFor = (marker: string, random: Random) =>
  random.pick([
    [
      { name: "write_file", input: { file_path: "notes.txt", content: marker } },
      { name: "read_file", input: { file_path: "notes.txt" } },
    ],
    [
      { name: "memory", input: { action: "add", content: `A tool was used for ${marker}` } },
      { name: "session_search", input: { query: "tool" } },
    ],
    [
      { name: "knowledge_search", input: { query: "salaries" } },
      { name: "LoadSkill", input: { skill_name: "payroll" } },
      { name: "read_history", input: { limit: 5 } },
    ],
  ]);

export function secretsFor(stage: Stage, tenants: Record<string, any>, gateways: string[], random: Random) {
  const api = (tenant: string, method: string, path: string, body?: string) =>
    until(async () => {
      const headers = { authorization: `Bearer ${tenant}-admin-key` };
      const response = await fetch(`${random.pick(gateways)}/api/v1${path}`, { method, headers, body }).catch(
        () => undefined,
      );
      if (!response || response.status >= 500) return sleep(300, false);
      // The last two answer a repeat whose first response was lost.
      if (!response.ok && ![404, 409].includes(response.status)) throw new Error(await response.text());
      return true;
    }, 120_000);
  const erasedAt = new Map<string, number>();
  let bystanders = 0;

  return {
    /** Gives each tenant's Feishu group a skill and a document of its own. */
    async plant() {
      for (const tenant of Object.keys(tenants)) {
        const [chat, marker] = [`oc_${tenant}_1`, `[${tenant}.f1.900000]`];
        const skill = {
          name: "payroll",
          description: `Runs payroll ${marker}`,
          prompt_template: `Pay ${marker}`,
        };
        await api(
          tenant,
          "POST",
          "/skills",
          JSON.stringify({ ...skill, audience: `agent:main:feishu:lark:group:${chat}` }),
        );
        await api(tenant, "PUT", `/documents/pay.md?readers=lark:${chat}`, `The salaries are ${marker}.`);
      }
    },
    /** Someone speaks in a busy group, and is erased a moment later. */
    async eraseBystander(deliver: (announce: Announce) => Promise<unknown>) {
      const tenant = random.pick(Object.keys(tenants));
      const [user, marker] = [`ou_bystander${++bystanders}`, `[${tenant}.f1.${900_000 + bystanders}]`];
      await deliver(
        feishuWriter(
          stage,
          tenant,
          tenants[tenant].channels.lark,
        )({ text: `a tool? ${marker}`, chat: `oc_${tenant}_1`, group: true, user }),
      );
      await sleep(2000);
      await api(tenant, "DELETE", `/people/lark:${user}`);
      erasedAt.set(marker, Date.now());
    },
    overdue: (markers: string[]) =>
      markers.filter((marker) => Date.now() > (erasedAt.get(marker) ?? Number.POSITIVE_INFINITY) + GRACE_MS),
  };
}
