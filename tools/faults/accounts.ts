// People who connect their own accounts in a fault run, use them from a group and a DM across a refresh, and then leave.
import { setTimeout as sleep } from "node:timers/promises";
import { startOAuth } from "../../test/stand-ins/oauth.ts";
import type { Move, Seen } from "../../test/stand-ins/script.ts";
import type { Random } from "../../test/support/random.ts";
import type { Stage } from "../../test/support/stage.ts";
import { until } from "../../test/support/wait.ts";
import type { Accounts } from "./checker.ts";
import { type Announce, feishuWriter } from "./traffic.ts";

const [TENANT, GROUP, PUBLIC] = ["personal", "oc_personal", "https://talaria.example"];
const PROMPT = "This tenant's people use their own accounts.";
const PATIENCE_MS = 240_000;

export async function accountsFor(stage: Stage, calm = false) {
  const oauth = await startOAuth();
  const lark = stage.feishu.app({ mode: "webhook", streaming: false, pace: false });
  const agent = stage.agent({
    system_prompt: PROMPT,
    mcp_servers: [{ name: "jira", url: `${oauth.url}/mcp`, auth: "person" }],
  });
  const write = feishuWriter(stage, TENANT, lark);
  const inGroup: Accounts["inGroup"] = [];
  const sharedAt: Accounts["sharedAt"] = {};
  const left: string[] = [];

  function move({ system, text, results, raw }: Seen): Move | undefined {
    if (!system.includes(PROMPT)) return undefined;
    const [, name, errand] = /^I am (\w+), on errand (\d)/.exec(text) ?? [];
    if (text.startsWith("chatter")) inGroup.push({ text: raw, at: Date.now() });
    if (!name) return { text: "noted" };
    const result = results.at(-1);
    if (!result) return { calls: [{ name: "mcp__jira__whoami", input: { text: name } }] };
    return { text: result.isError ? `errand ${errand} failed` : `errand ${errand} found ${result.text}` };
  }

  async function play(
    going: () => boolean,
    deliver: (announce: Announce) => Promise<unknown>,
    gateways: string[],
    random: Random,
  ) {
    async function live(number: number) {
      const name = `p${number}x`;
      const [user, chat] = [`ou_${name}`, `oc_dm_ou_${name}`];
      const say = (text: string, group = false) =>
        deliver(write({ user, text, group, mention: group, chat: group ? GROUP : chat }));
      let read = 0;
      /** Does what a person would: opens each link, and asks again after a failure. Returns the message that matches. */
      const follow = (wanted: RegExp, again: () => Promise<unknown>) =>
        until(async () => {
          const text = stage.feishu.in(chat)[read]?.text;
          if (text === undefined) return sleep(200, null);
          read++;
          const link = /https:\S+/.exec(text)?.[0];
          const signIn = (link: string) =>
            oauth
              .signIn(link, name, (url) => url.replace(PUBLIC, random.pick(gateways)))
              .catch(() => undefined);
          if (link) await say((await signIn(link))?.line || "/connect jira");
          else if (/failed$/.test(text)) await again();
          return wanted.exec(text);
        }, PATIENCE_MS);

      const fromGroup = () => say(`I am ${name}, on errand 1`, true);
      await fromGroup();
      await follow(/errand 1 found/, fromGroup);
      const [share] = await follow(/\/share \w+/, fromGroup);
      const chatter = write({
        user: "ou_bystander",
        chat: GROUP,
        group: true,
        mention: true,
        text: `chatter after ${name}`,
      });
      await deliver(chatter);
      await until(
        async () => inGroup.some(({ text }) => text.includes(`chatter after ${name}`)) || sleep(200, false),
        PATIENCE_MS,
      );
      if (number % 2) {
        sharedAt[name] = Date.now();
        await say(share);
      }
      oauth.expire(name);
      const fromDm = () => say(`I am ${name}, on errand 2`);
      await fromDm();
      await follow(/errand 2 found/, fromDm);

      const manage = (method: string, rest: string) =>
        deliver(async (gateway) => {
          const headers = { authorization: `Bearer ${TENANT}-admin-key` };
          return (
            await fetch(`${gateway}/api/v1/people/lark:${user}${rest}`, {
              method,
              headers,
              signal: AbortSignal.timeout(20_000),
            })
          ).ok;
        });
      await [() => say("/disconnect jira"), () => manage("POST", "/deactivate"), () => manage("DELETE", "")][
        number % 3
      ]!();
      left.push(name);
    }
    let next = 0;
    do await Promise.all([0, 1, 2].map(() => live(next++)));
    while (going());
    // A process that was killed as it revoked holds the grant until its lease ends.
    await until(
      async () => records().unrevoked.length === 0 || sleep(300, false),
      calm ? 3000 : 60_000,
    ).catch(() => {});
  }

  const records = (): Accounts => ({
    calls: oauth.calls.map(({ user, input }) => ({ asker: input.text, account: user })),
    inGroup: [...inGroup, ...stage.feishu.in(GROUP)],
    sharedAt,
    // A grant whose answer a crash cut off was never Talaria's to revoke.
    unrevoked: left.filter((name) => oauth.live(name).some(({ used }) => used)),
  });

  return {
    ...{ move, play, records, left },
    app: lark.app_id,
    close: oauth.close,
    server: { public_url: PUBLIC, secret_key: "made-up-secret-key-of-32-characters-or-more" },
    tenants: { [TENANT]: stage.tenant(TENANT, { agents: { main: agent }, channels: { lark } }) },
  };
}
