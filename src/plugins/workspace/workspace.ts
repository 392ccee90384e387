// Where an agent's files are: the current directory for the local commands, and otherwise the database.
import type { Effect, ToolOutput } from "../../agent/tool.ts";
import type { Db } from "../../db/database.ts";
import type { Turn } from "../../sdk/plugin.ts";
import { directoryWorkspace } from "./workspace-directory.ts";
import type { Workspace } from "./workspace-paths.ts";
import { storedWorkspace } from "./workspace-stored.ts";

export { type FileEntry, MAX_FILE_BYTES, type Workspace, workspacePath } from "./workspace-paths.ts";

/** The workspace of the turn's audience. To write, `db` must be a transaction. */
export function workspaceOf(turn: Turn, db: Db): Workspace {
  const { workDir } = turn.core.config;
  return workDir ? directoryWorkspace(workDir) : storedWorkspace(turn, db);
}

/** A change to stored files commits with its result. One to a directory cannot, so it is made at once. */
export async function changing(
  turn: Turn,
  change: (workspace: Workspace) => Promise<ToolOutput>,
): Promise<ToolOutput | Effect<Db>> {
  const { workDir } = turn.core.config;
  return workDir ? change(directoryWorkspace(workDir)) : (tx) => change(storedWorkspace(turn, tx));
}
