// Finds the chat or person that a model named, among those that the asker may post to on their own channel.

import {
  type Destination,
  type Named,
  sourceOf,
  splitPerson,
  type Tenant,
  type Turn,
} from "../../sdk/index.ts";
import { clean, sha256 } from "../../sdk/text.ts";
import { prompt } from "./prompts.ts";
import { t } from "./words.ts";

/** It is plain data, so it can be stored. */
export interface Recipient {
  kind: "chat" | "person";
  /** The platform's id, such as `oc_1` or `stream:7`. */
  id: string;
  /** What the asker is shown. */
  label: string;
  destination: Destination;
}

/** Whether the person is still in that chat, or its recipient still served. A look-up that fails says no. */
export async function mayPostTo(
  { people }: Tenant,
  person: string,
  { kind, id, destination }: Recipient,
): Promise<boolean> {
  if (kind === "person") return people.isActive(`${destination.channel}:${id}`);
  return (await people.memberships(person, [id])).includes(id);
}

/** Returns what an id or a name may mean. A whole name wins over a part of one. */
async function candidatesFor(
  { tenant, conversation: { channel } }: Turn,
  asker: string,
  given: string,
): Promise<Named[]> {
  const { ids, chat } = tenant.channels.get(channel) ?? {};
  const bare = given.startsWith(`${channel}:`) ? given.slice(channel.length + 1) : given;
  const kind = ids?.chat.test(bare) ? "chat" : ids?.own?.test(bare) ? "person" : undefined;
  const id = `${channel}:${bare}`;
  const kinds: Named["kind"][] = /^#/.test(bare)
    ? ["chat"]
    : /^@/.test(bare)
      ? ["person"]
      : ["chat", "person"];
  const q = bare.replace(/^[#@]/, "").trim();
  const found = q
    ? await tenant.people.find(kind ? { ids: [id], kinds: [kind] } : { q, channel, kinds })
    : [];
  // A platform that names people one by one may list nobody, and none need list every chat.
  if (kind && found.length === 0 && (kind === "chat" || chat?.nameOf))
    found.push({ id, kind, name: (kind === "person" && (await chat?.nameOf?.(bare))) || bare });
  const chatIds = found.flatMap((one) => (one.kind === "chat" ? splitPerson(one.id).id : []));
  const theirs = chatIds.length ? await tenant.people.memberships(asker, chatIds) : [];
  const allowed = found.filter((one) => one.kind === "person" || theirs.includes(splitPerson(one.id).id));
  const whole = allowed.filter(({ name }) => name.toLowerCase() === q.toLowerCase());
  return whole.length ? whole : allowed;
}

/** A chat that the asker is not in gets the same refusal as one that does not exist. */
async function find(turn: Turn, to: string): Promise<Recipient> {
  const { tenant, actor, conversation } = turn;
  const { channel } = conversation;
  const facts = tenant.channels.get(channel);
  if (!actor.person || !facts?.chat?.locate) throw new Error(prompt("no-asker"));
  const hasTopics = facts.ids?.chat.test("stream:1");
  const [given = "", ...rest] = hasTopics ? clean(to).split(">") : [clean(to)];
  const [found, ...others] = await candidatesFor(turn, actor.person, given.trim());
  if (!found) throw new Error(prompt("not-found"));
  if (others.length) {
    // The asker's other chats are nobody else's business.
    const shown = [found, ...others].filter(({ kind }) => kind === "person" || conversation.kind === "dm");
    const choices = shown.map(({ id, name, detail }) => `${JSON.stringify({ id, name, detail })}`).join(" ");
    throw new Error(prompt("several", { choices }).trim());
  }
  const { id } = splitPerson(found.id);
  const label = found.name === id ? id : `${found.name} (${id})`;
  if (found.kind === "person") {
    if (!(await tenant.people.isActive(found.id))) throw new Error(prompt("deactivated"));
    return { kind: "person", id, label, destination: { channel, person: id } };
  }
  if (!hasTopics) return { kind: "chat", id, label, destination: { channel, chat: id } };
  const topic = rest.join(">").trim() || t(tenant.locale, "topic");
  const destination = { channel, stream: Number(id.slice("stream:".length)), topic };
  const [problem] = tenant.conversations.check(destination);
  if (problem) throw new Error(`${problem[0].join(".")} ${problem[1]}`);
  return { kind: "chat", id, label: `${label} > ${topic}`, destination };
}

function keyOf({ conversation, actor }: Turn, to: string): string {
  return `recipient:${sha256(JSON.stringify([conversation.id, actor.person, to]))}`;
}

/** Use it in a tool's `confirm`. It notes what `to` meant, since a name can be changed while the asker decides. */
export async function proposeRecipient(turn: Turn, to: string): Promise<Recipient> {
  const recipient = await find(turn, to);
  const sources = [sourceOf.conversation(turn.conversation.id), sourceOf.person(turn.actor.person ?? "")];
  await turn.tenant.storage.set(keyOf(turn, to), recipient.id, { sources });
  return recipient;
}

/** Use it in that tool's `run`. It checks everything again. */
export async function confirmedRecipient(turn: Turn, to: string): Promise<Recipient> {
  const recipient = await find(turn, to);
  if ((await turn.tenant.storage.get(keyOf(turn, to))) !== recipient.id) throw new Error(prompt("changed"));
  return recipient;
}
