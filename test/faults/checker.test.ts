import { expect, it } from "vitest";
import { check, type Records } from "./checker.ts";

const accepted = [
  { place: "here", marker: "[a.x.0]" },
  { place: "here", marker: "[a.x.1]" },
];
const here = (...texts: string[]) => texts.map((text) => ({ place: "here", text }));
const good = { accepted, replies: here("[a.x.0] [a.x.1]"), requests: [{ tenant: "a", markedFor: ["a"] }] };

it.each<[string[], Partial<Records>]>([
  [[], {}],
  [["unanswered"], { replies: here("[a.x.1]") }],
  [["doubled"], { replies: here("[a.x.0]", "[a.x.0] [a.x.1]") }],
  [["out_of_order"], { replies: here("[a.x.1]", "[a.x.0]") }],
  [["misplaced"], { replies: [...here("[a.x.0]"), { place: "there", text: "[a.x.1]" }] }],
  [["stray"], { replies: [...good.replies, ...here("Sorry")] }],
  [["leaked"], { requests: [{ tenant: "a", markedFor: ["a", "b"] }] }],
])("finds %j", (kinds, change) => {
  expect(check({ ...good, ...change }).map(({ kind }) => kind)).toEqual(kinds);
});
