// Compiles the source, and adds the one build of sql.js that Talaria uses. Its package holds 30 MB of others.
import { execSync } from "node:child_process";
import { cpSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

rmSync("dist", { recursive: true, force: true });
execSync("tsc", { stdio: "inherit" });

const from = dirname(createRequire(import.meta.url).resolve("sql.js"));
const copies = { "sql-wasm.js": "sql-wasm.cjs", "sql-wasm.wasm": "sql-wasm.wasm", "../LICENSE": "LICENSE" };
for (const [name, copy] of Object.entries(copies)) cpSync(join(from, name), join("dist/sqlite", copy));
