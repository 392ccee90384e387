import { expect, it } from "vitest";
import { redactor } from "../../src/text/secrets.ts";

const { hide, redact } = redactor();
hide(["abcdef", "sk-made-up-1", "sk-made-up-2", 'say "when"', "short"]);
hide(["12abcdef34"]);

it.each([
  ["a secret that is the whole text", "abcdef", "[redacted]"],
  ["secrets that start alike", "sk-made-up-2, sk-made-up-1.", "[redacted], [redacted]."],
  ["a secret that holds another", "12abcdef34 abcdef", "[redacted] [redacted]"],
  ["a secret inside JSON", JSON.stringify({ key: 'say "when"' }), '{"key":"[redacted]"}'],
])("hides %s", (_, text, shown) => expect(redact(text)).toBe(shown));

it("leaves short values and near misses", () =>
  expect(redact("short sk-made-up-3")).toBe("short sk-made-up-3"));
