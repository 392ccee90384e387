// Plays one conversation on each platform through the real server, against the stand-ins.
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { seal } from "../stand-ins/feishu-events.ts";
import { alertGroup } from "../stand-ins/samples.ts";
import { serveProcess } from "../support/processes.ts";
import { HOOK_SECRET, startStage } from "../support/stage.ts";
import { until } from "../support/wait.ts";

const stage = await startStage();
const { model, feishu, zulip } = stage;
const [lark, chat] = [feishu.app({ streaming: true, reactions: true, admins: ["ou_bob"] }), zulip.bot()];
const example = parse(
  readFileSync(new URL("../../examples/webhooks/alertmanager.yaml", import.meta.url), "utf8"),
);
const alerts = {
  ...example.tenants.acme.channels.alerts,
  ...stage.webhook(),
  deliver_to: { channel: "chat", stream: 7, topic: "alerts" },
};
const agents = { main: stage.agent({ approval: { tools: ["write_file"] } }) };
const file = stage.writeConfig({
  storage: { data_dir: join(stage.dir, "data") },
  tenants: { acme: stage.tenant("acme", { agents, channels: { lark, chat, alerts } }) },
});

model.script = ({ text, results, opening, raw }) => {
  if (text.includes("hello.txt"))
    return results.length
      ? "Written."
      : { calls: [{ name: "write_file", input: { file_path: "hello.txt", content: "Hello, Acme!" } }] };
  if (text.includes("What can you do"))
    return { text: "I answer questions, read files, set reminders and explain alerts.", pace: 350 };
  if (text.includes("FIRING"))
    return "**DiskFull** is firing: the disk is 97% full. Old logs are the usual cause.";
  if (text.includes("which host")) return raw.includes("db-1") ? "It is db-1." : "I do not know.";
  return opening.includes("Friday") ? "The release is on **Friday**." : "Build 42 failed in the lint step.";
};

console.log("The server is real. Feishu and Zulip are stand-ins, and the model is scripted.\n");
const server = await serveProcess(["-c", file], { cwd: stage.dir });
const show = (who: string, text: string) =>
  console.log(`  ${who.padEnd(8)}${text.replace(/\n+/g, `\n${" ".repeat(10)}`)}`);
try {
  const toFeishu = (init: RequestInit) => fetch(`${server.url}/hooks/acme/lark`, { method: "POST", ...init });
  console.log("Feishu: one live card, as it changes");
  show("Alice", "What can you do?");
  await toFeishu(feishu.event(lark, { text: "What can you do?" }));
  const live = await until(() => feishu.sent[0]);
  let seen = "…";
  await until(() => {
    if (live.text !== seen) show("Talaria", live.text);
    seen = live.text;
    return !live.card!.streaming && seen.endsWith("alerts.");
  });

  console.log("\nFeishu: an approval in a group, where Bob is the admin");
  show("Alice", "@Talaria write hello.txt");
  await toFeishu(
    feishu.event(lark, { chat: "oc_team", group: true, mention: true, text: "write hello.txt" }),
  );
  const request = await until(() => feishu.in("oc_team").find(({ text }) => text.includes("/approve")));
  show("Talaria", request.text);
  for (const name of ["Alice", "Bob"]) {
    show(name, "(clicks Approve)");
    const answer = await toFeishu(
      seal(lark, feishu.click(lark, request, "Approve", `ou_${name.toLowerCase()}`)),
    );
    show("Talaria", ((await answer.json()) as any).toast.content);
  }
  show(
    "Talaria",
    (
      await until(() =>
        feishu.in("oc_team").find(({ text, card }) => text === "Written." && !card?.streaming),
      )
    ).text,
  );

  console.log("\nZulip, in a topic");
  await until(() => zulip.listening(chat));
  show("Bob", zulip.say(chat, { stream: 7, user: 2, text: "We release on Friday." }).content);
  show("Alice", zulip.say(chat, { stream: 7, mention: true, text: "when is the release?" }).content);
  show("Talaria", (await until(() => zulip.sentBy(chat)[0])).content);

  console.log("\nAlertmanager, routed into a Zulip topic");
  show("Alert", "DiskFull on db-1");
  const headers = { authorization: `Bearer ${HOOK_SECRET}`, prefer: "wait=30" };
  await fetch(`${server.url}/hooks/acme/alerts`, {
    method: "POST",
    headers,
    body: JSON.stringify(alertGroup("DiskFull")),
  });
  show("Talaria", (await until(() => zulip.sentBy(chat)[1])).content);
  show("Alice", zulip.say(chat, { stream: 7, topic: "alerts", mention: true, text: "which host?" }).content);
  show("Talaria", (await until(() => zulip.sentBy(chat)[2])).content);

  console.log("\nA webhook");
  show("CI", "Summarise build 42.");
  const response = await fetch(`${server.url}/hooks/acme/ci`, {
    method: "POST",
    headers,
    body: JSON.stringify({ text: "Summarise build 42." }),
  });
  show("Talaria", ((await response.json()) as any).reply);
} finally {
  await server.stop("SIGTERM");
  await stage.close();
  rmSync(stage.dir, { recursive: true });
}
