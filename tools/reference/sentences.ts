// Finds the English sentences that an admin can be shown, as `xgettext` would. It reads the built code.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseAst } from "vitest/node";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** What these say goes to a model, to a program or to the terminal, and never to the console or `doctor`. */
const UNSHOWN = [
  /^documents\/(tables\/|write)/,
  /^search\/(languages|stems|stop-words)/,
  /^(agent|cli(?!\/doctor)|db|http\/(openai|runtime|api|auth|hooks|probes|metrics)|sdk\/testing|telemetry)[/.]/,
  /^plugins\/(attachments|tables|history|recall|task-tools|web|tool-modules)\//,
  /^plugins\/workspace\/(?!shell)/,
  /^plugins\/office\/(?!check|key)/,
  /^plugins\/(?!knowledge)[^/]+\/(tool|tools|propose|load|times|result|schema|crystallise|execute|template|use-routes)\.js/,
  /\/(prompts|tables|for-model|tools)\.js$/,
];

/** Three words in a row are prose, and so is a short sentence or a short problem with a field. */
const SENTENCE =
  /(^|[ (])[A-Za-z][a-z']* [a-z']+,? [a-z']{2,}|^[A-Z{].*[a-z] [a-z].*(\.|: \{\d\})$|^Fix: |^turn \{0\}: |^(must|is|cannot|has|needs|unknown) [a-z]/;
/** These take text that is logged, run or matched, and not shown. */
const UNSHOWN_CALLS =
  /^(describe|raw|run|runSync|background|writes|inTransaction|includes|startsWith|endsWith|notFound|AdminsOnly|unsafe|exec|query|lookUp|unresolved|prompt)$/;
const UNSHOWN_KEYS = ["summary", "description", "class", "icon"];
/** Every string under these keys of a finding is shown, however it is written. */
const FINDING_KEYS = ["text", "fix", "subject", "hint"];

/** Each line is translated by itself, so its values count from 0. */
function numbered(line: string) {
  let count = 0;
  return line.trim().replace(/\{\d+\}/g, () => `{${count++}}`);
}

function collect(node, found: Set<string>, isCheck: boolean, shown = false) {
  if (!node || typeof node !== "object") return;
  const callee = node.callee?.property?.name ?? node.callee?.name;
  if (node.type === "TaggedTemplateExpression" || UNSHOWN_KEYS.includes(node.key?.name)) return;
  const text =
    node.type === "TemplateLiteral"
      ? node.quasis.map(({ value }, at) => (at ? `{${at - 1}}` : "") + value.cooked).join("")
      : node.type === "Literal" && node.value;
  // A note in brackets stands in for content that a model would have read.
  for (const line of typeof text === "string" ? text.split("\n").map(numbered) : [])
    if (
      !line.startsWith("[") &&
      (SENTENCE.test(line) || ((shown || isCheck) && /(^| )[A-Za-z][a-z]+ [a-z]{2}/.test(line)))
    )
      found.add(line);
  const within = shown || (!!node.properties?.some(({ key }) => key?.name === "level") && "finding");
  const isLog = /^(debug|info|warn|error)$/.test(callee) && node.callee.property;
  const skipped = isLog ? node.arguments : UNSHOWN_CALLS.test(callee) ? node.arguments.slice(0, 1) : [];
  for (const child of Object.values<any>(node)
    .flat()
    .filter((one) => !skipped.includes(one)))
    collect(child, found, isCheck, within === "finding" ? FINDING_KEYS.includes(child?.key?.name) : within);
}

/** Each plug-in, each channel and each other top folder has one catalogue. */
function catalogueFor(file: string): string {
  const top = file
    .split("/")
    .slice(0, /^(plugins|channels)\/.*\//.test(file) ? 2 : 1)
    .join("/");
  return join("src", top === file || top.endsWith(".js") ? "text" : top, "locales/sentences.zh.json");
}

/** Returns each catalogue's path, with the sentences that the code has and those that it translates. */
export function catalogues() {
  const sentences = new Map<string, Set<string>>();
  for (const file of readdirSync(join(ROOT, "dist"), { recursive: true, encoding: "utf8" })) {
    const hasSource = [".ts", ".tsx"].some((end) =>
      existsSync(join(ROOT, "src", file.replace(/\.js$/, end))),
    );
    if (!file.endsWith(".js") || !hasSource || UNSHOWN.some((pattern) => pattern.test(file))) continue;
    const found = sentences.get(catalogueFor(file)) ?? new Set();
    sentences.set(catalogueFor(file), found);
    collect(
      parseAst(readFileSync(join(ROOT, "dist", file), "utf8")),
      found,
      /doctor[/.]|checks?\.js$/.test(file),
    );
  }
  return [...sentences].map(([path, found]) => {
    const file = join(ROOT, path);
    const chinese: Record<string, string> = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : {};
    return { path, english: [...found], chinese };
  });
}
