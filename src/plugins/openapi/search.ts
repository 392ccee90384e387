// Of many tools, the model is told only of those that it has searched for.

import { setImmediate } from "node:timers/promises";
import { defineTool, type Tool, z } from "../../sdk/index.ts";
import { termsOf } from "../../sdk/search.ts";
import { cut, sum } from "../../sdk/text.ts";
import type { Api } from "./key.ts";
import type { Operation } from "./operations.ts";

const FOUND = 6;
const AT_ONCE = 50;

const searchInput = z.object({
  query: z.string().describe("A few English words for what to do, such as: list orders."),
});

interface Entry {
  name: string;
  heading: string;
  title: Set<string>;
  text: Set<string>;
}

/** One file's operations and, from the first search on, their words. */
export interface Catalogue {
  operations: Operation[];
  entries?: Promise<Entry[]>;
}

const wordsIn = (text: string): Set<string> =>
  new Set(termsOf(text.replace(/(?<=[a-z])(?=[A-Z])|[_/-]/g, " ")));

async function entriesOf(operations: Operation[]): Promise<Entry[]> {
  const entries: Entry[] = [];
  for (const { spec } of operations) {
    const { name, description } = spec;
    const heading = description.split("\n", 2).join(" ");
    // An API may call its reading of a collection "get", where a model says "list".
    const known = `${name} ${/^GET \S*[^}\s](\s|$)/.test(heading) ? "list" : ""}`;
    entries.push({
      name,
      heading,
      title: wordsIn(`${known} ${heading}`),
      text: wordsIn(`${known} ${description}`),
    });
    // A thousand descriptions would hold up every other turn.
    if (entries.length % AT_ONCE === 0) await setImmediate();
  }
  return entries;
}

export function searchTool(apis: Api[], catalogues: Catalogue[]): Tool {
  const count = sum(catalogues.map(({ operations }) => operations.length));
  return defineTool({
    name: "find_tools",
    description: `Searches the ${count} tools of these APIs: ${apis.map(({ name }) => name).join(", ")}. Those that it finds join your tools.`,
    input: searchInput,
    ...{ repeatable: true, inert: true },
    async run({ query }) {
      for (const catalogue of catalogues) catalogue.entries ??= entriesOf(catalogue.operations);
      const entries = (await Promise.all(catalogues.map(({ entries = [] }) => entries))).flat();
      const weights = [...wordsIn(query)].map((word) => {
        const holders = entries.filter(({ text }) => text.has(word)).length;
        return { word, weight: Math.log(1 + count / (holders || 1)) };
      });
      const scored = entries.map(({ name, heading, title, text }) => ({
        line: `${name}: ${cut(heading, 150)}`,
        score: weights.reduce(
          (total, { word, weight }) =>
            total + weight * (title.has(word) ? 3 - title.size / 100 : Number(text.has(word))),
          0,
        ),
      }));
      const best = scored
        .filter(({ score }) => score > 0)
        .sort((a, b) => b.score - a.score)
        .slice(0, FOUND);
      return best.map(({ line }) => line).join("\n") || "No tool matches. Try other words.";
    },
  });
}
