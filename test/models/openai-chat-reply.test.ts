import { expect, it } from "vitest";
import { noUsage } from "../../src/models/model.ts";
import { readChunks } from "../../src/models/openai-chat-reply.ts";

it("reads a stream that writes null for every field that it does not use", async () => {
  async function* chunks(): AsyncGenerator<any> {
    const pieces = [
      { id: "a", function: null },
      { id: null, function: { name: "glob", arguments: null } },
      { id: null, function: { name: null, arguments: '{"pattern":"*"}' } },
    ];
    for (const piece of pieces)
      yield {
        usage: null,
        choices: [{ finish_reason: null, delta: { content: null, tool_calls: [{ index: 0, ...piece }] } }],
      };
    yield { choices: [{ finish_reason: "tool_calls", delta: { tool_calls: null, function_call: null } }] };
  }
  expect(await readChunks(chunks(), noUsage(), "mark")).toEqual({
    stop: "calls",
    content: [{ type: "call", id: "a", name: "glob", input: { pattern: "*" } }],
  });
});
