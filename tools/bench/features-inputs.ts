// Made-up inputs of any size. Each is new, so no cache has seen it.
import { PDFDocument } from "@napi-rs/canvas";
import { seeded } from "../../test/support/random.ts";
import { sentence } from "./drive.ts";

const random = seeded(1);

export const times = <T>(count: number, make: (n: number) => T) =>
  Array.from({ length: count }, (_, n) => make(n));
export const prose = () => sentence(random);
export const words = (count: number) => prose().split(" ").slice(0, count).join(" ");

export const markdown = (sections: number) =>
  times(sections, (n) => {
    const table = `| Item | Days |\n| --- | --- |\n${times(4, (row) => `| ${words(2)} | ${row} |`).join("\n")}`;
    return `## ${words(3)}\n\n${prose()} **${words(2)}** ${prose()}\n\n${n % 3 ? `1. ${words(9)}\n2. ${words(9)}` : table}`;
  }).join("\n\n");

export const csv = (rows: number) =>
  `Date,Region,Customer,Units,Amount,Note\n${times(rows, (n) => {
    const date = new Date(1.7e12 + (n % 365) * 864e5).toISOString().slice(0, 10);
    const amount = (random() * 9000).toLocaleString("en", { maximumFractionDigits: 2 });
    return `${date},${random.pick(["华东", "华北", "West"])},C${n % 997},${n % 40},"${amount}",${words(3)}`;
  }).join("\n")}`;

export const html = (sections: number) =>
  `<html><body><main>${times(sections, () => `<h2>${words(3)}</h2><p>${prose()} <b>${prose()}</b></p><ul><li>${prose()}</ul>`).join("")}</main></body></html>`;

export function pdf(pages: number): Buffer {
  const document = new PDFDocument();
  for (let n = 0; n < pages; n++) {
    const page = document.beginPage(600, 800);
    page.font = "10px sans-serif";
    for (let line = 0; line < 45; line++)
      page.fillText(words(14).replace(/[^ -~]/g, "x"), 50, 50 + line * 15);
    document.endPage();
  }
  return document.close();
}

export const properties = () =>
  Object.fromEntries(times(8, (n) => [`field${n}`, { type: "string", description: words(12) }]));

export const openApi = (url: string, operations: number) => ({
  openapi: "3.0.3",
  servers: [{ url }],
  components: { schemas: { Thing: { type: "object", properties: properties() } } },
  paths: Object.fromEntries(
    times(operations, (n) => {
      const requestBody = {
        content: { "application/json": { schema: { $ref: "#/components/schemas/Thing" } } },
      };
      const operation = { operationId: `op${n}`, summary: words(5), description: times(3, prose).join(" ") };
      return [`/things${n}`, n % 2 ? { post: { ...operation, requestBody } } : { get: operation }];
    }),
  ),
});
