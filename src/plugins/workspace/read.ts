// The tools that read files.

import { posix } from "node:path";
import { z } from "zod";
import { MAX_OUTPUT_CHARS } from "../../agent/output.ts";
import type { CallContext, ToolOutput, ToolTemplate } from "../../agent/tool.ts";
import { toolTemplate } from "../../agent/tool.ts";
import type { Tool } from "../../sdk/plugin.ts";
import { cut, head } from "../../text/clean.ts";
import { MAX_IMAGE_BYTES, mediaTypeOf } from "../../text/media.ts";
import { matchingLines } from "../../threads/thread.ts";
import { findFiles, gitIgnoreRules, passing } from "./find.ts";
import { MAX_FILE_BYTES, type Workspace } from "./workspace-paths.ts";

const PAGE_LINES = 2000;
const PAGE_CHARS = MAX_OUTPUT_CHARS - 1000;
const MAX_MATCHES = 200;
const MAX_NAMES = 1000;
const MAX_SEARCHED_BYTES = 64 * 1024 * 1024;

const count = z.number().min(0).optional();
const globs = z.union([z.array(z.string()), z.string().transform((glob) => [glob])]);
const filtering = z
  .object({ respect_git_ignore: z.boolean().optional() })
  .optional()
  .describe("Whether to follow .gitignore.");

export const filePath = z.string().describe("A path in the workspace.");
const folder = z.string().optional().describe("A folder. Default: the workspace's root.");

const readFile = toolTemplate(
  "read_file",
  z.object({
    file_path: filePath,
    offset: count.describe("Lines to skip."),
    limit: count.describe("Lines to read."),
  }),
);
const readVisualFile = toolTemplate("read_visual_file", z.object({ file_path: filePath }));
const listDirectory = toolTemplate(
  "list_directory",
  z.object({
    dir_path: folder,
    ignore: z.array(z.string()).optional().describe("Globs to leave out."),
    show_hidden: z.boolean().optional().describe("Default true."),
    file_filtering_options: filtering,
  }),
);
const glob = toolTemplate(
  "glob",
  z.object({
    pattern: z.string().describe("A glob, such as **/*.md."),
    dir_path: folder,
    case_sensitive: z.boolean().optional(),
    respect_git_ignore: z.boolean().optional(),
  }),
);
const searchFileContent = toolTemplate(
  "search_file_content",
  z.object({
    pattern: z.string().describe("A regular expression."),
    dir_path: folder,
    include: z.string().optional().describe("A glob for the files to search."),
  }),
);
const readManyFiles = toolTemplate(
  "read_many_files",
  z.object({
    include: globs.describe("Paths or globs."),
    exclude: globs.optional().describe("Globs to leave out."),
    recursive: z.boolean().optional(),
    useDefaultExcludes: z.boolean().optional(),
    file_filtering_options: filtering,
  }),
);

export async function mustRead(workspace: Workspace, path: string): Promise<Buffer> {
  const content = await workspace.read(path);
  if (!content) throw new Error(`File not found: ${path}`);
  return content;
}

function isBinary(content: Buffer): boolean {
  return content.subarray(0, 8000).includes(0);
}

function listing(lines: string[], max: number, none: string): string {
  const more = lines.length > max ? [`[Only the first ${max} are shown.]`] : [];
  return [...lines.slice(0, max), ...more].join("\n") || none;
}

function page(content: Buffer, offset: number, limit: number): string {
  const lines = new TextDecoder().decode(content).split(/(?<=\n)/);
  if (offset >= lines.length) throw new Error(`The file has only ${lines.length} lines.`);
  const taken: string[] = [];
  let room = PAGE_CHARS;
  for (const line of lines.slice(offset, offset + limit)) {
    if (line.length > room && taken.length) break;
    taken.push(line.length > room ? `${head(line, room)} [The rest of this line is left out.]` : line);
    room -= line.length;
  }
  const end = offset + taken.length;
  const more =
    end < lines.length
      ? `\n[Lines ${offset + 1}-${end} of ${lines.length}. Continue with offset ${end}.]`
      : "";
  return taken.join("") + more || "The file is empty.";
}

/** `open` gives the workspace as one call sees it, citing what that call reads. */
export function readingTools(open: (context: CallContext) => Workspace): Tool[] {
  const bind = <Input>(
    template: ToolTemplate<Input>,
    run: (workspace: Workspace, input: Input, context: CallContext) => Promise<ToolOutput>,
  ): Tool => template.bind((input, context) => run(open(context), input, context));
  return [
    bind(readFile, async (workspace, { file_path, offset = 0, limit }) => {
      const content = await mustRead(workspace, file_path);
      if (isBinary(content))
        throw new Error(`${file_path} is not UTF-8 text. It has ${content.length} bytes.`);
      return page(content, Math.floor(offset), Math.ceil(limit || PAGE_LINES));
    }),
    bind(readVisualFile, async (workspace, { file_path }) => {
      const content = await mustRead(workspace, file_path);
      const mediaType = mediaTypeOf(content);
      if (!mediaType) throw new Error(`${file_path} is not a PNG, JPEG, GIF, WebP or PDF file.`);
      if (content.length > MAX_IMAGE_BYTES)
        throw new Error(`${file_path} has over ${MAX_IMAGE_BYTES} bytes.`);
      return [
        { type: "media", mediaType, data: content.toString("base64"), name: posix.basename(file_path) },
      ];
    }),
    bind(
      listDirectory,
      async (
        workspace,
        { dir_path = "", ignore = [], show_hidden = true, file_filtering_options },
        { signal },
      ) => {
        const dir = workspace.resolve(dir_path);
        const entries = (await workspace.children(dir)).filter(
          ({ name }) => show_hidden || !name.startsWith("."),
        );
        const rules = [
          ...(file_filtering_options?.respect_git_ignore ? await gitIgnoreRules(workspace) : []),
          ...ignore.flatMap((pattern) =>
            [`**/${pattern}`, `**/${pattern}/-`].map((each) => ({ glob: each, keep: false })),
          ),
        ];
        // A folder is ignored if a file in it would be.
        const paths = entries.map(({ name, size }) => posix.join(dir, name, size === undefined ? "-" : ""));
        const kept = await passing(paths, rules, true, signal);
        const lines = entries
          .filter((_, index) => kept[index])
          .map(({ name, size }) => (size === undefined ? `${name}/` : `${name} (${size} bytes)`));
        return listing(lines, MAX_NAMES, "The folder is empty.");
      },
    ),
    bind(
      glob,
      async (workspace, { pattern, dir_path = "", case_sensitive, respect_git_ignore }, { signal }) => {
        const search = {
          dir: dir_path,
          include: [pattern],
          caseSensitive: case_sensitive,
          gitIgnore: respect_git_ignore,
        };
        const files = await findFiles(workspace, search, signal);
        return listing(
          files.map(({ path }) => path),
          MAX_NAMES,
          "No file matches.",
        );
      },
    ),
    bind(searchFileContent, async (workspace, { pattern, dir_path = "", include }, { signal }) => {
      const expression = new RegExp(pattern.replace(/^\(\?i\)/, ""), "i");
      const wanted = include ? [include.includes("/") ? include : `**/${include}`] : [];
      const single = dir_path ? await workspace.read(dir_path) : undefined;
      const files = single
        ? [{ path: workspace.resolve(dir_path), size: single.length }]
        : await findFiles(workspace, { dir: dir_path, include: wanted }, signal);
      const texts: string[] = [];
      let [room, unread] = [MAX_SEARCHED_BYTES, 0];
      for (const { path, size } of files) {
        signal.throwIfAborted();
        const content = size <= Math.min(room, MAX_FILE_BYTES) ? await workspace.read(path) : undefined;
        if (!content) unread++;
        room -= content?.length ?? 0;
        texts.push(content && !isBinary(content) ? new TextDecoder().decode(content) : "");
      }
      const matches = await matchingLines(expression, texts, MAX_MATCHES + 1, signal);
      const lines = matches.map(({ at, number, line }) => `${files[at]?.path}:${number}: ${cut(line, 400)}`);
      const notice = unread
        ? `\n[${unread} files were not searched, for their size. Narrow the search.]`
        : "";
      return listing(lines, MAX_MATCHES, "No line matches.") + notice;
    }),
    bind(
      readManyFiles,
      async (workspace, { include, exclude = [], recursive = true, ...options }, { signal }) => {
        const withContents = (pattern: string, below: string): string[] =>
          pattern.includes("*") ? [pattern] : [pattern, posix.join(pattern, below)];
        const search = {
          dir: "",
          include: include.flatMap((pattern) => withContents(pattern, recursive ? "**" : "*")),
          exclude: exclude.flatMap((pattern) => withContents(pattern, "**")),
          defaultExcludes: options.useDefaultExcludes,
          gitIgnore: options.file_filtering_options?.respect_git_ignore,
        };
        const sections: string[] = [];
        const unread: string[] = [];
        let room = PAGE_CHARS - 5000;
        for (const { path, size } of await findFiles(workspace, search, signal)) {
          const content = size + path.length < room ? await workspace.read(path) : undefined;
          if (content && !isBinary(content)) {
            sections.push(`--- ${path} ---\n${new TextDecoder().decode(content)}`);
            room -= size + path.length + 10;
          } else unread.push(path);
        }
        if (unread.length)
          sections.push(`[Left out, as binary or for lack of room: ${cut(unread.join(", "), 4000)}]`);
        return sections.join("\n") || "No file matches.";
      },
    ),
  ];
}
