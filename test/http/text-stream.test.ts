import fc from "fast-check";
import { expect, it } from "vitest";
import { textStream } from "../../src/http/openai/text-stream.ts";

/** A number starts that iteration, `null` restarts the call, and the last entry is the stored reply. */
function received(...events: (string | number | null)[]) {
  const stream = textStream();
  let [iteration, all] = [1, ""];
  for (const event of events.slice(0, -1)) {
    if (event === null) stream.restart();
    else if (typeof event === "number") iteration = event;
    else all += stream.delta(iteration, event);
  }
  return all + stream.end(events.at(-1) as string);
}

it.each<[string, (string | number | null)[]]>([
  ["Hello.", ["Hello."]],
  ["Hello world.", ["Hello ", "Hello world."]],
  ["Hello world.", ["Hello wo", null, "Hel", "lo world", "Hello world."]],
  ["Yes. It is bl…\n\nIt is red.", ["Yes. It is bl", null, "Yes. It is red.", "Yes. It is red."]],
  ["Checking.\n\nIt is red.", ["Checking.", 2, "It is red.", "It is red."]],
  ["Checking.\n\nIt is red.", ["Checking.", 2, "It is", null, "It is red."]],
  ["It is red.\n\nNoted.", ["It is red.", 2, "Noted.", "It is red.\n\nNoted."]],
  ["It is red.", ["It is red.", "It is red."]],
  ["\nIt is\n\nCut off.", ["\nIt is", "\nIt is\n\nCut off."]],
])("sends %j", (expected, events) => {
  expect(received(...events)).toBe(expected);
});

it("sends exactly the reply, however often an unchanged call starts again and whatever events are lost at its end", () => {
  const property = fc.property(
    fc.stringMatching(/^\w[\w .\n]{0,40}\w$/),
    fc.array(fc.nat(45), { maxLength: 5 }),
    (reply, cuts) => {
      expect(received(...cuts.flatMap((cut) => [null, ...reply.slice(0, cut)]), reply)).toBe(reply);
    },
  );
  fc.assert(property, { seed: 1 });
});
