import fc from "fast-check";
import { expect, it } from "vitest";
import { markdownBlocks } from "../../src/console/markdown.tsx";
import { splitMarkdown } from "../../src/text/split.ts";

const within = (limit: number) => (text: string) => Buffer.byteLength(text) <= limit;

it("splits between blocks, and packs as many as fit", () => {
  expect(splitMarkdown("# One\n\ntwo\n\n- three\n- four\n\nfive", within(18))).toEqual([
    "# One\n\ntwo",
    "- three\n- four",
    "five",
  ]);
  expect(splitMarkdown(" \n", within(18))).toEqual([]);
});

it("gives each piece of a code block its fence, keeping the indentation", () => {
  const lines = Array.from({ length: 30 }, (_, n) => `    step(${n})`);
  const blocks = splitMarkdown(`\`\`\`py\n${lines.join("\n")}\n\`\`\``, within(100)).flatMap(
    markdownBlocks,
  ) as any[];
  expect(blocks.length).toBeGreaterThan(3);
  expect(new Set(blocks.map(({ type, lang }) => `${type} ${lang}`))).toEqual(new Set(["code py"]));
  expect(blocks.map(({ value }) => value).join("\n")).toBe(lines.join("\n"));
});

it("gives each piece of a table its header", () => {
  const header = "| a | b |\n|---|---|\n";
  const body = Array.from({ length: 30 }, (_, n) => `| ${n} | x |`).join("\n");
  const parts = splitMarkdown(header + body, within(100));
  expect(parts.every((part) => part.startsWith(header))).toBe(true);
  expect(parts.map((part) => part.slice(header.length)).join("\n")).toBe(body);
});

it("always makes parts that fit, are well formed and hold all the words in order", () => {
  const piece = fc.constantFrom(
    "word",
    "中文。",
    "😀",
    " ",
    "\n",
    "\n\n",
    "\n```\n",
    "\n~~~\n",
    "\n- ",
    "\n> ",
    "    ",
    "\n|.|.|\n|-|-|\n",
    "|",
    "x".repeat(70),
  );
  const words = (text: string) => text.replace(/[^\p{L}😀]/gu, "");
  const property = fc.property(
    fc.array(piece, { maxLength: 120, size: "max" }),
    fc.integer({ min: 40, max: 300 }),
    (pieces, limit) => {
      const parts = splitMarkdown(pieces.join(""), within(limit));
      expect(parts.filter((part) => !within(limit)(part) || !part.isWellFormed() || !part.trim())).toEqual(
        [],
      );
      expect(words(parts.join(""))).toBe(words(pieces.join("")));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 300 });
});

it.each(["a\n\n", "- a\n", '{"a":["b_c"]},', ">"])(
  "measures each character of %j a bounded number of times",
  (unit) => {
    const text = unit.repeat(60_000 / unit.length);
    let measured = 0;
    const parts = splitMarkdown(text, (part) => {
      measured += part.length;
      return part.length <= 10_000;
    });
    expect(parts.join("").replace(/\s/g, "")).toBe(text.replace(/\s/g, ""));
    expect(measured / text.length).toBeLessThan(25);
  },
);
