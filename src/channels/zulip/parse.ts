import { unescape as percentDecoded } from "node:querystring";
import { z } from "zod";
import { afterMention, proseOf } from "../../sdk/chat.ts";
import type { ChatTarget, Incoming } from "../../sdk/index.ts";
import { cut, isBlank } from "../../sdk/text.ts";

export const zulipMessage = z.object({
  id: z.number().int(),
  type: z.string(),
  sender_id: z.number().int(),
  sender_email: z.string(),
  sender_full_name: z.string(),
  sender_realm_str: z.string().optional(),
  content: z.string(),
  subject: z.string().max(200).default(""),
  stream_id: z.number().int().nullish(),
  display_recipient: z.union([
    z.string(),
    z.array(z.object({ id: z.number().int(), email: z.string().optional() })),
  ]),
  timestamp: z.number().default(0),
  last_edit_timestamp: z.number().optional(),
  flags: z.array(z.string()).default([]),
});

export type ZulipMessage = z.infer<typeof zulipMessage>;

/** The server's own bots, such as the e-mail gateway, belong to this organisation. */
export const SYSTEM_REALM = "zulipinternal";

export function isNotice({ sender_realm_str, sender_email }: ZulipMessage): boolean {
  return sender_realm_str === SYSTEM_REALM && !sender_email.startsWith("emailgateway@");
}

export const messagePage = z.object({
  messages: z.array(zulipMessage),
  found_newest: z.boolean().default(true),
});

/** Without these, a fetch returns HTML and renames the empty topic. */
export const RAW = { apply_markdown: false, allow_empty_topic_name: true };

export const zulipUser = z.object({
  user_id: z.number(),
  full_name: z.string(),
  email: z.string().optional(),
  is_bot: z.boolean().default(false),
});

export type ZulipUser = z.infer<typeof zulipUser>;

/** `messageId` is the message being answered. */
export const zulipAddress = z.union([
  z.object({
    streamId: z.number(),
    /** The stream's name when the message was sent. */
    stream: z.string().optional(),
    topic: z.string(),
    thread: z.string().optional(),
    messageId: z.number().default(0),
    detached: z.boolean().optional(),
  }),
  z.object({ userIds: z.array(z.number()), messageId: z.number().default(0) }),
]);

export type ZulipAddress = z.infer<typeof zulipAddress>;

const uploadRef = z.object({
  name: z.string(),
  path: z.string(),
  /** The message that names it. A path in code, or a bare one, is no link and so opens the file to nobody. */
  from: z
    .object({
      messageId: z.number(),
      senderId: z.number(),
      isLink: z.boolean(),
      streamId: z.number().optional(),
      userIds: z.array(z.number()).optional(),
    })
    .optional(),
});

export type UploadRef = z.infer<typeof uploadRef>;

export const zulipRefs = z.array(uploadRef);

/** The id of a thread or an audience ends in its stream's era, after the first. See eras.ts. */
export const inEra = (id: string, era: number): string => (era ? `${id}~${era}` : id);
export const eraIn = (id: string = ""): number => Number(id.split("~")[1] ?? 0);

export function targetOf(address: ZulipAddress): ChatTarget {
  if ("streamId" in address) {
    const { streamId, thread } = address;
    return {
      scope: { kind: "group", audience: ["stream", inEra(String(streamId), eraIn(thread))], thread },
      chatIds: [`stream:${streamId}`],
      address,
    };
  }
  const { userIds } = address;
  return {
    scope: { kind: userIds.length > 1 ? "group" : "dm", audience: ["dm", userIds.join(",")] },
    chatIds: [],
    address,
  };
}

/** A link to an upload, in brackets or bare. */
const UPLOAD =
  /(?:!?\[([^[\]\n]{0,255})\]\()?(?<![^\s(<])(https?:\/\/[^\s/()]+)?(\/user_uploads\/(?:[^\s()<>?#]|\([^\s()]*\))+)\)?/g;
/** What Zulip's "quote message" writes. */
const QUOTE =
  /^@_\*\*([^*|\n]*)(?:\|\d+)?\*\* \[[^\]\n]*\]\([^)\n]*\)[^\n]*\n(`{3,}) ?quote\n([\s\S]*?)\n\2$/gm;

export function textOf(content: string, bot: ZulipUser): string {
  const quoted = (_: string, name: string, __: string, said: string): string =>
    `${name} said:\n${said.replace(/^/gm, "> ")}`;
  return withoutLeadingMention(content.replaceAll("\r\n", "\n").replace(QUOTE, quoted), bot);
}

export function toIncoming(
  site: string,
  message: ZulipMessage,
  bot: ZulipUser,
  human: boolean,
  thread?: string,
): Incoming {
  const { id: messageId, display_recipient: recipients } = message;
  const text = textOf(message.content, bot);
  const quoted = /^@_\*\*[^\n]*?\/near\/(\d+)\)/m.exec(message.content)?.[1];
  const direct = typeof recipients !== "string";
  const place = direct
    ? { userIds: recipients.map(({ id }) => id).sort((a, b) => a - b) }
    : { streamId: message.stream_id ?? 0 };
  const uploads = uploadsIn(text, site);
  const links = new Set(uploads.length ? linksIn(text, site) : []);
  const refs = uploads.map(({ name, path }) => ({
    name,
    path,
    from: { messageId, senderId: message.sender_id, isLink: links.has(path), ...place },
  }));
  return {
    ...targetOf(
      direct
        ? {
            userIds: recipients
              .map(({ id }) => id)
              .filter((id) => id !== bot.user_id)
              .sort((a, b) => a - b),
            messageId,
          }
        : { streamId: message.stream_id ?? 0, stream: recipients, topic: message.subject, thread, messageId },
    ),
    sourceId: String(messageId),
    sender: {
      id: String(message.sender_id),
      name: message.sender_full_name,
      aliases: [message.sender_email],
      human,
    },
    text,
    // Whoever adds the bot to a DM is talking to it, as Zulip's outgoing webhooks also assume.
    addressed: direct || message.flags.includes("mentioned"),
    mentionsOthers: /(?<!\S)@\*/.test(text),
    // Zulip has no threads under a message. A topic starts from one by quoting it.
    threadRootId: quoted,
    replyTo: quoted,
    attachmentOnly: refs.length > 0 && isBlank(text.replace(UPLOAD, "")),
    extra: refs.length ? { refs } : undefined,
  };
}

/** Only this site's. The bot's key goes with the request, so the path may not lead to another endpoint. */
export function uploadsIn(text: string, site: string): { name: string; path: string }[] {
  const { origin } = new URL(site);
  const found = new Map<string, string>();
  for (const [, label, host = origin, written = ""] of text.matchAll(UPLOAD)) {
    const path = new URL(written, origin).pathname;
    // A path that is not plain could name one file to Zulip's Markdown and another to its downloads.
    const plain =
      /^\/user_uploads\/(\d+|unk)\//.test(path) && !/%2f|%5c|\\|\/(\.|%2e){1,2}(\/|$)/i.test(written);
    if (host.toLowerCase() === origin && plain)
      found.set(path, cut(label?.includes(".") ? label : (path.split("/").at(-1) ?? ""), 255));
  }
  return [...found].map(([path, name]) => ({ name, path }));
}

function linksIn(text: string, site: string): string[] {
  return proseOf(text)
    .flatMap((span) => [...text.slice(...span).matchAll(UPLOAD)])
    .flatMap(([written, label, host]) => (label !== undefined || host ? uploadsIn(written, site) : []))
    .map(({ path }) => path);
}

/** The same for every spelling of an upload's path. */
export function fileKey(path: string): string {
  return percentDecoded(path);
}

interface Mentioned {
  name: string;
  /** Zulip writes it only where two people share a name. */
  id?: number;
}

/** The people mentioned by name, outside code and quotes. */
function mentionsIn(content: string): Mentioned[] {
  if (!content.includes("@**")) return [];
  const prose = proseOf(content)
    .map((span) => content.slice(...span))
    .join("")
    .replace(/^ *>.*/gm, "");
  return [...prose.matchAll(/(?<![^\s'"({[/<])@\*\*([^*|\n]*)(?:\|(\d+))?\*\*/g)].map(
    ([, name = "", id]) => ({ name, id: id ? Number(id) : undefined }),
  );
}

/** The bot under the name that this message calls it. It may have been renamed since, or a moment before. */
export function asMentioned(bot: ZulipUser, content: string, flags: string[]): ZulipUser {
  const [only, other] = flags.includes("mentioned") && !/@\*[^*]/.test(content) ? mentionsIn(content) : [];
  return only && !other && !only.id ? { ...bot, full_name: only.name } : bot;
}

export function mentions(content: string, bot: ZulipUser): boolean {
  return mentionsIn(content).some(({ name, id }) => isBot(name, id, bot));
}

/** The people other than the bot. A wildcard names nobody. */
export function othersIn(content: string, bot: ZulipUser): Mentioned[] {
  const wildcards = ["all", "everyone", "channel", "stream", "topic"];
  return mentionsIn(content).filter(
    ({ name, id }) => !isBot(name, id, bot) && (id || !wildcards.includes(name)),
  );
}

function isBot(name: string | undefined, id: string | number | undefined, bot: ZulipUser): boolean {
  return id && bot.user_id ? Number(id) === bot.user_id : name?.toLowerCase() === bot.full_name.toLowerCase();
}

function withoutLeadingMention(content: string, bot: ZulipUser): string {
  const [mention, name, id] = /^\s*@_?\*\*([^*|\n]*)(?:\|(\d+))?\*\*/.exec(content) ?? [];
  return mention && isBot(name, id, bot) ? afterMention(content.slice(mention.length)) : content;
}
