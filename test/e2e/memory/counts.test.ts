// A search weighs a word the same whether its scope keeps counts or not.
import { randomUUID } from "node:crypto";
import { sql } from "drizzle-orm";
import { expect, it } from "vitest";
import { SMALL_SCOPE_TERMS } from "../../../src/search/counts.ts";
import { addEntries, removeEntries } from "../../../src/search/entries.ts";
import { planFilteredSearch, planSearch } from "../../../src/search/rank.ts";
import { seeded } from "../../support/random.ts";
import { startWorld } from "../../support/world.ts";

const world = await startWorld(({ tenant }) => ({ tenants: { acme: tenant("acme") } }));
const { db } = world.kernel.services;
const WORDS = ["fox", "owl", "elk", "yak", "cod", "x100"];

it("counts each word's entries exactly as a scope outgrows being small, shrinks and empties", async () => {
  const random = seeded(7);
  const held = new Map<string, string[]>();
  const keptCounts: boolean[] = [];
  for (const change of [5, -2, 6, 3, 2, -9, 1, -6, 2, 12]) {
    const added = Array.from({ length: Math.max(0, change) }, () => {
      const [id, words] = [randomUUID(), WORDS.filter(() => random() < 0.5)];
      held.set(id, words);
      return { id, scope: "tried", text: `${words.join(" ")} ${"pad ".repeat(SMALL_SCOPE_TERMS / 10)}` };
    });
    const removed = random.shuffle([...held.keys()]).slice(0, Math.max(0, -change));
    for (const id of removed) held.delete(id);
    await addEntries(db, "acme", [...added, { id: randomUUID(), scope: "other", text: WORDS.join(" ") }]);
    await removeEntries(db, "acme", removed);

    const holders = (word: string) => [...held.values()].filter((words) => words.includes(word)).length;
    const expected = Object.fromEntries(WORDS.filter(holders).map((word) => [word, holders(word)]));
    for (const plan of [
      await planSearch(db, "acme", "tried", WORDS),
      await planFilteredSearch(db, "acme", "tried", WORDS, sql`true`),
    ])
      expect(Object.fromEntries(plan?.terms.map(({ term, entries }) => [term, entries]) ?? [])).toEqual(
        expected,
      );
    keptCounts.push((await world.sql("select from talaria.search_terms")).length > 0);
  }
  expect(keptCounts).toEqual([false, false, false, true, true, true, true, false, false, true]);
});
