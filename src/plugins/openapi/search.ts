// Of many tools, the model is told only of those that it has searched for.

import { defineTool, type Tool, z } from "../../sdk/index.ts";
import { termsOf } from "../../sdk/search.ts";
import { cut } from "../../sdk/text.ts";
import type { Api } from "./key.ts";

const FOUND = 6;

const searchInput = z.object({
  query: z.string().describe("A few English words for what to do, such as: list orders."),
});

export function searchTool(apis: Api[], tools: Tool[]): Tool {
  const wordsIn = (text: string): Set<string> =>
    new Set(termsOf(text.replace(/(?<=[a-z])(?=[A-Z])|[_/-]/g, " ")));
  const entryFor = ({ spec: { name, description } }: Tool) => {
    const heading = description.split("\n", 2).join(" ");
    // An API may call its reading of a collection "get", where a model says "list".
    const known = `${name} ${/^GET \S*[^}\s](\s|$)/.test(heading) ? "list" : ""}`;
    return { name, heading, title: wordsIn(`${known} ${heading}`), text: wordsIn(`${known} ${description}`) };
  };
  return defineTool({
    name: "find_tools",
    description: `Searches the ${tools.length} tools of these APIs: ${apis.map(({ name }) => name).join(", ")}. Those that it finds join your tools.`,
    input: searchInput,
    ...{ repeatable: true, inert: true },
    run({ query }) {
      const entries = tools.map(entryFor);
      const weights = [...wordsIn(query)].map((word) => {
        const count = entries.filter(({ text }) => text.has(word)).length;
        return { word, weight: Math.log(1 + entries.length / (count || 1)) };
      });
      const scored = entries.map(({ name, heading, title, text }) => ({
        line: `${name}: ${cut(heading, 150)}`,
        score: weights.reduce(
          (sum, { word, weight }) =>
            sum + weight * (title.has(word) ? 3 - title.size / 100 : Number(text.has(word))),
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
