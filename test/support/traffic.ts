// Fills a tenant with made-up traffic, so that every page of the console has something to show.
import type { Stage } from "./stage.ts";
import { until } from "./wait.ts";
import type { World } from "./world.ts";

const REPORT = `The checklist for **Friday**, from the [runbook][1]:

- [x] Freeze the branch
- [ ] Run the migration

| Service | Environment | Owner | Version | Status |
| --- | --- | --- | --- | --- |
| checkout-gateway | production | Payments team | 2026.12.4 | deployed |

[1]: https://wiki.example/runbook`;

export const busyTenant = ({ tenant, agent, feishu, zulip }: Stage) =>
  tenant("acme", {
    self_service: true,
    timezone: "Asia/Shanghai",
    agents: { main: agent({ approval: { tools: ["list_directory"] } }), helper: agent() },
    channels: { lark: feishu.app({ allow: ["ou_alice"], admins: ["ou_bob"] }), chat: zulip.bot() },
  });

export async function playTraffic(world: World) {
  const { model, feishu, zulip } = world;
  const bot = world.settings.tenants.acme.channels.chat;
  const calling =
    (name: string, input: object) =>
    ({ results }) =>
      results.length ? "Done." : { calls: [{ name, input }] };
  const turn = async (script, say: () => unknown) => {
    const asked = model.requests.length;
    model.script = script;
    await say();
    await until(() => model.requests.length > asked);
    await world.idle();
  };
  const dm = (text: string) => () => world.feishuSay({ text });
  feishu.profiles.set("ou_alice", "Alice Zhang");
  zulip.streamNames.set(7, "platform");
  await until(() => zulip.listening(bot));

  const prompt =
    "Post the list of open incidents, with the owner and the age of each, and remind whoever is on call to hand over. ".repeat(
      2,
    );
  await turn(
    calling("schedule", { action: "create", cron: "0 9 * * 1", prompt }),
    dm("Remind us every Monday"),
  );
  await turn(
    calling("memory", {
      action: "add",
      target: "user",
      content: "Prefers short answers. 周会在三楼会议室。",
    }),
    dm("Keep it short"),
  );
  await turn(
    calling("list_directory", { dir_path: "releases/2026-12/checkout-gateway/production" }),
    dm("What is in the release folder?"),
  );
  await world.feishuSay({ user: "ou_7d8a6e6df7621556ce0d21922b676706", chat: "oc_stranger", text: "Hello?" });
  await world.idle();
  feishu.faults.push("refuse");
  await turn(() => "The build is green again.", dm("How is the build?"));
  await turn(
    () => ({ status: 401 }),
    () => world.hook({ text: "Summarise build 42." }),
  );
  await turn(
    () => REPORT,
    () => zulip.say(bot, { stream: 7, topic: "Release plan", mention: true, text: "What is left?" }),
  );
  model.script = () => undefined;

  const audience = "audience=agent:main:zulip:chat:stream:7";
  await world.api("POST", `/skills?${audience}`, {
    name: "release-notes",
    prompt_template: "List the merged changes.",
  });
  await world.api("PATCH", `/skills/release-notes?${audience}`, {
    prompt_template: "List them by team.",
    shared: true,
  });
}
