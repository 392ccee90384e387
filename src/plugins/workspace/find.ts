// Finds files by glob. A glob is a pattern too, so it is matched off the event loop.
import { posix } from "node:path";
import { lastMatches } from "../../threads/thread.ts";
import { type FileEntry, type Workspace, within } from "./workspace-paths.ts";

const MAX_GLOB_CHARS = 1000;
const USUALLY_SKIPPED = new Set([".git", "node_modules", "__pycache__", ".venv"]);

export interface Search {
  dir: string;
  /** Relative to `dir`. A file must match one, if there are any. */
  include: string[];
  exclude?: string[];
  caseSensitive?: boolean;
  gitIgnore?: boolean;
  /** Leaves out folders of dependencies and of version control. */
  defaultExcludes?: boolean;
}

async function compile(globs: string[], nocase: boolean): Promise<RegExp[]> {
  if (globs.length === 0) return [];
  const { default: picomatch } = await import("picomatch");
  return globs.map((glob) =>
    picomatch.makeRe(glob || "**", { dot: true, nocase, maxLength: MAX_GLOB_CHARS }),
  );
}

/** Whether each path passes. The last rule that matches decides. */
export async function passing(
  paths: string[],
  rules: { glob: string; keep: boolean }[],
  otherwise: boolean,
  signal: AbortSignal,
  nocase: boolean = false,
): Promise<boolean[]> {
  const patterns = await compile(
    rules.map(({ glob }) => glob),
    nocase,
  );
  return (await lastMatches(patterns, paths, signal)).map((index) => rules[index]?.keep ?? otherwise);
}

/** The rules of the workspace's own `.gitignore`, for paths from its root. */
export async function gitIgnoreRules(workspace: Workspace): Promise<{ glob: string; keep: boolean }[]> {
  const lines = (await workspace.read(".gitignore"))?.toString().split("\n") ?? [];
  return lines
    .map((line) => line.trim())
    .filter((line) => line && !line.startsWith("#"))
    .flatMap((line) => {
      const name = line.replace(/^!/, "").replace(/\/$/, "");
      const glob = name.includes("/") ? name.replace(/^\//, "") : `**/${name}`;
      return [line.endsWith("/") ? `${glob}/**/*` : glob, `${glob}/**/*`].map((each) => ({
        glob: each,
        keep: line.startsWith("!"),
      }));
    });
}

export async function findFiles(
  workspace: Workspace,
  search: Search,
  signal: AbortSignal,
): Promise<FileEntry[]> {
  const { include, exclude = [], caseSensitive = false, gitIgnore = true, defaultExcludes = true } = search;
  const dir = workspace.resolve(search.dir);
  const skipped = (name: string): boolean => defaultExcludes && USUALLY_SKIPPED.has(name);
  const all = (await workspace.list(dir, (folder) => skipped(posix.basename(folder)))).filter(
    ({ path }) => !within(dir, path).split("/").some(skipped),
  );
  const relative = (glob: string): string =>
    glob.startsWith("/") ? within(dir, workspace.resolve(glob)) : glob;
  const rules = [
    ...include.map((glob) => ({ glob: relative(glob), keep: true })),
    ...exclude.map((glob) => ({ glob: relative(glob), keep: false })),
  ];
  const wanted = await passing(
    all.map(({ path }) => within(dir, path)),
    rules,
    include.length === 0,
    signal,
    !caseSensitive,
  );
  const files = all.filter((_, index) => wanted[index]);
  const kept = await passing(
    files.map(({ path }) => path),
    gitIgnore ? await gitIgnoreRules(workspace) : [],
    true,
    signal,
  );
  return files.filter((_, index) => kept[index]);
}
