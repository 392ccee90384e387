// Fetches what a turn's messages only point to: names, quotes, forwards and files.
import { and, eq, inArray } from "drizzle-orm";
import { type Message, messages } from "../../kernel/conversations/tables.ts";
import { overheardBy } from "../../kernel/runner/opening.ts";
import type { Part } from "../../models/model.ts";
import type { ChatCapabilities } from "../../sdk/channel.ts";
import type { InTransaction, Opening, Turn } from "../../sdk/plugin.ts";
import { clean, cut } from "../../text/clean.ts";
import { element } from "../../text/prompts.ts";
import { attachmentReader, inert } from "./files.ts";

const QUOTE_CHARS = 30_000;
/** Each costs calls to the platform, so older overheard messages keep only their markers. */
const OVERHEARD_READ = 5;

export async function readMessages(turn: Turn, room: ChatCapabilities): Promise<Opening | undefined> {
  const overheard = await overheardBy(turn);
  const hasRefs = (message: Message): boolean => message.detail.extra?.refs !== undefined;
  const referring = [...overheard.filter(hasRefs).slice(-OVERHEARD_READ), ...turn.messages.filter(hasRefs)];
  // Names first, since attachments carry them.
  const commit = await nameSpeakers(turn, room, overheard);
  const attachments = await bring(turn, room, referring);
  return attachments.length || commit ? { content: attachments, commit } : undefined;
}

async function bring(turn: Turn, room: ChatCapabilities, referring: Message[]): Promise<Part[]> {
  const attach = attachmentReader(turn);
  const parts: Part[][] = [];
  // Newest first, so that the limits fall on the oldest.
  for (const [index, message] of referring.toSorted((a, b) => b.seq - a.seq).entries()) {
    const first = turn.history.length === 0 && index === referring.length - 1;
    const own: Part[] = [];
    for (const item of (await room.read?.(message.detail.extra?.refs ?? null, first)) ?? []) {
      turn.signal.throwIfAborted();
      if (item.kind === "file") own.push(...(await attach(item, message)));
      else
        own.push({
          type: "text",
          text: element(item.kind, { from: item.from }, inert(cut(item.text, QUOTE_CHARS))),
        });
    }
    parts.unshift(own);
  }
  return parts.flat();
}

async function nameSpeakers(
  turn: Turn,
  { nameOf }: ChatCapabilities,
  overheard: Message[],
): Promise<InTransaction | undefined> {
  const prefix = `${turn.conversation.channel}:`;
  const unnamed = [...overheard, ...turn.messages].filter(
    ({ speaker, person }) => !speaker && person?.startsWith(prefix),
  );
  const updates: InTransaction[] = [];
  const name = async (person: string): Promise<void> => {
    const speaker = clean((await nameOf?.(person.slice(prefix.length))) ?? "");
    if (!speaker) return;
    const theirs = unnamed.filter((message) => message.person === person);
    for (const message of theirs) message.speaker = speaker;
    const ids = theirs.map((message) => message.id);
    updates.push((tx) =>
      tx
        .update(messages)
        .set({ speaker })
        .where(and(inArray(messages.id, ids), eq(messages.person, person))),
    );
  };
  await Promise.all([...new Set(unnamed.flatMap(({ person }) => person ?? []))].map(name));
  const commit: InTransaction = async (tx) => {
    for (const update of updates) await update(tx);
  };
  return updates.length ? commit : undefined;
}
