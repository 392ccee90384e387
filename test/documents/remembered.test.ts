import { ChildProcess } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, it, onTestFinished, vi } from "vitest";
import { documentText, readDocument } from "../../src/documents/read.ts";

it("parses a file once for a tenant's agent that reads on in it, whatever a caller does to its copy", async () => {
  const emit = vi.spyOn(ChildProcess.prototype, "emit");
  onTestFinished(() => emit.mockRestore());
  const parses = () => emit.mock.calls.filter(([event]) => event === "message").length;
  const read = (fixture: string, name: string, tenant = "reads-on") =>
    readDocument(readFileSync(new URL(`fixtures/${fixture}`, import.meta.url)), {
      ...{ name, tenant, verbatim: true },
      signal: new AbortController().signal,
    });
  const first = await read("handbook.docx", "a.docx");
  const text = documentText(first);
  first.parts.length = 0;
  expect([documentText(await read("handbook.docx", "a-2.docx")), parses()]).toEqual([text, 1]);
  expect(documentText(await read("contract.docx", "a.docx"))).not.toBe(text);
  await read("handbook.docx", "a.docx", "reads-too");
  expect(parses()).toBe(3);
});
