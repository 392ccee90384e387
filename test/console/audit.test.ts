import { readdirSync, readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { actionName } from "../../src/console/settings/audit.tsx";

it("has words for each action that the code writes to the audit log", () => {
  const root = new URL("../../src/", import.meta.url);
  const actions = readdirSync(root, { recursive: true, encoding: "utf8" })
    .filter((path) => /\.tsx?$/.test(path))
    .flatMap((path) => [
      ...readFileSync(new URL(path, root), "utf8").matchAll(/[aA]udit\([^;]*?"(\w+\.\w+)"/g),
    ])
    .map(([, action]) => action!);
  expect(actions.length).toBeGreaterThan(50);
  expect([...new Set(actions)].filter((action) => !actionName("zh", action))).toEqual([]);
});
