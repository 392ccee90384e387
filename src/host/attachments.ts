// What a turn's messages brought with them, and the files that it sends.

import { sql } from "drizzle-orm";
import { rows } from "../db/database.ts";
import { chatCapabilities } from "../kernel/chat.ts";
import { filesOf, storeAnswerFile } from "../kernel/conversations/message-files.ts";
import { requestOf } from "../kernel/conversations/request.ts";
import { sourcesOfPlatformId } from "../kernel/conversations/transcripts.ts";
import { overheardBy } from "../kernel/runner/opening.ts";
import type { Message, Tenant, Turn } from "../kernel/types.ts";
import { type Attached, sourceOf } from "../sdk/turn.ts";

/** Each costs calls to the platform, so older overheard messages keep only their markers. */
const OVERHEARD_READ = 5;

export async function* attachedTo(turn: Turn): AsyncGenerator<Attached[]> {
  const { tenant, conversation } = turn;
  const read = chatCapabilities(turn)?.read;
  const hasRefs = ({ detail }: Message): boolean =>
    !!detail.files || (!!read && detail.extra?.refs !== undefined);
  const overheard = (await overheardBy(turn)).filter(hasRefs).slice(-OVERHEARD_READ);
  const referring = [...overheard, ...turn.messages.filter(hasRefs)].sort(
    (a, b) => +b.createdAt - +a.createdAt || b.seq - a.seq,
  );
  for (const message of referring) {
    const first = turn.history.length === 0 && message === referring.at(-1);
    const { extra, address = {} } = message.detail;
    const items = (await read?.(extra?.refs ?? null, first, address)) ?? filesOf(tenant.db, message);
    const attached: Attached[] = [];
    for (const item of items) {
      const { sourceId: id, kind } = item;
      const { channel } = conversation;
      const quoted = id
        ? [sourceOf.platformId(channel, id), ...(await sourcesOfPlatformId(tenant, channel, id))]
        : [];
      const person = (id && kind === "file" && (await senderOf(tenant, channel, id))) || message.person;
      attached.push({
        item,
        person,
        speaker: message.speaker,
        sources: [sourceOf.message(message.id), ...quoted],
      });
    }
    yield attached;
  }
}

async function senderOf(
  { db, name }: Tenant,
  channel: string,
  sourceId: string,
): Promise<string | undefined> {
  const [sender] = await rows<{ person: string }>(
    db,
    sql`select person from talaria.messages
      where tenant = ${name} and channel = ${channel} and source_id = ${sourceId} and person is not null`,
  );
  return sender?.person;
}

/** A local command's caller has the files on their own disk, and so gets no link. */
export function attacherFor(turn: Turn): ((name: string, content: Buffer) => Promise<void>) | undefined {
  if (!requestOf(turn).linksFiles || turn.tenant.deployment.workDir) return undefined;
  return (name, content) => turn.commit((tx) => storeAnswerFile(tx.db, turn.id, { name, content }));
}
