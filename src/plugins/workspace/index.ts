import type { Feature } from "../../sdk/plugin.ts";
import { editingTools } from "./edit.ts";
import { readingTools } from "./read.ts";
import { withSkillFiles } from "./skill-files.ts";
import { workspaceOf } from "./workspace.ts";

/** Every request pays for these, so they are few. */
const STANDARD = new Set(["read_file", "write_file", "replace", "list_directory"]);

export const fileTools: Feature = {
  name: "files",
  tools: (turn) =>
    [
      ...readingTools(withSkillFiles(turn, workspaceOf(turn, turn.core.db))).map((tool) => ({
        ...tool,
        parallel: true,
      })),
      ...editingTools(turn).map((tool) => ({ ...tool, external: !!turn.core.config.workDir })),
    ].map((tool) => ({ tool, standard: STANDARD.has(tool.spec.name) })),
};
