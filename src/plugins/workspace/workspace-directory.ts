// A real directory as a workspace. Neither `..` nor a symbolic link leads out of it.
import { lstat, mkdir, readdir, readFile, realpath, stat, unlink, writeFile } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { checkSize, type FileEntry, type Workspace } from "./workspace-paths.ts";

const MAX_LISTED = 100_000;

function ifMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code === "ENOENT" || error.code === "ENOTDIR") return undefined;
  throw error;
}

function inside(root: string, path: string, given: string): string {
  const part = relative(root, path);
  if (part.split(sep)[0] === ".." || isAbsolute(part)) throw new Error(`${given} is outside the workspace.`);
  return part.split(sep).join("/");
}

/** Follows every link on the part of the path that exists. */
async function followed(path: string): Promise<string> {
  const real = await realpath(path).catch(ifMissing);
  if (real) return real;
  // A write through a dangling link would create its target, wherever that is.
  if (await lstat(path).catch(ifMissing)) throw new Error(`${basename(path)} is a link to nothing.`);
  return join(await followed(dirname(path)), basename(path));
}

export function directoryWorkspace(root: string): Workspace {
  const pathOf = (given: string): string => inside(root, resolve(root, given), given);
  const locate = async (given: string): Promise<string> => {
    const real = await followed(join(root, pathOf(given)));
    inside(await realpath(root), real, given);
    return real;
  };
  return {
    resolve: pathOf,
    async read(given) {
      const path = await locate(given);
      const info = await stat(path).catch(ifMissing);
      if (!info?.isFile()) return undefined;
      checkSize(info.size);
      return readFile(path);
    },
    async write(given, content) {
      checkSize(content.length);
      const path = await locate(given);
      const info = await stat(path).catch(ifMissing);
      if (info && !info.isFile()) throw new Error(`${given} is not a file.`);
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, content);
    },
    async remove(given) {
      const path = pathOf(given);
      await unlink(join(await locate(dirname(path)), basename(path))).catch(ifMissing);
    },
    async list(dir, skip) {
      const found: FileEntry[] = [];
      const walk = async (real: string, shown: string): Promise<void> => {
        for (const entry of await readdir(real, { withFileTypes: true }).catch(() => [])) {
          const path = shown ? `${shown}/${entry.name}` : entry.name;
          if (entry.isDirectory() && !skip?.(path)) await walk(join(real, entry.name), path);
          const info = entry.isFile() && (await lstat(join(real, entry.name)).catch(ifMissing));
          if (info && found.push({ path, size: info.size }) > MAX_LISTED)
            throw new Error(`There are over ${MAX_LISTED} files here. Name a folder with fewer.`);
        }
      };
      await walk(await locate(dir), pathOf(dir));
      return found.sort((a, b) => (a.path < b.path ? -1 : 1));
    },
    async children(dir) {
      const real = await locate(dir);
      const names = await readdir(real).catch(ifMissing);
      if (!names) throw new Error(`Folder not found: ${dir}`);
      const entries = names.sort().map(async (name) => {
        const info = await lstat(join(real, name));
        return { name, size: info.isDirectory() ? undefined : info.size };
      });
      return Promise.all(entries);
    },
  };
}
