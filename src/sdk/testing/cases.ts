// What every channel must do, whatever its platform.
import assert from "node:assert/strict";
import type { ChannelDefinition } from "../channel.ts";
import type { Rig, SendFault } from "./rig.ts";

type Case = [name: string, check: (rig: Rig, chat: number) => Promise<void>];

export function casesFor({ forPrograms }: ChannelDefinition): Case[] {
  const faults: SendFault[] = ["error", "rate_limit", "lose"];
  return [
    ["answers each chat in its own place, with its own history", keepsChatsApart],
    ["answers a redelivered message once", ignoresRedelivery],
    ["answers everything that arrives during a turn, in order", keepsOrder],
    ...faults.map((fault): Case => [`shows a reply once after a send meets ${fault}`, survives(fault)]),
    ["gives up a refused reply and goes on with the next", givesUpRefusal(forPrograms ? 0 : 1)],
    ["delivers a long answer whole and in order, even if a part has to be retried", deliversLongAnswer],
    ["tells of a failed turn, without the provider's words", tellsOfFailure],
    ["loses and doubles nothing through a restart", survivesRestart],
    ...(forPrograms ? [] : [["keeps a stranger's words from the model", keepsStrangersOut] satisfies Case]),
  ];
}

/** Holds the model's answers until the returned function is called. */
function holdModel({ model }: Rig): () => void {
  let release = (): void => undefined;
  const held = new Promise<undefined>((resolve) => {
    release = () => resolve(undefined);
  });
  model.script = () => held;
  return release;
}

/** One turn may answer several messages. */
function echoed(replies: string[]): string[] {
  return replies.flatMap((reply) => reply.replace("echo: ", "").split("|"));
}

async function keepsChatsApart(rig: Rig, chat: number): Promise<void> {
  await Promise.all([rig.say(chat, "a secret"), rig.say(chat + 1, "你好 👋")]);
  assert.deepEqual(await rig.repliesAfter(chat, "a secret"), ["echo: a secret"]);
  await rig.repliesAfter(chat + 1, "你好 👋");
  await rig.say(chat + 1, "again");
  assert.deepEqual(await rig.repliesAfter(chat + 1, "again"), ["echo: 你好 👋", "echo: again"]);
  const request = rig.model.requests.at(-1) ?? "";
  assert(request.includes("你好"), "The chat's earlier message is missing from its history.");
  assert(
    !request.includes("a secret"),
    "Another chat's message reached this one. Give each chat its own audience.",
  );
}

async function ignoresRedelivery(rig: Rig, chat: number): Promise<void> {
  const redeliver = await rig.say(chat, "once");
  await rig.repliesAfter(chat, "once");
  await redeliver();
  await rig.say(chat, "next");
  assert.deepEqual(await rig.repliesAfter(chat, "next"), ["echo: once", "echo: next"]);
}

async function keepsOrder(rig: Rig, chat: number): Promise<void> {
  const release = holdModel(rig);
  await rig.say(chat, "first");
  await rig.asked("first");
  for (const words of ["a", "b", "c", "d"]) await rig.say(chat, words);
  release();
  assert.deepEqual(echoed(await rig.repliesAfter(chat, "d")), ["first", "a", "b", "c", "d"]);
}

/** Both replies have the same words, so a channel cannot take the first for the second. */
function survives(fault: SendFault): Case[1] {
  return async (rig, chat) => {
    rig.model.script = async () => "The same words.";
    await rig.say(chat, "one");
    await rig.repliesAfter(chat, "one");
    await rig.failNextSend(fault);
    await rig.say(chat, "two");
    assert.deepEqual(await rig.repliesAfter(chat, "two"), ["The same words.", "The same words."]);
  };
}

/** A chat is told of the refusal. A program is not, since it would take the notice for the answer. */
function givesUpRefusal(notices: number): Case[1] {
  return async (rig, chat) => {
    await rig.failNextSend("refuse");
    await rig.say(chat, "refused");
    await rig.repliesAfter(chat, "refused");
    await rig.say(chat, "next");
    const replies = await rig.repliesAfter(chat, "next");
    assert(!replies.includes("echo: refused"), "A refused reply was sent again. Throw a final SendError.");
    assert.deepEqual(replies.slice(notices), ["echo: next"]);
  };
}

async function deliversLongAnswer(rig: Rig, chat: number): Promise<void> {
  const answer = Array.from({ length: 300 }, (_, n) => `第${n}段 ${'很长的"句子"。'.repeat(12)}`).join(
    "\n\n",
  );
  rig.model.script = async () => answer;
  await rig.failNextSend("error");
  await rig.say(chat, "long");
  const shown = (await rig.repliesAfter(chat, "long")).join("");
  assert(
    shown.replace(/\s/g, "") === answer.replace(/\s/g, ""),
    "The parts of a long answer do not add up to it.",
  );
}

async function tellsOfFailure(rig: Rig, chat: number): Promise<void> {
  rig.model.script = async () => new Error("a private detail");
  await rig.say(chat, "fail");
  const replies = await rig.repliesAfter(chat, "fail");
  assert.equal(replies.length, 1);
  assert.doesNotMatch(replies.join(), /private detail|^echo|^$/);
}

async function survivesRestart(rig: Rig, chat: number): Promise<void> {
  const release = holdModel(rig);
  const redeliver = await rig.say(chat, "before");
  await rig.asked("before");
  // A platform that calls a hook delivers again by itself. A channel that listens must catch up.
  const missed = rig.channel.listen ? ["meanwhile"] : [];
  await rig.restart(async () => {
    release();
    for (const words of missed) await rig.say(chat, words);
  });
  await redeliver();
  await rig.say(chat, "after");
  assert.deepEqual(echoed(await rig.repliesAfter(chat, "after")), ["before", ...missed, "after"]);
}

async function keepsStrangersOut(rig: Rig, chat: number): Promise<void> {
  await rig.say(chat, "let me in", true);
  await rig.say(chat, "hello");
  assert((await rig.repliesAfter(chat, "hello")).includes("echo: hello"), "The listed sender got no answer.");
  assert(!rig.model.requests.join().includes("let me in"), "A stranger's message reached the model.");
}
