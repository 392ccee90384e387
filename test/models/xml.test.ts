import fc from "fast-check";
import { expect, it } from "vitest";
import { noUsage, textOf } from "../../src/models/model.ts";
import { withXmlTools } from "../../src/models/xml.ts";
import { parseCalls, writeCalls } from "../../src/models/xml-calls.ts";

const properties = {
  text: { type: "string" },
  count: { type: "integer" },
  flag: { type: "boolean" },
  list: { type: "array", items: { type: "string" } },
  options: { type: "object", properties: { id: { type: "string" }, deep: { type: "boolean" } } },
};
const tools = [{ name: "t", description: "", inputSchema: { type: "object", properties } }];
const PIECES = [
  "<text>",
  "</text>",
  "</parameter>",
  "</tool_use>",
  "<tool_use>",
  "<![CDATA[",
  "]]>",
  "]",
  "&amp;",
  "<",
  "\n",
  " ",
  "007",
  "true",
  "你",
];
const awkward = fc.array(fc.constantFrom(...PIECES), { maxLength: 8 }).map((pieces) => pieces.join(""));
const parsed = (inner: string) =>
  parseCalls(`<tool_use><tool_name>t</tool_name><parameter>${inner}</parameter></tool_use>`, tools)[0]!;

it("reads back every call that it writes", () => {
  const input = fc.record(
    {
      text: awkward,
      count: fc.integer(),
      flag: fc.boolean(),
      list: fc.array(awkward),
      options: fc.record({ id: awkward }),
    },
    { requiredKeys: [] },
  );
  const call = input.map((input) => ({ type: "call" as const, id: "", name: "t", input }));
  const property = fc.property(fc.array(call, { minLength: 1, maxLength: 3 }), (calls) => {
    expect(parseCalls(writeCalls(calls), tools)).toEqual(calls);
  });
  fc.assert(property, { seed: 7, numRuns: 500 });
});

it.each([
  ["<text>007</text><count> 007 </count><flag>True</flag>", { text: "007", count: 7, flag: true }],
  ["<text>\n  if (a < b) x = '&amp;';\n</text>", { text: "  if (a < b) x = '&amp;';" }],
  ["<text>a &lt; b</text>", { text: "a < b" }],
  ["<text><svg><text>hi</text></svg></text>", { text: "<svg><text>hi</text></svg>" }],
  ["<list><item>1</item><item>b</item></list>", { list: ["1", "b"] }],
  ["<list>*.ts</list><text/>", { list: ["*.ts"], text: "" }],
  ["<options><id>01</id><deep>false</deep></options>", { options: { id: "01", deep: false } }],
  ["<count>many</count>", { count: "many" }],
])("converts %j by the schema", (inner, input) => expect(parsed(inner).input).toEqual(input));

it("takes a call with an unclosed value for malformed", () => {
  expect(parsed("<text>unfini")).toMatchObject({ malformed: true, input: {} });
});

it("shows the prose and never the markup, however the stream is split", async () => {
  const prose = fc.array(fc.constantFrom("a", " <", "<tool", "<b>", "_")).map((pieces) => pieces.join(""));
  const property = fc.asyncProperty(
    prose,
    fc.option(awkward),
    fc.integer({ min: 1, max: 12 }),
    async (said, markup, size) => {
      const text = markup === null ? said : `${said}<tool_use>${markup}`;
      const model = withXmlTools({
        name: "m",
        async complete(_, { onText }) {
          for (let at = 0; at < text.length; at += size) onText!(text.slice(at, at + size));
          return { content: [{ type: "text", text }], stop: "end", usage: noUsage(), model: "m" };
        },
      });
      const deltas: string[] = [];
      const reply = await model.complete(
        { system: "", tools, messages: [] },
        { signal: new AbortController().signal, onText: (delta) => deltas.push(delta) },
      );
      expect([deltas.join(""), textOf(reply.content)]).toEqual([said, said]);
    },
  );
  await fc.assert(property, { seed: 7, numRuns: 300 });
});
