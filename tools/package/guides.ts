// Follows docs/guides one after another in a directory where the package is installed, against the stand-ins.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { MODEL_KEY } from "../../test/stand-ins/anthropic.ts";
import type { FeishuSay } from "../../test/stand-ins/feishu-events.ts";
import { startClusterTools } from "../../test/stand-ins/mcp-cluster.ts";
import type { Script } from "../../test/stand-ins/script.ts";
import { missingPrograms, startServices } from "../../test/support/services.ts";
import { startStage } from "../../test/support/stage.ts";
import { until } from "../../test/support/wait.ts";
import { readerIn } from "./reader.ts";

/** A model that makes the call which each guide's question asks for, and repeats its result. */
const script: Script = ({ text, results }) => {
  const call = (name: string, input: object) => results.at(-1)?.text ?? { calls: [{ name, input }] };
  if (/annual leave|salary band/.test(text)) return call("knowledge_search", { query: text });
  if (text.includes("restart log-shipper")) return call("restart_service", { service: "log-shipper" });
  if (text.includes("Thanks to Ann")) return call("give_karma", { name: "Ann" });
  return undefined;
};

export async function followGuides(cwd: string) {
  const [stage, cluster] = await Promise.all([startStage(), startClusterTools()]);
  const { model, feishu, zulip } = stage;
  const [app, bot] = [feishu.app(), zulip.bot()];
  const services = missingPrograms().length ? undefined : await startServices();
  model.script = script;
  const own = {
    "npx talaria feishu setup": `FEISHU_DOMAIN=${feishu.url} npx talaria feishu setup`,
    "talaria init": `talaria init --base-url ${model.url} --api-key ${MODEL_KEY}`,
    "llm_config: { ": `llm_config: { base_url: "${model.url}", `,
    "domain: feishu": `domain: ${feishu.url}`,
    "FEISHU_APP_ID=cli_…": `FEISHU_APP_ID=${app.app_id}`,
    "FEISHU_APP_SECRET=…": `FEISHU_APP_SECRET=${app.app_secret}`,
    "you@example.com": "user1@zulip.test",
    "http://127.0.0.1:9000/mcp": cluster.settings.url,
    "postgres://talaria:…@db.acme.example/talaria": `${services?.urls.postgres}/postgres`,
    "redis://redis.acme.example": `${services?.urls.redis}`,
  };
  let sharedApp = app;
  const { follow, run, stop } = readerIn(cwd, own, (link) => {
    sharedApp = feishu.scan(link, { user: "ou_1" }).app;
  });
  const push = async (event: object, to = app) => {
    await until(() => feishu.sockets.count(to));
    await feishu.sockets.push(to, event);
  };
  const ask = async (text: string, where: FeishuSay = {}, to = app) => {
    const { id, payload } = feishu.write(to, { text, user: "ou_1", ...where });
    await push(payload, to);
    return (await until(() => feishu.answerTo(id))).text;
  };
  const onCall = (words: string) =>
    until(() =>
      feishu.in("oc_oncall").find(({ text, card }) => text.includes(words) && (!card || card.replaced)),
    );

  try {
    await follow("start", 2, 3, 4, "How the other guides");

    assert.match(await follow("webhook", 1), /"reply":"echo: Why do builds/);
    assert.match(await follow("webhook", 2), /"reply":"echo: Explain this failure: npm ERR/);

    await follow("feishu", 2);
    assert.match(await ask("hello"), /Your id is `ou_1`/);
    await follow("feishu", 4);
    assert.equal(await ask("hello again"), "echo: hello again");
    await follow("feishu", "If nothing happens");

    writeFileSync(join(cwd, "zuliprc"), `[api]\nemail=${bot.email}\nkey=${bot.api_key}\nsite=${bot.site}\n`);
    await follow("zulip", 2, 3);
    await until(() => zulip.listening(bot));
    zulip.say(bot, { text: "hello" });
    assert.equal((await until(() => zulip.sentBy(bot)[0])).content, "echo: hello");

    const answers = await follow("helpdesk", 1, 2, 3);
    assert.match(answers, /25 days/);
    assert.equal(answers.match(/90,000/g)?.length, 1, "Ann learns the salary, and Bob does not.");

    await follow("on-call", 1, 2, 3);
    const { id: under } = await onCall("DiskFull");
    const thread = { chat: "oc_oncall", group: true, mention: true, under, user: "ou_1" };
    await push(feishu.write(app, { ...thread, text: "restart log-shipper" }).payload);
    await push(feishu.click(app, await onCall("Approval needed"), "Approve", "ou_1"));
    await onCall("Restarted log-shipper.");
    await follow("on-call", 5);

    await follow("teams", 1, 2);
    // The guide's third step is in the console, whose forms have these routes behind them.
    const admin = (method: string, path: string, body?: object) =>
      run(`source .env
curl -sS --fail-with-body -X ${method} http://127.0.0.1:8080/admin/v1${path} -H "Authorization: Bearer $TALARIA_ADMIN_TOKEN" \\
  ${body ? `-d '${JSON.stringify(body)}'` : ""}`);
    await admin("POST", "/tenants", { name: "hr", template: "department" });
    const { version } = JSON.parse(await admin("GET", "/shared-channels/lark/routes"));
    await admin("PUT", "/shared-channels/lark/routes", {
      version,
      routes: [{ tenant: "hr", chats: ["oc_hr"] }],
    });
    const inGroup = { chat: "oc_hr", group: true, mention: true };
    assert.match(await ask("hello HR", inGroup, sharedApp), /^echo: .*hello HR/);

    await follow("plugin", 1, 2);
    assert.equal(await ask("Thanks to Ann for fixing the build!"), "Ann has 1.");
    assert.equal(await ask("/karma Ann"), "Karma: 1");

    assert.match(await follow("channel", 1, 2, 3), /pass [1-9]/);

    await follow("quality", 1);

    if (!services) return console.log("Left out: the production guide, which needs PostgreSQL and Redis.");
    await stop();
    await follow("production", 1, 2, 3);
    assert.equal(await ask("/karma Ann"), "Karma: 1");
  } finally {
    await stop();
    await Promise.all([stage.close(), cluster.close(), services?.close()]);
  }
}
