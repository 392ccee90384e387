// The rules of docs/architecture.md that are about SQL, which the import rules cannot see.
import { readdirSync, readFileSync } from "node:fs";
import { expect, it } from "vitest";

const files = (readdirSync("src", { recursive: true }) as string[]).filter((path) => /\.tsx?$/.test(path));
const holding = (pattern: RegExp, among: RegExp) =>
  files.filter((path) => among.test(path) && pattern.test(readFileSync(`src/${path}`, "utf8")));

it("writes conversations, messages, turns and steps only in kernel/conversations", () => {
  const tables = "(conversations|messages|turns|steps)";
  const writes = new RegExp(
    `(insert into|update|delete from) talaria\\.${tables}\\b|\\.(insert|update|delete)\\(${tables}\\)`,
  );
  expect(holding(writes, /^kernel\/conversations\//).length).toBeGreaterThan(0);
  expect(holding(writes, /^(?!kernel\/conversations\/)/)).toEqual([]);
});

it("keeps the kernel's tables out of the plug-ins' SQL", () => {
  const names = files
    .filter((path) => /^kernel\/.*tables\.ts$/.test(path))
    .flatMap((path) =>
      [...readFileSync(`src/${path}`, "utf8").matchAll(/talaria\.table\(\s*"(\w+)"/g)].map(
        ([, name]) => name,
      ),
    );
  expect(names).toEqual(expect.arrayContaining(["messages", "outbox", "usage"]));
  expect(holding(new RegExp(`talaria\\.(${names.join("|")})\\b`), /^(plugins|search)\//)).toEqual([]);
});
