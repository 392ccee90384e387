// One incident from alert to resolution, as the demo and the check against Alertmanager both play it.
import { type FeishuSay, seal } from "../stand-ins/feishu-events.ts";
import type { startClusterTools } from "../stand-ins/mcp-cluster.ts";
import type { Script } from "../stand-ins/script.ts";
import type { Stage } from "./stage.ts";
import { gate, until } from "./wait.ts";

export const ON_CALL = "oc_oncall";
export const APPROVAL = { tools: ["mcp__k8s__delete_*"] };

interface Scene {
  stage: Stage;
  /** Talaria's address, and its Feishu app, whose admin is Bob. */
  url: string;
  lark: any;
  cluster: Awaited<ReturnType<typeof startClusterTools>>;
  alert(status: "firing" | "resolved"): Promise<unknown>;
  show?(who: string, text: string): void;
}

/** Returns all that the bot posted. */
export async function playIncident({
  stage: { feishu, model },
  url,
  lark,
  cluster,
  alert,
  show = () => {},
}: Scene) {
  const [thinking, corrected] = [gate(), gate()];
  const call = (name: string, target: string, text?: string) => ({
    text,
    calls: [{ name: `mcp__k8s__${name}`, input: { target } }],
  });
  model.script = (async ({ said, results, raw }) => {
    const last = said.at(-1) ?? "";
    if (last.includes("RESOLVED")) return "**DiskFull** is resolved.";
    if (last.includes("FIRING"))
      return results.length
        ? `**DiskFull** is firing on db-1. ${results[0]!.text}`
        : call("get_pods", "db-1");
    if (last.includes("since when"))
      return raw.includes("log-shipper") ? "Since log-shipper began to retry, at 08:00." : "I do not know.";
    if (last.includes("staging"))
      return results.length
        ? "[Alice](mention:ou_alice), log-shipper is gone from staging."
        : call("delete_pod", "staging/log-shipper", "It is filling the disk.");
    thinking.open();
    await corrected.opened;
    return call("delete_pod", "prod/log-shipper");
  }) as Script;
  cluster.answer = (name) => (name === "get_pods" ? "The pod log-shipper has written 80 GB." : "Deleted.");

  const deliver = (init: RequestInit) => fetch(`${url}/hooks/acme/lark`, { method: "POST", ...init });
  const heard = async (words: string) => {
    const message = await until(() =>
      feishu.in(ON_CALL).find(({ text, card }) => text.includes(words) && (!card || card.replaced)),
    );
    show("Talaria", message.text.replace(/<at [^>]*ou_alice"?><\/at>/, "@Alice"));
    return message;
  };
  show("Alert", "DiskFull is firing");
  await alert("firing");
  const { id: under } = await heard("is firing");
  const say = (who: string, text: string, more: FeishuSay = {}) => {
    show(who, more.mention ? `@Talaria ${text}` : text);
    return deliver(
      feishu.event(lark, {
        chat: ON_CALL,
        group: true,
        under,
        user: `ou_${who.toLowerCase()}`,
        text,
        ...more,
      }),
    );
  };
  await say("Alice", "delete that pod", { mention: true });
  await thinking.opened;
  await say("Alice", "wait, in staging, not prod");
  corrected.open();
  const request = await heard("Approval needed");
  await say("Bob", "since when?", { mention: true });
  await heard("Since log-shipper");
  show("Bob", "(clicks Approve)");
  await deliver(seal(lark, feishu.click(lark, request, "Approve", "ou_bob")));
  await heard("is gone");
  show("Alert", "DiskFull is resolved");
  await alert("resolved");
  await heard("is resolved");
  return feishu.in(ON_CALL);
}
