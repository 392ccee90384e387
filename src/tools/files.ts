import { z } from "zod";
import { defineTool } from "../agent/tool.ts";
import type { Db } from "../db/database.ts";
import { cut } from "../text/clean.ts";
import type { Feature } from "../turns/feature.ts";
import { workspaceOf, workspacePath } from "./workspace.ts";

const MAX_OUTPUT_CHARS = 100_000;

const readFile = defineTool("read_file", z.object({ file_path: z.string() }));
const writeFile = defineTool("write_file", z.object({ file_path: z.string(), content: z.string() }));
const listDirectory = defineTool("list_directory", z.object({ dir_path: z.string().optional() }));

export const fileTools: Feature = {
  name: "files",
  tools: (turn) =>
    [
      readFile.bind<Db>(async ({ file_path }) => {
        const content = await workspaceOf(turn, turn.core.db).read(file_path);
        if (!content) throw new Error(`File not found: ${file_path}`);
        return cut(content.toString(), MAX_OUTPUT_CHARS);
      }),
      writeFile.bind<Db>(async ({ file_path, content }) => async (tx) => {
        await workspaceOf(turn, tx).write(file_path, Buffer.from(content));
        return `Wrote ${Buffer.byteLength(content)} bytes to ${file_path}.`;
      }),
      listDirectory.bind<Db>(async ({ dir_path = "" }) => {
        const dir = workspacePath(dir_path);
        const names = (await workspaceOf(turn, turn.core.db).list(dir)).map(({ path, size }) => {
          const [name, ...deeper] = path.slice(dir ? dir.length + 1 : 0).split("/");
          return deeper.length ? `${name}/` : `${name} (${size} bytes)`;
        });
        return cut([...new Set(names)].join("\n"), MAX_OUTPUT_CHARS) || "The folder is empty.";
      }),
    ].map((tool) => ({ tool, standard: true })),
};
