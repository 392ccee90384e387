import { expect, it } from "vitest";
import { until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const world = await startWorld(({ tenant, zulip }) => {
  zulip.maxLength = 2000;
  const channels = { fitted: zulip.bot({ max_message_length: 2000 }), unaware: zulip.bot() };
  return { tenants: { acme: tenant("acme", { channels }) } };
});
const { zulip, model } = world;
const { fitted } = world.settings.tenants.acme.channels;
const problemOf = async (channel: string) =>
  (await world.sql(`select problem from talaria.channel_state where channel = '${channel}'`))[0]?.problem;

it("splits a reply at the channel's limit, and loses nothing", async () => {
  const answer = Array.from({ length: 200 }, (_, index) => `Paragraph ${index} of the answer.`).join("\n\n");
  model.script = () => ({ text: answer });
  await until(() => zulip.listening(fitted));
  zulip.say(fitted, { text: "tell me everything" });
  await until(() => zulip.sentBy(fitted).length);
  await world.idle();
  const parts = zulip.sentBy(fitted).map(({ content }) => content);
  expect([parts.length, parts.join("\n\n")]).toEqual([3, answer]);
  expect(await problemOf("fitted")).toBeNull();
});

it("names the setting when the server's limit is lower", async () => {
  expect(await until(() => problemOf("unaware"))).toContain("max_message_length to 2000");
});
