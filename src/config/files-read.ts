// Remembers which files the settings came from, so that a change to any of them can be noticed.
import { statSync } from "node:fs";
import { resolve } from "node:path";

/** Each file's stamp, taken just before it was read. */
export type FilesRead = Map<string, string>;

const recordings = new Set<FilesRead>();

/** It follows links, since Kubernetes replaces a mounted secret by moving one. */
export function stampOf(file: string): string {
  try {
    const { ino, size, mtimeMs, ctimeMs } = statSync(file);
    return [ino, size, mtimeMs, ctimeMs].join();
  } catch {
    return "missing";
  }
}

export function noteRead(file: string): void {
  for (const files of recordings) if (!files.has(resolve(file))) files.set(resolve(file), stampOf(file));
}

/** Adds to `files` every file that `read` tries to read, even if it then fails. */
export async function recordReads<T>(files: FilesRead, read: () => Promise<T>): Promise<T> {
  recordings.add(files);
  try {
    return await read();
  } finally {
    recordings.delete(files);
  }
}
