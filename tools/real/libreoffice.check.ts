// Needs: soffice

import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { openTables } from "../../src/documents/tables/open.ts";
import { fileBytes } from "../../src/documents/write.ts";
import { scratchDir } from "../../test/support/storage.ts";

const dir = scratchDir();
const caller = { signal: new AbortController().signal, tenant: "acme" };

function convert(name: string, bytes: Buffer, to: string): Buffer {
  writeFileSync(join(dir, name), bytes);
  const profile = `-env:UserInstallation=${pathToFileURL(join(dir, "profile"))}`;
  execFileSync("soffice", [profile, "--headless", "--convert-to", to, name], { cwd: dir });
  return readFileSync(join(dir, name.replace(/\w+$/, to.split(":")[0]!)));
}

const ROWS = "地区,Code,Amount,Day\n=1+1,007,12.5,2026-03-04\n华东,008,-3,2026-03-05\n";

test("opens a written workbook, and computes no formula from its text", async () => {
  const csv = convert(
    "a.xlsx",
    await fileBytes("a.xlsx", ROWS, caller),
    "csv:Text - txt - csv (StarCalc):44,34,76",
  );
  expect(csv.toString()).toBe(ROWS);
});

test("opens a written document", async () => {
  const text = convert(
    "b.docx",
    await fileBytes(
      "b.docx",
      "# 报告\n\n3. one\n4. two\n\ntext\n\n1. three\n   - dot\n2. four\n\ntext\n\n1. five\n",
      caller,
    ),
    "txt:Text (encoded):UTF8",
  );
  expect(text.toString()).toMatch(
    /报告\s+3\. one\s+4\. two\s+text\s+1\. three\s+• dot\s+2\. four\s+text\s+1\. five/,
  );
});

test("saves a workbook whose own total agrees with a query's", async () => {
  const bytes = convert("c.csv", Buffer.from("Item,Amount\na,0.1\nb,0.2\nTotal,=SUM(B2:B3)\n"), "xlsx");
  const tables = await openTables("acme", { name: "c.xlsx", bytes }, caller.signal);
  expect((await tables.query("select sum(Amount) from t", 1)).rows).toEqual([[0.3]]);
  expect(tables.notes.join()).toContain("Total | 0.3");
});
