import fc from "fast-check";
import { expect, it } from "vitest";
import { buildRequest } from "../../src/agent/request.ts";
import type { Step } from "../../src/agent/steps.ts";

const text = fc.constantFrom("", " ", "hello", "x".repeat(700)).map((text) => ({ type: "text", text }));
const media = fc.constant({ type: "media", mediaType: "image/png", data: "AA==", name: "a.png" });
const content = fc.array(fc.oneof(text, media), { maxLength: 2 });
const entry = fc.oneof(
  fc.record({ kind: fc.constant("user"), content }),
  fc.record({
    kind: fc.constant("reply"),
    text,
    prefixId: fc.constantFrom("now", "old"),
    results: fc.array(content, { maxLength: 3 }),
  }),
  fc.record({ kind: fc.constant("summary"), text: fc.constant("so far"), keep: fc.nat(8) }),
  fc.record({ kind: fc.constant("trim"), what: fc.constantFrom("results", "media"), keep: fc.nat(8) }),
);

/** Results are journalled in reverse, as parallel calls may finish. */
function stepsOf(entries: any[]): Step[] {
  return entries.flatMap((given, at) => {
    if (given.kind !== "reply") return given;
    const calls = given.results.map((_, n) => ({ type: "call", id: `c${at}_${n}`, name: "t", input: {} }));
    const thinking = { type: "opaque", provider: "p", block: given.prefixId };
    const results = given.results.map((content, n) => ({
      kind: "result",
      callId: calls[n].id,
      content,
      isError: false,
    }));
    return [{ ...given, content: [thinking, given.text, ...calls], stop: "end" }, ...results.reverse()];
  });
}

const prefix = { id: "now", system: "s", tools: [] };

it("builds a valid request from any history, with any of its steps erased", () => {
  const property = fc.property(
    fc.array(entry, { maxLength: 12 }),
    fc.uniqueArray(fc.nat(20)),
    (entries, erased) => {
      const history = stepsOf(entries).filter((_, index) => !erased.includes(index));
      const before = structuredClone(history);
      const { messages } = buildRequest(prefix, history);
      expect(messages.map(({ role }) => role[0]).join("")).toMatch(/^u(au)*$/);
      let open: string[] = [];
      for (const { content } of messages as any[]) {
        const blocks = content.flatMap((block) => block.content ?? block);
        expect(blocks.length).toBeGreaterThan(0);
        expect(blocks.filter((block) => block.text?.trim() === "" || block.block === "old")).toEqual([]);
        expect(content.slice(0, open.length).map(({ callId }) => callId)).toEqual(open);
        expect(content.filter(({ type }) => type === "result")).toHaveLength(open.length);
        open = content.filter(({ type }) => type === "call").map(({ id }) => id);
      }
      expect(history).toEqual(before);
    },
  );
  fc.assert(property, { seed: 5, numRuns: 500 });
});

it("only appends to the request when a reply and a message follow", () => {
  const user = { kind: "user", content: [{ type: "text", text: "next" }] };
  const reply = { kind: "reply", text: { type: "text", text: "ok" }, prefixId: "now", results: [] };
  const property = fc.property(fc.array(entry, { maxLength: 10 }), (entries) => {
    const earlier = buildRequest(prefix, stepsOf([...entries, user])).messages;
    expect(buildRequest(prefix, stepsOf([...entries, user, reply, user])).messages.slice(0, -2)).toEqual(
      earlier,
    );
  });
  fc.assert(property, { seed: 5 });
});
