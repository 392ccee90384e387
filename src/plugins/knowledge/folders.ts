// Lists and reads the files of a folder on this machine.
import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { basename, extname, join, sep } from "node:path";
import type { Listing } from "../../channels/library.ts";
import { MAX_DOCUMENT_BYTES, UnreadableDocument } from "../../documents/index.ts";
import { messageOf } from "../../text/clean.ts";
import { MIB } from "../../text/numbers.ts";
import type { Folder } from "./sources.ts";

/** Hidden files, and those that Office and file managers leave behind. */
const LITTER = /^(\.|~\$|(node_modules|__MACOSX|Thumbs\.db|desktop\.ini)$)/i;
/** Other files, such as settings and keys, are not for sharing just because they are text. Old formats get their own reason. */
const DOCUMENT_TYPES =
  /^\.(md|markdown|mdx|te?xt|[ct]sv|x?html?|pdf|(doc|xls|ppt)[xm]?|rtf|od[tsp]|png|jpe?g|gif|webp)$/i;

/** Throws if the folder itself cannot be listed. A document's key is its path from the folder. */
export async function listFolder({ path: root, label, all }: Folder, signal?: AbortSignal): Promise<Listing> {
  const listing: Listing = { documents: [], gaps: [] };
  const real = new Map(
    await Promise.all(all.map(async (path) => [path, await realpath(path).catch(() => path)] as const)),
  );
  const within = (path: string, folder: string): boolean => path === folder || path.startsWith(folder + sep);
  const own = real.get(root) ?? root;
  /** A link into another listed folder does not give that one's files these readers. */
  const isAnothers = (full: string, target: string): boolean =>
    [...real].some(
      ([path, folder]) =>
        path !== root &&
        (path === full ||
          (folder !== own && within(target, folder) && !(within(own, folder) && within(target, own)))),
    );
  const visited = new Set<string>();
  const walk = async (key: string): Promise<void> => {
    signal?.throwIfAborted();
    const full = join(root, key);
    try {
      const [stats, target] = await Promise.all([stat(full), realpath(full)]);
      if (isAnothers(full, target)) return;
      if (stats.isFile()) {
        const name = [label, key].filter(Boolean).join("/");
        listing.documents.push({ key, name, version: `${stats.size}:${stats.mtimeMs}` });
      }
      if (!stats.isDirectory() || visited.has(target)) return;
      visited.add(target);
      for (const name of (await readdir(full)).sort())
        if (!LITTER.test(name)) await walk(key ? `${key}/${name}` : name);
    } catch (error) {
      const problem = `Cannot read ${full}: ${messageOf(error)}`;
      if (!key || signal?.aborted) throw new Error(problem);
      listing.gaps.push({ under: key, problem });
    }
  };
  await walk("");
  return listing;
}

export async function folderContent({ path }: Folder, key: string): Promise<{ name: string; bytes: Buffer }> {
  const full = join(path, key);
  if (!DOCUMENT_TYPES.test(extname(full)))
    throw new UnreadableDocument(
      "Files of this type are skipped. PDF, DOCX, XLSX, PPTX, CSV, HTML, Markdown and text are read.",
    );
  if ((await stat(full)).size > MAX_DOCUMENT_BYTES)
    throw new UnreadableDocument(`It is over ${MAX_DOCUMENT_BYTES / MIB} MiB. Split it into smaller files.`);
  return { name: basename(full), bytes: await readFile(full) };
}
