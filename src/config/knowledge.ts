// An agent's `knowledge`: folders on this machine, and documents on a channel's platform.
import { resolve } from "node:path";
import { z } from "zod";
import { httpUrl, integer, trimmedString } from "./fields.ts";
import { isRecord } from "./interpolate.ts";

/** The reader that stands for all who can talk to the agent. */
export const EVERYONE = "*";

export const readerSchema = trimmedString.pipe(
  z
    .string()
    .max(300)
    .regex(
      /^(\*|[a-z0-9][a-z0-9_-]*:[^\s,]+)$/,
      "a reader is a channel's name and an id, such as lark:ou_1, or * for everyone",
    ),
);

export interface FolderSetting {
  path: string;
  readers: string[];
}

const remoteKeys = {
  wiki: trimmedString.optional(),
  folder: trimmedString.optional(),
  links: z.array(httpUrl).min(1).optional(),
  poll_seconds: integer(1).default(600),
};

/** The one other key is a channel's type, and its value is that channel's name. */
const remoteSchema = z
  .object(remoteKeys)
  .catchall(z.unknown())
  .transform(({ wiki, folder, links, poll_seconds, ...others }, context) => {
    const refuse = (message: string, ...path: string[]): never => {
      context.addIssue({ code: "custom", message, path });
      return z.NEVER;
    };
    if ("readers" in others)
      return refuse("goes only with path. A platform gives its own readers", "readers");
    const [[type, channel] = [], ...extra] = Object.entries(others);
    if (
      !type ||
      extra.length ||
      typeof channel !== "string" ||
      [wiki, folder, links].filter(Boolean).length !== 1
    )
      return refuse(
        "must be a folder's path, { path, readers }, or { TYPE: CHANNEL } with one of wiki, folder and links",
      );
    return { type, channel: channel.trim(), wiki, folder, links, poll_seconds };
  });

export type RemoteSetting = z.infer<typeof remoteSchema>;

export function knowledgeSchema(dir: string): z.ZodType<(FolderSetting | RemoteSetting)[]> {
  const path = trimmedString.transform((value) => resolve(dir, value));
  const readers = z.array(readerSchema).min(1, "must name a reader. Leave it out to let everyone read");
  const folder = z.strictObject({ path, readers: readers.default([EVERYONE]) });
  // A union would report only that no form fits, and not the mistake in the one that was meant.
  const entry = z.unknown().transform((value, context) => {
    const parsed = !isRecord(value)
      ? path.transform((path) => ({ path, readers: [EVERYONE] })).safeParse(value)
      : ("path" in value ? folder : remoteSchema).safeParse(value);
    for (const issue of parsed.error?.issues ?? []) context.addIssue({ ...issue });
    return parsed.data ?? z.NEVER;
  });
  return z.array(entry).superRefine((entries, context) => {
    const seen = new Map<string, string>();
    for (const [index, one] of entries.entries()) {
      if (!one || !("path" in one)) continue;
      const listed = one.readers.toSorted().join();
      if ((seen.get(one.path) ?? listed) !== listed)
        context.addIssue({
          code: "custom",
          path: [index],
          message: "is listed twice, with different readers",
        });
      seen.set(one.path, listed);
    }
  });
}
