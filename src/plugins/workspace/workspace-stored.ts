import { and, eq, lt, ne, type SQL, sql } from "drizzle-orm";
import type {
  CallContext,
  ChatContext,
  Conversation,
  Erasure,
  ErasureResult,
  Tenant,
} from "../../sdk/index.ts";
import { readable, stringArray } from "../../sdk/tables.ts";
import { files } from "./tables.ts";
import { checkSize, type Workspace, within, workspacePath } from "./workspace-paths.ts";

export const MAX_FILES = 10_000;

/** What is read from files is cited by their writer, and by the conversation that they were written in. */
const sourceOfFiles = (writer: string): string => `file:${writer}`;

export function storedWorkspace(
  { tenant, conversation, actor }: ChatContext,
  cite?: CallContext["cite"],
): Workspace {
  const { db } = tenant;
  const writer = { person: files.person, sessionKey: files.sessionKey };
  const cited = <Row extends Record<keyof typeof writer, string | null>>(found: Row[]): Row[] => {
    for (const { person, sessionKey } of found)
      cite?.(...[person ?? [], sessionKey ?? []].flat().map(sourceOfFiles));
    return found;
  };
  const { audience, sessionKey } = conversation;
  const ours = and(eq(files.tenant, tenant.name), eq(files.audience, audience));
  const below = (dir: string): SQL => sql`starts_with(${files.path}, ${dir ? `${dir}/` : ""})`;
  const list: Workspace["list"] = (dir) =>
    db
      .select({ path: files.path, size: files.size, ...writer })
      .from(files)
      .where(and(ours, below(workspacePath(dir))))
      .orderBy(sql`${files.path} collate "C"`)
      .then(cited);
  return {
    list,
    resolve: workspacePath,
    async read(path) {
      const [file] = await db
        .select({ content: files.content, ...writer })
        .from(files)
        .where(and(ours, eq(files.path, workspacePath(path))))
        .then(cited);
      return file?.content;
    },
    async write(given, content) {
      const path = workspacePath(given);
      checkSize(content.length);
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
        size: content.length,
        person: actor.person ?? null,
        sessionKey,
        updatedAt: new Date(),
      };
      await db
        .insert(files)
        .values({ tenant: tenant.name, audience, path, content, ...values })
        .onConflictDoUpdate({
          target: [files.tenant, files.audience, files.path],
          set: { ...values, content: sql`excluded.content` },
        });
    },
    async remove(path) {
      await db.delete(files).where(and(ours, eq(files.path, workspacePath(path))));
    },
    async children(given) {
      const dir = workspacePath(given);
      const entries = (await list(dir)).map(({ path, size }) => {
        const [name = "", ...deeper] = within(dir, path).split("/");
        return [name, { name, size: deeper.length ? undefined : size }] as const;
      });
      if (dir && entries.length === 0) throw new Error(`Folder not found: ${given}`);
      return [...new Map(entries).values()];
    },
  };
}

/** Records the messages that brought a file, so that it is erased with any of them. */
export async function citeInFile(
  { tenant, conversation }: ChatContext,
  path: string,
  sources: string[],
): Promise<void> {
  await tenant.db
    .update(files)
    .set({ sources })
    .where(
      and(eq(files.tenant, tenant.name), eq(files.audience, conversation.audience), eq(files.path, path)),
    );
}

export async function sourcesOfFile({ tenant, conversation }: ChatContext, path: string): Promise<string[]> {
  if (tenant.server.workDir) return [];
  const [file] = await tenant.db
    .select({ sources: files.sources })
    .from(files)
    .where(
      and(
        eq(files.tenant, tenant.name),
        eq(files.audience, conversation.audience),
        eq(files.path, workspacePath(path)),
      ),
    );
  return file?.sources ?? [];
}

async function forgetFiles(tx: Tenant, sources: string[]): Promise<void> {
  const gone = await tx.db
    .delete(files)
    .where(and(eq(files.tenant, tx.name), sql`sources is not null and sources && ${stringArray(sources)}`))
    .returning({ audience: files.audience, sessionKey: files.sessionKey });
  await tx.forget(
    gone.flatMap(({ sessionKey }) => (sessionKey ? sourceOfFiles(sessionKey) : [])),
    { shownIn: gone.map(({ audience }) => ({ audience })) },
  );
}

export async function eraseFiles(tx: Tenant, erasure: Erasure): Promise<ErasureResult> {
  const remove = (which: SQL): Promise<{ audience: string }[]> =>
    tx.db
      .delete(files)
      .where(and(eq(files.tenant, tx.name), which))
      .returning({ audience: files.audience });
  if (erasure.kind === "sources") return forgetFiles(tx, erasure.sources).then(() => ({}));
  if (erasure.kind === "age") return remove(lt(files.updatedAt, erasure.before)).then(() => ({}));
  const gone = await remove(
    erasure.kind === "person" ? eq(files.person, erasure.person) : writtenIn(tx, erasure.conversation),
  );
  const audiences = [...new Set(gone.map(({ audience }) => audience))].map((audience) => ({ audience }));
  await tx.forget(
    [sourceOfFiles(erasure.kind === "person" ? erasure.person : erasure.conversation.sessionKey)],
    { shownIn: audiences },
  );
  return { found: gone.length > 0 };
}

/** The last conversation of an audience takes all of its files with it. */
function writtenIn(
  { name }: Tenant,
  { id, audience, sessionKey }: Pick<Conversation, "id" | "audience" | "sessionKey">,
): SQL {
  return sql`audience = ${audience} and (session_key = ${sessionKey}
    or not exists (select from ${readable.conversations} c where c.tenant = ${name} and c.audience = ${audience} and c.id <> ${id}))`;
}
