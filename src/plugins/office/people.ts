// Finds colleagues, as far as the asker may see them.

import pLimit from "p-limit";
import { z } from "../../sdk/index.ts";
import { defineOfficeTool, type Feishu, leftOut, text } from "./feishu.ts";

const SHOWN = 8;
const AT_ONCE = 8;

const hits = z.object({
  users: z.array(z.object({ open_id: z.string(), name: z.string() })).nullish(),
  has_more: z.boolean().nullish(),
});
const profile = z.object({
  user: z.object({
    name: text,
    job_title: text,
    leader_user_id: text,
    department_ids: z.array(z.string()).nullish(),
  }),
});
const department = z.object({ department: z.object({ name: text }) });

export interface Person {
  id: string;
  name: string;
}

export const peopleInput = z.array(z.string().trim().min(1)).max(50);

async function profileOf(feishu: Feishu, id: string): Promise<z.infer<typeof profile>["user"] | undefined> {
  return (await feishu.get({ path: "/contact/v3/users/{}", ids: [id] }, profile).catch(leftOut))?.user;
}

async function search(feishu: Feishu, query: string): Promise<{ people: Person[]; more: boolean }> {
  const id = /^(me|我)$/i.test(query) ? feishu.self : /^(?:[\w-]+:)?(ou_[\w-]+)$/.exec(query)?.[1];
  if (id) return { people: [{ id, name: (await profileOf(feishu, id))?.name ?? id }], more: false };
  const { users, has_more } = await feishu.get(
    { path: "/search/v1/user", query: { query: query.replace(/^@/, ""), page_size: "20" } },
    hits,
  );
  return { people: (users ?? []).map(({ open_id, name }) => ({ id: open_id, name })), more: !!has_more };
}

async function describe(feishu: Feishu, { id, name }: Person): Promise<string> {
  const user = await profileOf(feishu, id);
  if (!user) return `${name} (${id}); Feishu gave no details`;
  const departments: string[] = [];
  // "0" is the organisation itself.
  for (const one of user.department_ids?.filter((each) => each !== "0") ?? []) {
    const found = await feishu
      .get({ path: "/contact/v3/departments/{}", ids: [one] }, department)
      .catch(leftOut);
    departments.push(found?.department.name ?? one);
  }
  const leader = user.leader_user_id;
  const manager = leader
    ? `${(await profileOf(feishu, leader))?.name ?? "someone"} (${leader})`
    : "none listed";
  const facts = [
    user.job_title,
    `department: ${departments.join(", ") || "none listed"}`,
    `manager: ${manager}`,
  ];
  return [`${name} (${id})`, ...facts.filter(Boolean)].join("; ");
}

/** Turns names or ids into people. A name that fits several is refused, since a guess could invite a stranger. */
export async function resolvePeople(feishu: Feishu, given: string[] = []): Promise<Person[]> {
  const found = new Map<string, Person>();
  const searched = await pLimit(AT_ONCE).map(given, async (wanted) => ({
    wanted,
    ...(await search(feishu, wanted)),
  }));
  for (const { wanted, people } of searched) {
    const exact = people.filter(({ name }) => name.toLowerCase() === wanted.toLowerCase());
    const [person, another] = exact.length ? exact : people;
    if (!person) throw new Error(`Nobody is named ${wanted}.`);
    if (another) {
      const lines = await Promise.all(people.slice(0, SHOWN).map((one) => describe(feishu, one)));
      throw new Error(
        `Several people fit ${wanted}. Ask the user which, and give that id.\n${lines.join("\n")}`,
      );
    }
    found.set(person.id, person);
  }
  return [...found.values()];
}

export const namesOf = (named: { name: string }[]): string => named.map(({ name }) => name).join(", ");

export const findPeople = defineOfficeTool({
  name: "find_people",
  description: "Finds colleagues in Feishu's directory, with their id, title, department and manager.",
  input: z.object({ query: z.string().trim().min(1).describe('A name, an id such as ou_1, or "me".') }),
  async plan({ query }, feishu) {
    const { people, more } = await search(feishu, query);
    const lines = await Promise.all(people.slice(0, SHOWN).map((person) => describe(feishu, person)));
    if (more || people.length > SHOWN) lines.push("More people fit. Give more of the name.");
    return lines.join("\n") || "Nobody whom the user may see has that name.";
  },
});
