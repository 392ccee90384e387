// Reads folders of Markdown and text into sections.
import { readdirSync, realpathSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { readTextFile } from "../../config/source.ts";
import { clean, isBlank, messageOf } from "../../text/clean.ts";
import { markdownBlocks, splitMarkdown } from "../../text/split.ts";

const SECTION_CHARS = 2000;
const MAX_FILE_BYTES = 5 * 1024 * 1024;
const FRONT_MATTER = /^---[ \t]*[\r\n](?=[\w-]+:)[\s\S]*?[\r\n]---[ \t]*[\r\n]/;

export interface Section {
  file: string;
  heading: string;
  text: string;
}

/** The files under `root`, as paths from it. Hidden ones are left out. */
function filesUnder(root: string, report: (problem: string) => void): string[] {
  const visited = new Set<string>();
  const walk = (path: string): string[] => {
    const full = join(root, path);
    try {
      const stats = statSync(full);
      if (!stats.isDirectory()) return stats.isFile() ? [path] : [];
      const real = realpathSync(full);
      if (visited.has(real)) return [];
      visited.add(real);
      const names = readdirSync(full).filter((name) => !name.startsWith(".") && name !== "node_modules");
      return names.sort().flatMap((name) => walk(path ? `${path}/${name}` : name));
    } catch (error) {
      report(`Cannot read ${full}: ${messageOf(error)}`);
      return [];
    }
  };
  return walk("");
}

export function readSections(folders: string[], report: (problem: string) => void): Section[] {
  return folders.flatMap((folder) =>
    filesUnder(folder, report).flatMap((path) => {
      const full = join(folder, path);
      try {
        if (!/\.(md|markdown|mdx|txt|text)$/i.test(full))
          throw new Error(`${full} is not a Markdown or text file.`);
        if (statSync(full).size > MAX_FILE_BYTES) throw new Error(`${full} is over 5 MiB.`);
        const text = readTextFile(full);
        if (text.includes("\0")) throw new Error(`${full} is not UTF-8 text. Save it as UTF-8.`);
        return sectionsOf([basename(folder), path].filter(Boolean).join("/"), clean(text));
      } catch (error) {
        report(messageOf(error));
        return [];
      }
    }),
  );
}

/** A section's heading is the path of headings above it. */
export function sectionsOf(file: string, source: string): Section[] {
  const markdown = !/\.te?xt$/i.test(file);
  const text = markdown ? source.replace(FRONT_MATTER, "") : source;
  const sections: Section[] = [];
  const trail: string[] = [];
  let start = 0;
  const close = (end: number): void => {
    const body = text.slice(start, end).trim();
    if (isBlank(body)) return;
    const heading = trail.filter(Boolean).join(" > ");
    for (const part of splitMarkdown(body, ({ length }) => length <= SECTION_CHARS))
      sections.push({ file, heading, text: part });
  };
  for (const block of markdown ? markdownBlocks(text) : []) {
    if (block.type !== "heading") continue;
    close(block.position?.start.offset ?? start);
    trail.length = block.depth - 1;
    trail.push(
      text.slice(
        block.children[0]?.position?.start.offset ?? 0,
        block.children.at(-1)?.position?.end.offset ?? 0,
      ),
    );
    start = block.position?.end.offset ?? start;
  }
  close(text.length);
  return sections;
}
