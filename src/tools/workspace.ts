import { posix } from "node:path";
import { and, eq, ne, type SQL, sql } from "drizzle-orm";
import type { Db } from "../db/database.ts";
import { files } from "../db/schema/files.ts";
import type { Turn } from "../turns/feature.ts";

export const MAX_FILE_BYTES = 30 * 1024 * 1024;
const MAX_FILES = 10_000;
const MAX_PATH_BYTES = 1024;

export interface FileEntry {
  path: string;
  size: number;
}

/** Files by path from the workspace's root. No path leads out of it. */
export interface Workspace {
  read(path: string): Promise<Buffer | undefined>;
  write(path: string, content: Buffer): Promise<void>;
  /** Every file below `dir`, at any depth, by path. */
  list(dir: string): Promise<FileEntry[]>;
}

/** The path without dots or a leading slash. The root is `""`. */
export function workspacePath(given: string): string {
  const path = posix.normalize(given.replaceAll("\\", "/").replace(/^\/+/, "")).replace(/\/$/, "");
  if (path === ".." || path.startsWith("../")) throw new Error(`${given} is outside the workspace.`);
  if (Buffer.byteLength(path) > MAX_PATH_BYTES)
    throw new Error(`A path may have at most ${MAX_PATH_BYTES} bytes.`);
  return path === "." ? "" : path;
}

/** The workspace of the turn's audience. To write, `db` must be a transaction. */
export function workspaceOf({ tenant, conversation, people }: Turn, db: Db): Workspace {
  const { audience, sessionKey } = conversation;
  const ours = and(eq(files.tenant, tenant.name), eq(files.audience, audience));
  const below = (dir: string): SQL => sql`starts_with(${files.path}, ${dir ? `${dir}/` : ""})`;
  return {
    async read(path) {
      const [file] = await db
        .select({ content: files.content })
        .from(files)
        .where(and(ours, eq(files.path, workspacePath(path))));
      return file?.content;
    },
    async write(given, content) {
      const path = workspacePath(given);
      if (content.length > MAX_FILE_BYTES)
        throw new Error(`A file may have at most ${MAX_FILE_BYTES} bytes.`);
      // Threads of one group share the quota and may write at the same time.
      await db.execute(sql`select pg_advisory_xact_lock(hashtext(${tenant.name}), hashtext(${audience}))`);
      const [others] = await db
        .select({
          bytes: sql<number>`coalesce(sum(${files.size}), 0)::bigint`,
          count: sql<number>`count(*)::int`,
          clash: sql<boolean | null>`bool_or(${below(path)} or starts_with(${path}, ${files.path} || '/'))`,
        })
        .from(files)
        .where(and(ours, ne(files.path, path)));
      if (!path || others?.clash) throw new Error(`${given} is a folder, or lies under a file.`);
      const quota = tenant.limits.workspace_bytes;
      if ((others?.bytes ?? 0) + content.length > quota || (others?.count ?? 0) >= MAX_FILES) {
        throw new Error(`The workspace is full: its quota is ${quota} bytes in ${MAX_FILES} files.`);
      }
      const values = {
        content,
        size: content.length,
        person: people.at(-1) ?? null,
        sessionKey,
        updatedAt: new Date(),
      };
      await db
        .insert(files)
        .values({ tenant: tenant.name, audience, path, ...values })
        .onConflictDoUpdate({ target: [files.tenant, files.audience, files.path], set: values });
    },
    list: (dir) =>
      db
        .select({ path: files.path, size: files.size })
        .from(files)
        .where(and(ours, below(workspacePath(dir))))
        .orderBy(sql`${files.path} collate "C"`),
  };
}
