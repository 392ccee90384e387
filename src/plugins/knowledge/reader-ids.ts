// How readers are written, in the settings and by people.

import { BadFields, type ChannelDefinition, type Locale, splitPerson, type Tenant } from "../../sdk/index.ts";
import { t } from "./words.ts";

/** The reader that stands for all who can talk to the agent. */
export const EVERYONE = "*";

const MAX_READER_CHARS = 300;
const SEPARATORS = /[\s,;，；、。|｜]+/;
/** Copying from a chat or a document brings these along. */
const INVISIBLE = /\p{Cf}/gu;
const WRAPPING = /^["'`“‘「[(（<]+|["'`”’」\])）>]+$/g;

/** Reads lists of readers as people type them, with any separator and in either width. */
export function splitReaders(lists: string[]): string[] {
  const readers = lists
    .flatMap((list) =>
      list
        .replace(INVISIBLE, "")
        .replace(/([:：]) /g, "$1")
        .split(SEPARATORS),
    )
    .map((typed) => {
      const bare = typed.replace(WRAPPING, "");
      const [, name, id = ""] = /^([^:：]+)[:：](.*)$/.exec(bare) ?? [];
      const channel = name?.normalize("NFKC").toLowerCase();
      if (!channel) return bare.normalize("NFKC");
      // A program chooses its users' ids, so those are taken as they are.
      return `${channel}:${channel === "api" ? id : id.normalize("NFKC").replace(/\.$/, "")}`;
    });
  return [...new Set(readers.filter(Boolean))].sort();
}

/** Says why this reader could never match anybody. */
export function readerProblem(
  channels: ReadonlyMap<string, Pick<ChannelDefinition, "forPrograms" | "ids">>,
  reader: string,
  locale: Locale = "en",
): string | undefined {
  if (reader === EVERYONE) return undefined;
  const [, channel = "", id = ""] = /^([^:]+):(.+)$/.exec(reader) ?? [];
  if (!id || reader.length > MAX_READER_CHARS || /\p{Cc}/u.test(id))
    return t(locale, "reader.shape", { reader });
  if (id === EVERYONE) return t(locale, "reader.star", { reader });
  if (channel === "api") return undefined;
  const config = channels.get(channel);
  if (!config)
    return t(locale, "reader.channel", { reader, channels: [...channels.keys(), "api"].join(", ") });
  const { forPrograms, ids } = config;
  if (forPrograms) return t(locale, "reader.program", { reader });
  if (!ids || [ids.person, ids.chat, ids.group].some((shape) => shape?.test(id))) return undefined;
  return t(locale, "reader.id", { reader });
}

/** Says so if the platform knows nobody by this reader's id, though it has the form of one. */
export async function unknownReader(
  { channels }: Pick<Tenant, "channels">,
  reader: string,
  locale: Locale = "en",
): Promise<string | undefined> {
  const { channel, id } = splitPerson(reader);
  return (await channels.get(channel)?.chat?.isUnknown?.(id))
    ? t(locale, "reader.id", { reader })
    : undefined;
}

export function checkReaders({ channels }: Tenant, typed: string[], locale: Locale = "en"): string[] {
  const readers = splitReaders(typed);
  if (readers.length === 0) throw new BadFields({ readers: t(locale, "readers.none") });
  for (const reader of readers) {
    const problem = readerProblem(channels, reader, locale);
    if (problem) throw new BadFields({ readers: problem });
  }
  return readers;
}

/** Reads the lists that a person typed. It may ask the platform, so it belongs in no transaction. */
export async function parseReaders(
  tenant: Tenant,
  typed: string[],
  locale: Locale = "en",
): Promise<string[]> {
  const readers = checkReaders(tenant, typed, locale);
  for (const reader of readers) {
    const { channel, id } = splitPerson(reader);
    if ((await tenant.channels.get(channel)?.shared?.routes(id)) === false)
      throw new BadFields({ readers: t(locale, "reader.unrouted", { reader }) });
    const problem = await unknownReader(tenant, reader, locale);
    if (problem) throw new BadFields({ readers: problem });
  }
  return readers;
}
