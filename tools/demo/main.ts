// Plays one conversation on each platform through the real server, against the stand-ins.
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { startClusterTools } from "../../test/stand-ins/mcp-cluster.ts";
import { alertGroup } from "../../test/stand-ins/samples.ts";
import { APPROVAL, ON_CALL, playIncident } from "../../test/support/incident.ts";
import { serveProcess } from "../../test/support/processes.ts";
import { HOOK_SECRET, startStage } from "../../test/support/stage.ts";
import { until } from "../../test/support/wait.ts";
import { playMeeting } from "./meeting.ts";

const [stage, cluster] = await Promise.all([startStage(), startClusterTools()]);
const { model, feishu, zulip } = stage;
const [lark, chat] = [feishu.app({ streaming: true, reactions: true, admins: ["ou_bob"] }), zulip.bot()];
for (const name of ["Alice", "Bob"]) feishu.profiles.set(`ou_${name.toLowerCase()}`, name);
const example = parse(
  readFileSync(new URL("../../examples/webhooks/alertmanager.yaml", import.meta.url), "utf8"),
);
const alerts = { ...example.tenants.acme.channels.alerts, ...stage.webhook() };
alerts.deliver_to.chat = ON_CALL;
const agents = {
  main: stage.agent({ approval: APPROVAL, mcp_servers: [cluster.settings], office: { channel: "lark" } }),
};
const file = stage.writeConfig({
  server: { secret_key: "made-up-secret-key-of-32-characters-or-more" },
  storage: { data_dir: join(stage.dir, "data") },
  tenants: { acme: stage.tenant("acme", { agents, channels: { lark, chat, alerts } }) },
});

console.log("The server is real. Feishu and Zulip are stand-ins, and the model is scripted.\n");
const server = await serveProcess(["-c", file], { cwd: stage.dir });
const show = (who: string, text: string) =>
  console.log(`  ${who.padEnd(8)}${text.replace(/\n+/g, `\n${" ".repeat(10)}`)}`);
try {
  console.log("A meeting, booked with Alice's own Feishu account");
  await playMeeting(stage, server.url, lark, show);

  model.script = ({ text, opening }) => {
    if (text.includes("What can you do"))
      return { text: "I answer questions, read files, set reminders and explain alerts.", pace: 350 };
    return opening.includes("Friday") ? "The release is on **Friday**." : "Build 42 failed in the lint step.";
  };

  const toFeishu = (init: RequestInit) => fetch(`${server.url}/hooks/acme/lark`, { method: "POST", ...init });
  console.log("\nFeishu: one live card, as it changes");
  const earlier = feishu.sent.length;
  show("Alice", "What can you do?");
  await toFeishu(feishu.event(lark, { text: "What can you do?" }));
  const live = await until(() => feishu.sent[earlier]);
  let seen = "…";
  await until(() => {
    if (live.text !== seen) show("Talaria", live.text);
    seen = live.text;
    return !live.card!.streaming && seen.endsWith("alerts.");
  });

  console.log("\nZulip, in a topic");
  await until(() => zulip.listening(chat));
  show("Bob", zulip.say(chat, { stream: 7, user: 2, text: "We release on Friday." }).content);
  show("Alice", zulip.say(chat, { stream: 7, mention: true, text: "when is the release?" }).content);
  show("Talaria", (await until(() => zulip.sentBy(chat)[0])).content);

  const headers = { authorization: `Bearer ${HOOK_SECRET}`, prefer: "wait=30" };
  console.log("\nA webhook");
  show("CI", "Summarise build 42.");
  const response = await fetch(`${server.url}/hooks/acme/ci`, {
    method: "POST",
    headers,
    body: JSON.stringify({ text: "Summarise build 42." }),
  });
  show("Talaria", ((await response.json()) as any).reply);

  console.log("\nAn incident in a Feishu thread of its own, where Bob is the admin");
  const alert = (status: string) =>
    fetch(`${server.url}/hooks/acme/alerts`, {
      method: "POST",
      headers,
      body: JSON.stringify(alertGroup("DiskFull", status)),
    });
  await playIncident({ stage, url: server.url, lark, cluster, alert, show });
  console.log(
    `\nThe tool server got: ${cluster.calls.map(({ name, target, actor }) => `${name} ${target} (for ${actor.name})`).join(", ")}`,
  );
} finally {
  await server.stop("SIGTERM");
  await Promise.all([stage.close(), cluster.close()]);
  rmSync(stage.dir, { recursive: true });
}
