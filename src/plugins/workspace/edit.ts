// The tools that change files.

import { isUtf8 } from "node:buffer";
import {
  defineTool,
  fileBytes,
  type InTransaction,
  type Tool,
  type ToolDefinition,
  type Turn,
  z,
} from "../../sdk/index.ts";
import { applyHunks, type FileChange, parsePatch } from "./patch.ts";
import { filePath, mustRead } from "./read.ts";
import { fileTool, workspaceOf } from "./workspace.ts";
import { checkSize, type Workspace } from "./workspace-paths.ts";

const writeFile = fileTool(
  "write_file",
  z.object({ file_path: filePath, content: z.string().describe("The whole new text.") }),
);
const applyPatch = fileTool("apply_patch", z.object({ input: z.string().describe("The whole patch.") }));
const replacement = z.object({
  file_path: filePath,
  old_string: z.string().describe("The exact text to find."),
  new_string: z.string().describe("What takes its place."),
  expected_replacements: z.number().min(1).optional().describe("How often it occurs. Default 1."),
});
const replace = fileTool("replace", replacement);

export function editingTools(turn: Turn): Tool[] {
  const { workDir } = turn.tenant.server;
  // A change to stored files commits with its result. One to a directory cannot, so it is made at once.
  const commit = (
    change: (workspace: Workspace) => Promise<string>,
  ): Promise<string> | InTransaction<string> =>
    workDir ? change(workspaceOf(turn)) : (tenant) => change(workspaceOf({ ...turn, tenant }));
  const bind = <Input>(
    tool: Omit<ToolDefinition<Input>, "run">,
    change: (workspace: Workspace, input: Input) => Promise<string>,
  ): Tool =>
    defineTool({
      repeatable: !workDir,
      ...tool,
      run: (input) => commit((workspace) => change(workspace, input)),
    });
  return [
    defineTool({
      repeatable: !workDir,
      ...writeFile,
      async run({ file_path, content }, { signal }) {
        const bytes = await fileBytes(file_path, content, { signal, tenant: turn.tenant.name });
        return commit(async (workspace) => {
          await workspace.write(file_path, bytes);
          return `Wrote ${bytes.length} bytes to ${file_path}.`;
        });
      },
    }),
    bind(replace, replaceIn),
    bind(applyPatch, async (workspace, { input }) => applyChanges(workspace, parsePatch(input))),
  ];
}

/** Text in any other encoding would be damaged by an edit. */
function editable(content: Buffer, path: string): string {
  if (!isUtf8(content)) throw new Error(`${path} is not UTF-8 text, so it cannot be edited.`);
  return content.toString();
}

async function replaceIn(workspace: Workspace, input: z.infer<typeof replacement>): Promise<string> {
  const { file_path, old_string, new_string, expected_replacements = 1 } = input;
  if (old_string === "") {
    if ((await workspace.read(file_path))?.length)
      throw new Error(`${file_path} exists, so old_string must not be empty.`);
    await workspace.write(file_path, Buffer.from(new_string));
    return `Created ${file_path}.`;
  }
  const text = editable(await mustRead(workspace, file_path), file_path);
  const crlf = (given: string): string => given.replace(/\r?\n/g, "\r\n");
  const windows = text.includes("\r\n") && text.includes(crlf(old_string));
  const pieces = text.split(windows ? crlf(old_string) : old_string);
  const found = pieces.length - 1;
  if (found !== expected_replacements)
    throw new Error(
      `Expected ${expected_replacements} of old_string in ${file_path} and found ${found}. Nothing was changed.`,
    );
  checkSize(text.length + found * (new_string.length - old_string.length));
  await workspace.write(file_path, Buffer.from(pieces.join(windows ? crlf(new_string) : new_string)));
  return `Made ${found} replacement${found > 1 ? "s" : ""} in ${file_path}.`;
}

/** Works out every file before writing any, so a hunk that does not fit changes nothing. */
async function applyChanges(workspace: Workspace, changes: FileChange[]): Promise<string> {
  const planned = new Map<string, Buffer | undefined>();
  const current = async (path: string): Promise<Buffer | undefined> =>
    planned.has(path) ? planned.get(path) : workspace.read(path);
  const report: string[] = [];
  for (const change of changes) {
    const path = workspace.resolve(change.path);
    const content = await current(path);
    if (change.action === "add") {
      planned.set(path, Buffer.from(change.content));
      report.push(`${content ? "Replaced" : "Added"} ${path}`);
      continue;
    }
    if (!content) throw new Error(`File not found: ${change.path}`);
    planned.set(path, undefined);
    if (change.action === "delete") {
      report.push(`Deleted ${path}`);
      continue;
    }
    const target = workspace.resolve(change.moveTo ?? path);
    if (await current(target)) throw new Error(`${target} exists, so ${path} cannot move there.`);
    const { hunks } = change;
    planned.set(
      target,
      hunks.length ? Buffer.from(applyHunks(editable(content, path), hunks, path)) : content,
    );
    report.push(target === path ? `Updated ${path}` : `Moved ${path} to ${target}`);
  }
  // A directory has no rollback, so nothing is deleted until all is written.
  for (const [path, content] of planned) if (content) await workspace.write(path, content);
  for (const [path, content] of planned) if (!content) await workspace.remove(path);
  return report.join("\n");
}
