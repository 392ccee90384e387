// Calls the runtime routes of a world. Without `user_id`, each call is a new user.
import { randomUUID } from "node:crypto";
import { expect } from "vitest";
import type { World } from "./world.ts";

export function eventsIn(text: string): { type: string; payload: any }[] {
  return [...text.matchAll(/^event: (.*)\ndata: (.*)$/gm)].map(([, type, data]) => ({
    type: type!,
    payload: JSON.parse(data!),
  }));
}

export function runtimeOf(world: World) {
  const post = async (path: string, input: string, fields = {}) => {
    const { status, body } = await world.request(path, {
      method: "POST",
      headers: { authorization: "Bearer acme-chat-key" },
      body: JSON.stringify({ input, user_id: randomUUID(), ...fields }),
    });
    expect(status, JSON.stringify(body)).toBe(200);
    return body;
  };
  return {
    query: (input: string, fields = {}) => post("/query", input, fields),
    stream: async (input: string, fields = {}) => eventsIn(await post("/stream", input, fields)),
    /** Has an obedient model call one tool. Returns `result: …` or `error: …`. */
    call: async (name: string, input: object, fields = {}): Promise<string> =>
      (await post("/query", `call ${name} ${JSON.stringify(input)}`, fields)).output,
  };
}
