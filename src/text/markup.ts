// Small pieces of Markdown that need no parser.

/** How the model mentions someone: `[Ann](mention:ou_1)`. The groups are the name and the platform's id. */
export const MENTION = /@?\[@?([^[\]\n]{0,100})\]\(mention:([^\s()]{1,200})\)/g;

/** A code block whose fence is longer than any run of backticks in the text. */
export function fenced(text: string, language: string = ""): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${text}\n${fence}`;
}
