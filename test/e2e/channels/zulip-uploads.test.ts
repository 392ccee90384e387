import { expect, it } from "vitest";
import type { ZulipSay } from "../../stand-ins/zulip.ts";
import { intercept } from "../../support/intercept.ts";
import { until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const [ANN, BOB, CAT, GUEST] = [1, 2, 3, 9];
const [PAY, LOBBY, ELSEWHERE] = [7, 8, 10];

let old!: string;
const world = await startWorld(({ tenant, zulip, agent }) => {
  const chat = zulip.bot();
  zulip.privateStreams.add(PAY).add(ELSEWHERE);
  zulip.subscribers.set(PAY, new Set([ANN, CAT]));
  old = zulip.uploads.add("old.txt", Buffer.from("secret old"));
  zulip.say(chat, { stream: PAY, text: `[old.txt](${old})` });
  const agents = { main: agent({ approval: { tools: ["write_file"] } }) };
  return { tenants: { acme: tenant("acme", { agents, channels: { chat } }) } };
});
const { zulip, model } = world;
const { chat } = world.settings.tenants.acme.channels;
zulip.guests.add(GUEST);
await until(() => zulip.listening(chat));

let asked = 0;
const replyAfter = (id: number) => until(() => zulip.sentBy(chat).find((message) => message.id > id));
const ask = (say: ZulipSay) =>
  replyAfter(zulip.say(chat, { mention: !!say.stream, topic: `t${++asked}`, ...say }).id);
/** What the model is shown for this message. */
async function shown(say: ZulipSay): Promise<string> {
  const mark = `ask${++asked}x`;
  await ask({ ...say, text: `${mark} ${say.text}` });
  // That reply may have been to an earlier message, such as a DM that only posted a file.
  const { opening } = await until(() => model.about(mark)[0]);
  await world.idle();
  return opening;
}
const upload = (name: string, owner: number) =>
  zulip.uploads.add(`${name}.txt`, Buffer.from(`secret ${name}`), owner);
/** Ann's file, which she has posted there. */
function posted(name: string, where: Partial<ZulipSay>) {
  const path = upload(name, ANN);
  zulip.say(chat, { ...where, text: `[${name}.txt](${path})` });
  return path;
}

it.each<[string, () => string]>([
  ["a private stream", () => posted("pay", { stream: PAY })],
  ["a DM", () => posted("dm", {})],
  ["before the bot started", () => old],
])("reads nobody a file from %s that they could not open", async (_, file) => {
  const path = file();
  await world.idle();
  for (const text of [
    `[a](${path})`,
    zulip.url + path,
    `[mine](${upload("mine", BOB)}) [a](${path})`,
    `[a](${path.replace(".txt", ".%74xt")})`,
    `@_**User 1|1** [said](${zulip.url}/#narrow/near/1):\n\`\`\`quote\n[a](${path})\n\`\`\``,
  ]) {
    for (const stream of [undefined, LOBBY]) {
      const opening = await shown({ user: BOB, stream, text });
      expect(opening).not.toMatch(/secret (pay|dm|old)/);
      expect(opening).toContain("Not everyone here");
    }
  }
  expect(zulip.uploads.canOpen(path, BOB)).toBe(false);
  // Bob's attempts take nothing from Ann.
  expect(await shown({ text: `[a](${path}) [b](${upload("more", ANN)})` })).toMatch(/secret (pay|dm|old)/);
});

it("reads several new files, and one that a colleague who can open it passes on", async () => {
  const links = `[a](${upload("one", BOB)}) [b](${upload("two", BOB)})`;
  expect(await shown({ user: BOB, stream: LOBBY, text: links })).toMatch(/secret one.*secret two/s);
  expect(await shown({ user: CAT, text: `[a](${posted("shared", { stream: PAY })})` })).toContain(
    "secret shared",
  );
});

it("does not read a path in code, which opens the file to nobody", async () => {
  const path = posted("code", { stream: PAY });
  expect(await shown({ stream: LOBBY, text: `\`see ${zulip.url}${path} there\`` })).not.toContain(
    "secret code",
  );
});

it("reads a public stream's file for a member, but not for a guest", async () => {
  const text = `[a](${posted("public", { stream: LOBBY })})`;
  expect(await shown({ user: GUEST, text })).not.toContain("secret public");
  expect(await shown({ user: BOB, text })).toContain("secret public");
});

it("is not fooled by a link that was pasted before the file reached the bot, or edited into an old message", async () => {
  const path = upload("early", ANN);
  const text = `[mine](${upload("mine", BOB)}) [a](${path})`;
  const earlier = zulip.say(chat, { user: BOB, stream: LOBBY, text: `[mine](${upload("mine", BOB)})` });
  await shown({ user: BOB, text });
  await ask({ text: `[a](${path})` });
  zulip.edit(earlier.id, text);
  expect(await shown({ user: BOB, text })).not.toContain("secret early");
});

it("reads nothing while Zulip will not say who may", async () => {
  const path = posted("unknown", { stream: PAY });
  intercept(zulip, (route) => (/^GET \/(streams|users\/\d+\/subs)/.test(route) ? 503 : undefined));
  expect(await shown({ user: CAT, text: `[a](${path})` })).not.toContain("secret unknown");
});

it.each<(path: string) => string>([
  (path) => `[a](${path})`,
  (path) => `![a](${zulip.url}${path})`,
  (path) => `see ${zulip.url}${path}`,
  (path) => `<${zulip.url}${path}>`,
  (path) => `[a](${path.slice(1)})`,
  (path) => `[a](/x/..${path})`,
  (path) => `[a][1]\n\n[1]: ${path}`,
  (path) => `[](${path.replace("_", "\\_")})`,
  (path) => `[](${path.replace("_", "&lowbar;").replace("s/", "&#115;&sol;")})`,
  (path) => `[](${path.replace("up", "u\tp")})`,
  (path) => `\`\`\`quote\n[a](${path})\n\`\`\``,
  (path) => `    [a](${path})`,
])("publishes no file by naming it, in spelling %#", async (spell) => {
  const path = posted("named", { stream: PAY });
  model.script = () => `Here:\n\n${spell(path)}`;
  await ask({ user: BOB, stream: LOBBY, text: "where is it?" });
  expect(zulip.uploads.canOpen(path, BOB)).toBe(false);
});

it("publishes no file in a request for approval", async () => {
  const path = posted("approved", { stream: PAY });
  const content = `\`\n\`\`\`\n[a](${path})`;
  await ask({
    user: BOB,
    stream: LOBBY,
    text: `call write_file ${JSON.stringify({ file_path: "a.md", content })}`,
  });
  await world.idle();
  expect(zulip.sentBy(chat).filter((sent) => sent.content.includes(path))).toEqual([]);
});
