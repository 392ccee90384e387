// Plays one conversation on each platform through the real server, against the stand-ins.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { serveProcess } from "../support/processes.ts";
import { HOOK_SECRET, startStage } from "../support/stage.ts";
import { until } from "../support/wait.ts";

const stage = await startStage();
const { model, feishu, zulip } = stage;
const [lark, chat] = [feishu.app(), zulip.bot()];
const file = stage.writeConfig({
  storage: { data_dir: join(stage.dir, "data") },
  tenants: { acme: stage.tenant("acme", { channels: { lark, chat } }) },
});

model.script = ({ text, results, opening }) => {
  if (text.includes("hello.txt") && !results.length) {
    const name = text.startsWith("Write") ? "write_file" : "read_file";
    return { calls: [{ name, input: { file_path: "hello.txt", content: "Hello, Acme!" } }] };
  }
  if (results.length) return text.startsWith("Write") ? "Written." : `It says: ${results[0]!.text}`;
  return opening.includes("Friday") ? "The release is on **Friday**." : "Build 42 failed in the lint step.";
};

console.log("The server is real. Feishu and Zulip are stand-ins, and the model is scripted.\n");
const server = await serveProcess(["-c", file], { cwd: stage.dir });
const show = (who: string, text: string) => console.log(`  ${who.padEnd(8)}${text}`);
try {
  console.log("Feishu, in a DM");
  for (const text of ["Write hello.txt", "What does hello.txt say?"]) {
    show("Alice", text);
    const event = feishu.event(lark, { text });
    await fetch(`${server.url}/hooks/acme/lark`, event);
    show("Talaria", (await until(() => feishu.sent.find(({ replyTo }) => replyTo === event.id))).text);
  }

  console.log("\nZulip, in a topic");
  await until(() => zulip.listening(chat));
  show("Bob", zulip.say(chat, { stream: 7, user: 2, text: "We release on Friday." }).content);
  show("Alice", zulip.say(chat, { stream: 7, mention: true, text: "when is the release?" }).content);
  show("Talaria", (await until(() => zulip.sentBy(chat)[0])).content);

  console.log("\nA webhook");
  show("CI", "Summarise build 42.");
  const response = await fetch(`${server.url}/hooks/acme/ci`, {
    method: "POST",
    headers: { authorization: `Bearer ${HOOK_SECRET}`, prefer: "wait=30" },
    body: JSON.stringify({ text: "Summarise build 42." }),
  });
  show("Talaria", ((await response.json()) as any).reply);
} finally {
  await server.stop("SIGTERM");
  await stage.close();
  rmSync(stage.dir, { recursive: true });
}
