// SQL over tables as people really save them, and the files that are written back.
import { utils, write } from "@e965/xlsx";
import { strFromU8, unzipSync } from "fflate";
import { describe, expect, it } from "vitest";
import writeExcelFile from "write-excel-file/node";
import { readDocument } from "../../src/documents/read.ts";
import { openTables } from "../../src/documents/tables/open.ts";
import { fileBytes } from "../../src/documents/write.ts";

const { signal } = new AbortController();
const caller = { signal, tenant: "acme" };
const open = (content: string | Buffer, name = "a.csv") =>
  openTables("acme", { name, bytes: Buffer.from(content) }, signal);
const rowsOf = async (content: string | Buffer, sql = "select * from t", name?: string) =>
  (await (await open(content, name)).query(sql, 100)).rows;

describe("a table's layout", () => {
  it.each([
    ["a title", "Sales 2026\n\nRegion,Amount\nEast,1\nWest,2\n", "Sales 2026"],
    ["a line of facts", "单位:元,,,日期:1月\nRegion,Amount,By,At\nEast,1,a,b\nWest,2,c,d\n", "单位"],
    ["a total", "Region,Amount\nEast,1\nWest,2\nTotal,3\n", "totals"],
    ["a total in the first column of numbers", "序号,Region,Amount\n1,East,1\n2,West,2\n合 计,,3\n", "合 计"],
    ["subtotals", "Region,Amount\nEast,1\nEast Total,1\nWest,2\n华西 汇总,2\n总计,3\n", "East Total"],
    ["a total with no label", "Region,Amount\nEast,1\nWest,2\n,3\n", "totals"],
    ["a total above the data", "Region,Amount\n合计,3\nEast,1\nWest,2\n", "totals"],
    ["a full line of facts", "部门：,财务\nRegion,Amount\nEast,1\nWest,2\n", "财务"],
    ["remarks beside a record", "Region,Amount\nEast,1\nWest,2,ask,Ann,today\n", ""],
    [
      "a total far to the right",
      "a,b,c,d,Region,Amount\nx,x,x,x,East,1\ny,y,y,y,West,2\n,,,,Total,3\n",
      "totals",
    ],
    ["statistics", "Region,Amount\nEast,1\nWest,2\nTotal,3\nMax,2\n最小值,1\n", "Max"],
    ["a row of units", "Region,Amount\n,(USD)\nEast,1\nWest,2\n", "USD"],
    ["a second table of years", "Region,Amount\nEast,1\nWest,2\n\nRegion,2025\nNorth,9\n", ""],
    ["a footnote", "Region,Amount\nEast,1\nWest,2\n\nExcludes tax\n", "Excludes tax"],
    ["a repeated header", "Region,Amount\nEast,1\n\nRegion,Amount\nWest,2\n", ""],
    ["a second table", "Region,Amount\nEast,1\nWest,2\n\nStaff\nName,City\nAnn,Oslo\n", "Staff"],
    [
      "semicolons, a mark and Windows line ends",
      "\uFEFFRegion;Amount\r\nEast;1,0\r\nWest;2,00\r\n",
      "decimal comma",
    ],
  ])("leaves the data whole under %s", async (_, csv, note) => {
    const tables = await open(csv);
    expect((await tables.query("select Region, Amount from t", 9)).rows).toEqual([
      ["East", 1],
      ["West", 2],
    ]);
    expect(tables.notes.join()).toContain(note);
  });

  it("keeps a customer called Total, and a record with only a name", async () => {
    const csv = "Customer,City,Amount\nShell,Oslo,1\nTotal,Paris,5\nAnn,,\n";
    expect(await rowsOf(csv, "select count(*), sum(Amount) from t")).toEqual([[3, 6]]);
  });

  it.each([
    ["Rating,n\nGood,5\nAverage,3\nPoor,1\n", 9, "are kept"],
    ["Firm,n\nShell,5\nTotal,7\nBP,9\n", 21, "are kept"],
    ["Region,n\nEast,1\nEast,2\n,3\nWest,4\nWest,5\n,9\n", 12, "left out"],
    ["地区,n\n全国,10\n北京,3\n上海,7\n", 20, 'may be a total, but is kept: "全国'],
    ["Region,n\nOst,1\nWest,4\nGesamtergebnis,5\n", 10, "sum of the others"],
    ["Name,n\nAnn,1\nBob,2\n\nCy,pending\nDi,4\n", 3, 'another table, "a_2"'],
    ["Region,City,n\nEast,A,1\n,B,2\nWest,C,4\n", 7, "belong to the row above"],
    ["Region,n,,Name,Pay\nEast,1,,Ann,10\n", 1, 'before "Name"'],
  ])("says what a sum of %j counts", async (csv, sum, note) => {
    expect(await rowsOf(csv, "select sum(n) from t")).toEqual([[sum]]);
    expect((await open(csv)).notes.join()).toContain(note);
  });

  it("finds the table below a block of facts", async () => {
    const csv = "Report,Sales\nOwner,Ann\n\nRegion,Amount\nEast,1\nWest,2\n";
    expect(await rowsOf(csv, "select sum(Amount) from a_2")).toEqual([[3]]);
  });

  it("keeps the first row of a table that has no header", async () => {
    expect(await rowsOf("East,10\nWest,20\n", "select sum(column_2) from t")).toEqual([[30]]);
    expect(await rowsOf("Region,2025,2026\nEast,1,2\n", 'select "2026" from t')).toEqual([[2]]);
  });

  it("joins a header of two rows", async () => {
    const csv = "Region,Q1,,Q2,\n,Sales,Cost,Sales,Cost\nEast,1,2,3,4\n";
    expect((await (await open(csv)).query("select * from t", 1)).columns).toEqual([
      "Region",
      "Q1 Sales",
      "Q1 Cost",
      "Q2 Sales",
      "Q2 Cost",
    ]);
  });

  it("reads a workbook's merged cells, exact values and dates", async () => {
    const share = (value: number) => ({ value, format: "0%" });
    const day = { value: new Date("2026-03-04"), format: "d-mmm" };
    const data = [
      [{ value: "销售报表", columnSpan: 4 }, null, null, null],
      [
        { value: "地区", rowSpan: 2 },
        { value: "一季度", columnSpan: 2 },
        null,
        { value: "日期", rowSpan: 2 },
      ],
      [null, "金额", "占比", null],
      [{ value: "华东", rowSpan: 2 }, { value: 100, rowSpan: 2 }, share(0.333), day],
      [null, null, share(0.111), "2026年3月5日"],
    ];
    const bytes = await writeExcelFile([
      { sheet: "销售", data },
      {
        sheet: "Rates",
        data: [
          ["Code", "Rate"],
          ["x", 2],
        ],
      },
    ] as any).toBuffer();
    const tables = await open(bytes, "a.xlsx");
    expect(await tables.query("select * from 销售", 9)).toMatchObject({
      columns: ["地区", "一季度 金额", "一季度 占比", "日期"],
      rows: [
        ["华东", 100, 0.333, "2026-03-04"],
        ["华东", null, 0.111, "2026-03-05"],
      ],
    });
    expect((await tables.query("select Rate from Rates", 9)).rows).toEqual([[2]]);
  });

  it("reads an old workbook's exact values, a merged amount once, and no hidden sheet", async () => {
    const sheet = utils.aoa_to_sheet([
      ["Costs"],
      [],
      ["Item", "Cost"],
      ["pen", { t: "n", v: 1234.567, z: "#,##0" }],
      ["墨水"],
    ]);
    sheet["!merges"] = [utils.decode_range("B4:B5")];
    const book = utils.book_new(sheet, "Costs");
    utils.book_append_sheet(book, utils.aoa_to_sheet([["Pay"], [9]]), "Secret");
    book.Workbook = { Sheets: [{ Hidden: 0 }, { Hidden: 1 }] };
    const tables = await open(write(book, { type: "buffer", bookType: "xls" }), "a.xls");
    expect((await tables.query("select * from t", 9)).rows).toEqual([
      ["pen", 1234.567],
      ["墨水", null],
    ]);
    expect(tables.summary).not.toContain("Secret");
  });

  it("says that a document's merged amount may count twice", async () => {
    const page = "<table><tr><th>Item<th>Price<tr><td>a<td rowspan=2>5<tr><td>b</table>";
    expect((await open(page, "a.html")).notes.join()).toContain("merged");
  });

  it("counts a merged amount once, even if it was typed as text", async () => {
    const data = [
      ["Item", "Cost"],
      ["a", { value: "1,000", rowSpan: 2 }],
      ["b", null],
    ];
    const bytes = await writeExcelFile(data as any).toBuffer();
    expect(await rowsOf(bytes, "select sum(Cost) from t", "a.xlsx")).toEqual([[1000]]);
  });

  it("finds the tables of any other document", async () => {
    const page = "<table><tr><th>Item</th><th>Price</th></tr><tr><td>a</td><td>1.5</td></tr></table>";
    expect(await rowsOf(page, "select sum(Price) from t", "a.html")).toEqual([[1.5]]);
    await expect(open("Just words.", "a.md")).rejects.toThrow("It has no table.");
  });
});

describe("a column's type", () => {
  const column = async (cells: string[]) => {
    const tables = await open(`k,v\n${cells.map((cell) => `x,"${cell}"`).join("\n")}`);
    return { values: (await tables.query("select v from t", 99)).rows.flat(), notes: tables.notes.join() };
  };

  it.each([
    [
      ["1,234.50", "(20)", "−3", " 7 ", "１２", "-"],
      [1234.5, -20, -3, 7, 12, null],
    ],
    [
      ["¥1,000", "200元", "1.5万"],
      [1000, 200, 15_000],
    ],
    [
      ["1.234,5", "2.000", "3 000,25"],
      [1234.5, 2000, 3000.25],
    ],
    [
      ["12.3%", "5%"],
      [0.123, 0.05],
    ],
    [
      ["00123", "456"],
      ["00123", "456"],
    ],
    [
      ["110101199003077777", "1"],
      ["110101199003077777", "1"],
    ],
    [
      ["2026/1/5", "2026.12.31 9:05", "2026年2月3日"],
      ["2026-01-05", "2026-12-31 09:05:00", "2026-02-03"],
    ],
    [
      ["31/1/2026", "1/2/2026"],
      ["2026-01-31", "2026-02-01"],
    ],
    [
      ["1/31/2026 1:00 PM", "1/2/2026"],
      ["2026-01-31 13:00:00", "2026-01-02"],
    ],
    [
      ["31 Jan 2024", "February 2, 2024", "3-Mar-2024"],
      ["2024-01-31", "2024-02-02", "2024-03-03"],
    ],
    [
      ["1/5/26", "12/31/99"],
      ["2026-01-05", "1999-12-31"],
    ],
    [
      ["05-Jan-26", "31-Dec-25"],
      ["2026-01-05", "2025-12-31"],
    ],
    [
      ["2026.1", "2026.10"],
      ["2026.1", "2026.10"],
    ],
    [
      ["2026-01-05 10:00:00.000", "2026-01-05 10:00:10.120"],
      ["2026-01-05 10:00:00", "2026-01-05 10:00:10.12"],
    ],
    [
      ["1E5", "2E7"],
      ["1E5", "2E7"],
    ],
  ])("reads %j", async (cells, values) => expect((await column(cells)).values).toEqual(values));

  it.each([
    [["1/2/2026", "3/4/2026"], "day first or month first"],
    [["$1", "€2"], "mixes $ and €"],
    [["1", "2", "3", "4", "about 5"], '"about 5"'],
    [["1,000", "many"], "a sum of it would be wrong"],
    [["1.234", "2.500", "800"], "could mark thousands"],
  ])("names what is unclear in %j", async (cells, note) =>
    expect((await column(cells)).notes).toContain(note),
  );
});

it("says how to read dates that were saved as counts of days", async () => {
  const tables = await open("Item,Date\npen,46037\n");
  const [formula] = /date\(.*\)/.exec(tables.notes.join())!;
  expect((await tables.query(`select ${formula} from t`, 1)).rows).toEqual([["2026-01-15"]]);
});

describe("a query", () => {
  const csv = "a,b\nx,0.1\ny,0.2\nz,7\n";

  it("gives sums and quotients as a spreadsheet does", async () => {
    expect(await rowsOf(csv, "select sum(b) filter (where b < 1), max(b) / 2 from t; -- done")).toEqual([
      [0.3, 3.5],
    ]);
  });

  it.each([
    ['select sum("misspelt") from t', "no such column: misspelt"],
    ["attach '/tmp/x.db' as x", "one SELECT"],
    ["select 1; drop table a", "one SELECT"],
    ["with x as (select 1) delete from a", "readonly"],
    ["select readfile('package.json')", "no such function"],
    ["select load_extension('x')", "no such function"],
    ["select length(group_concat(hex(zeroblob(50000000)))) from t, t u", "out of memory"],
  ])("refuses %s", async (sql, problem) => {
    await expect(rowsOf(csv, sql)).rejects.toThrow(problem);
    expect(await rowsOf(csv, "select count(*) from t")).toEqual([[3]]);
  });

  it("adds no text as if it were a number", async () => {
    const tables = await open('重 量,code\n"1,200 kg",05\n3 kg,7\n');
    for (const sql of ['select sum("重 量") from t', "select AVG( t.[重 量] ) over () from t"])
      await expect(tables.query(sql, 9)).rejects.toThrow('"1,200 kg" is text');
    expect(await tables.query("select sum(code), 'sum(code)' as s from t", 9)).toMatchObject({
      columns: ["sum(code)", "s"],
      rows: [[12, "sum(code)"]],
    });
  });

  it("ends when its caller stops", async () => {
    const stop = new AbortController();
    const tables = await openTables("acme", { name: "a.csv", bytes: Buffer.from(csv) }, stop.signal);
    const endless = tables.query(
      "with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n",
      1,
    );
    setTimeout(() => stop.abort(new Error("stopped")), 100);
    await expect(endless).rejects.toThrow("stopped");
  });
});

describe("a written file", () => {
  it("is a workbook in which only numbers and dates stop being text", async () => {
    const csv = 'Name,Code,Amount,Day\n=1+1,007,12.5,2026-03-04\n"@a, b",110101199003077777,-3,2026-03-05\n';
    const bytes = await fileBytes("out.XLSX", csv, caller);
    expect(strFromU8(unzipSync(bytes)["xl/worksheets/sheet1.xml"]!)).not.toContain("<f>");
    expect(await rowsOf(bytes, undefined, "out.xlsx")).toEqual([
      ["=1+1", "007", 12.5, "2026-03-04"],
      ["@a, b", "110101199003077777", -3, "2026-03-05"],
    ]);
  });

  it("is a workbook whose grouped amounts are numbers, and never one of Markdown's bars", async () => {
    const sheet = unzipSync(await fileBytes("a.xlsx", 'a,b\nx,"1,234.50"', caller))[
      "xl/worksheets/sheet1.xml"
    ];
    expect(strFromU8(sheet!)).toContain("<v>1234.5</v>");
    await expect(fileBytes("a.xlsx", "| a | b |\n|---|---|\n| 1 | 2 |", caller)).rejects.toThrow("takes CSV");
  });

  it("is CSV in which a formula is inert and a negative number is whole", async () => {
    expect(String(await fileBytes("out.csv", [["=1+1", -3, "a;=b"]], caller))).toBe(
      '\uFEFF\'=1+1,-3,"a;=b"\r\n',
    );
  });

  it("is a Word document with Chinese bold, a link's target and a footnote's mark", async () => {
    const bytes = await fileBytes("a.docx", "**注意：**这是[doc](policy.md)[^1]\n\n[^1]: note", caller);
    const xml = strFromU8(unzipSync(bytes)["word/document.xml"]!);
    expect(xml.replace(/<[^>]*>/g, "")).toBe("注意：这是doc (policy.md)[1][1] note");
    expect(xml).toContain("<w:b/>");
  });

  it("is a Word document whose lists each have their own start, and are not found by searching its text", async () => {
    const markdown = "3. a\n4. b\n\n{list0-0}\n\n1. c\n   - [x] d\n2. e\n\ntext\n\n1. f";
    const { parts } = await readDocument(await fileBytes("a.docx", markdown, caller), {
      name: "a.docx",
      signal,
    });
    expect(parts[0]!.markdown).toMatch(/3\. +a.*4\. +b.*\{list0-0\}.*1\. +c.*☑ d.*2\. +e.*1\. +f/s);
  });

  it("is a Word document with the Markdown's structure", async () => {
    const markdown =
      "# 报告\n\nA **bold** <b> & \u0001word.\n\n1. one\n2. two\n\n| A | B |\n| - | - |\n| 1 | 2 |\n";
    const { parts } = await readDocument(await fileBytes("a.docx", markdown, caller), {
      name: "a.docx",
      signal,
    });
    expect(parts[0]!.markdown).toMatch(/# 报告.*bold.*<b\\?> & word.*1\. +one.*2\. +two.*\| 1 \| 2 \|/s);
  });
});
