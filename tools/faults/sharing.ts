// Tenants on one Feishu app and one Zulip bot. Groups move between them, people switch, old events come again, and
// questions go to a person, while the other faults strike.
import { setTimeout as sleep } from "node:timers/promises";
import type { Seen } from "../../test/stand-ins/script.ts";
import type { Random } from "../../test/support/random.ts";
import type { Stage } from "../../test/support/stage.ts";
import { until } from "../../test/support/wait.ts";
import { MARKER, type Records } from "./checker.ts";
import { TOKEN } from "./remaking.ts";
import { type Announce, feishuWriter, repliesOn } from "./traffic.ts";

const TEAMS = ["s0", "s1", "s2"];
const [GROUP, STREAM, USER] = ["oc_moving", 900, "ou_switcher"];

/** What the bot says by itself on a shared channel, and about a question for a person. */
export const isSharingNotice = (text: string) =>
  /now talking to|has a question for a person|I passed this|and to nobody else/.test(text);

export function settingsForSharing(stage: Stage) {
  const routes = (duty: boolean) =>
    TEAMS.map((tenant) => ({ tenant, people: ["*"], chats: duty ? [`oc_duty_${tenant}`] : [] }));
  const team = (name: string) => ({
    agents: {
      main: stage.agent({
        system_prompt: `You serve tenant:${name}.`,
        retry_attempts: 8,
        llm_config: { idle_timeout: 3 },
        handoff: { channel: "app", chat: `oc_duty_${name}` },
      }),
    },
  });
  return {
    shared_channels: {
      app: { ...stage.feishu.app({ pace: false, mode: "webhook" }), routes: routes(true) },
      bot: { ...stage.zulip.bot(), routes: routes(false) },
    },
    tenants: Object.fromEntries(TEAMS.map((name) => [name, team(name)])),
  };
}

export function sharingFor(
  stage: Stage,
  { app, bot }: ReturnType<typeof settingsForSharing>["shared_channels"],
  gateways: string[],
  random: Random,
) {
  const write = feishuWriter(stage, "_shared", app, "app");
  const replies = repliesOn(stage);
  const accepted: Records["accepted"] = [];
  const misrouted: string[] = [];
  const inFeishu = (chat: string) => `feishu ${app.app_id} ${chat} undefined`;
  const expect = (team: string, chat: string, place: string) => {
    const marker = `[${team}.${chat}.${accepted.length}]`;
    // Each team answers in order, but two teams may pass each other in one chat.
    accepted.push({ place, marker, inAnyOrder: true });
    return marker;
  };
  const posted = (place: string, text: string) =>
    until(
      async () => replies.in(place).find((reply) => reply.includes(text)) ?? sleep(200, undefined),
      120_000,
    );

  /** Tries until the routes are as wanted. A repeat whose first answer was lost changes nothing. */
  const route = (channel: string, tenant: string, chat: string) =>
    until(async () => {
      const call = (method: string, body?: object) =>
        fetch(`${random.pick(gateways)}/admin/v1/shared-channels/${channel}/routes`, {
          ...{ method, body: JSON.stringify(body), signal: AbortSignal.timeout(10_000) },
          headers: { authorization: `Bearer ${TOKEN}` },
        }).then((response): any => response.json());
      const saved = await call("GET")
        .then(({ version }) => call("PUT", { version, routes: [{ tenant, chats: [chat] }] }))
        .catch(() => undefined);
      return saved?.routes || sleep(300, false);
    }, 120_000);

  async function onFeishu(
    team: string,
    deliver: (announce: Announce) => Promise<unknown>,
    earlier: Announce[],
  ) {
    const dm = inFeishu(`oc_dm_${USER}`);
    await route("app", team, GROUP);
    await deliver(write({ user: USER, text: `/team ${team}` }));
    // An old switch that comes again must not undo this one, and an old question must not reach this team.
    for (const announce of earlier.slice(-6)) await deliver(announce);
    const switched = write({ user: USER, text: `/team ${team}` });
    const asked = [
      write({ user: USER, text: expect(team, "d", dm) }),
      write({ chat: GROUP, group: true, mention: true, text: expect(team, "g", inFeishu(GROUP)) }),
    ];
    for (const announce of [switched, ...asked]) {
      await deliver(announce);
      earlier.push(announce);
    }
    const question = `question ${accepted.length}?`;
    await deliver(write({ user: USER, text: `/human ${question}` }));
    const [command] = /\/answer \w+/.exec(await posted(inFeishu(`oc_duty_${team}`), question))!;
    const answer = write({
      chat: `oc_duty_${team}`,
      group: true,
      mention: true,
      text: `${command} ${expect(team, "d", dm)}`,
    });
    for (const _ of [1, 2]) await deliver(answer);
  }

  async function onZulip(team: string, earlier: number[]) {
    await route("bot", team, `stream:${STREAM}`);
    stage.zulip.say(bot, { text: `/team ${team}` });
    for (const id of earlier.slice(-4)) stage.zulip.redeliver(id);
    const place = `zulip ${bot.email} ${STREAM} moving`;
    const text = expect(team, "s", place);
    earlier.push(stage.zulip.say(bot, { text: expect(team, "z", `zulip ${bot.email} dm`) }).id);
    earlier.push(stage.zulip.say(bot, { text, stream: STREAM, topic: "moving", mention: true }).id);
    // Zulip acknowledges nothing, so only the answer shows that the message came before the next change.
    await posted(place, text);
  }

  return {
    accepted,
    /** The messages that the model of another team was shown. */
    misrouted,
    see({ system, raw }: Seen) {
      const team = TEAMS.find((name) => system.includes(`tenant:${name}.`));
      for (const marker of (team && new Set(raw.match(MARKER))) || [])
        if (!marker.startsWith(`[${team}.`)) misrouted.push(`${marker} reached ${team}`);
    },
    /** Goes through at least three moves. */
    async play(
      goesOn: () => boolean,
      deliver: (announce: Announce) => Promise<unknown>,
      { note, pauseMs }: { note(fault: string): void; pauseMs: number },
    ) {
      await until(() => stage.zulip.listening(bot), 120_000);
      const [announced, ids]: [Announce[], number[]] = [[], []];
      for (let round = 0; goesOn() || round < 3; round++) {
        const team = TEAMS[round % TEAMS.length]!;
        note("move a shared chat, and switch teams");
        await Promise.all([onFeishu(team, deliver, announced), onZulip(team, ids)]);
        await sleep(pauseMs);
      }
    },
  };
}
