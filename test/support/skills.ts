// Drafts, a scripted reviewer and shorthands for the skill routes.
import { expect } from "vitest";
import type { Script, Seen } from "../stand-ins/script.ts";
import type { World } from "./world.ts";

export const PASS = "verdict: pass\nreason: Clear and general.";

export const isReviewer = ({ system }: Seen) => system.startsWith("You are the reviewer of skills");
export const isCrystalliser = ({ system }: Seen) => system.includes("crystallise it into a skill");

export const call = (name: string, input: object) => `call ${name} ${JSON.stringify(input)}`;
export const load = (skill_name: string) => call("LoadSkill", { skill_name });

export function markdownOf(name: string, body = `Steps of ${name}.`, keywords = `[${name} please]`) {
  return `---\nname: ${name}\ndescription: Does ${name}.\ntriggerKeywords: ${keywords}\n---\n\n${body}`;
}

export const propose = (name: string, body?: string) =>
  call("propose_skill", { name, skill_markdown: markdownOf(name, body) });

/** The reviewer passes everything, and `rest` plays the agent. */
export const lenient =
  (rest?: Script): Script =>
  (seen) =>
    isReviewer(seen) ? PASS : rest?.(seen);

export function skillsOf({ api }: World) {
  const path = (name: string, audience?: string, action = "") =>
    `/skills/${name}${action}${audience ? `?audience=${audience}` : ""}`;
  const ok = async (status: number, reply: ReturnType<World["api"]>) => {
    const { body, status: got } = await reply;
    expect(got, JSON.stringify(body)).toBe(status);
    return body;
  };
  return {
    path,
    get: (name: string, audience?: string) => ok(200, api("GET", path(name, audience))),
    add: (name: string, fields: object = { skill_markdown: markdownOf(name) }) =>
      ok(201, api("POST", "/skills", { name, ...fields })),
    patch: (name: string, fields: object, audience?: string) =>
      ok(200, api("PATCH", path(name, audience), fields)),
    /** `outcomes` is such as `++-`. Returns the skill after the last. */
    async trials(name: string, outcomes: string, audience?: string) {
      let skill: any;
      for (const sign of outcomes)
        skill = await ok(200, api("POST", path(name, audience, "/trial"), { success: sign === "+" }));
      return skill;
    },
    addNote: (content: string, fields = {}) => ok(201, api("POST", "/memories", { content, ...fields })),
    note: (id: string) => ok(200, api("GET", `/memories/${id}`)),
  };
}
