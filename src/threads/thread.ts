// InTransaction whose cost a model or a web page decides runs in a thread, which can be ended. The event loop cannot.
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";
import pLimit from "p-limit";

const DEADLINE_SECONDS = 5;
const limit = pLimit(Math.max(2, availableParallelism()));

/** `task` is the source of a function of `data` and `require`. */
function inThread<Result>(
  task: string,
  data: unknown,
  signal: AbortSignal,
  tooSlow: string,
): Promise<Result> {
  const source = `const { parentPort, workerData } = process.getBuiltinModule("node:worker_threads");
    const load = process.getBuiltinModule("node:module").createRequire(process.execPath);
    parentPort.postMessage((${task})(workerData, load));`;
  return limit(async () => {
    signal.throwIfAborted();
    const worker = new Worker(source, {
      eval: true,
      execArgv: [],
      workerData: data,
      resourceLimits: { maxOldGenerationSizeMb: 512 },
    });
    const end = AbortSignal.any([signal]);
    let timer: NodeJS.Timeout | undefined;
    return new Promise<Result>((resolve, reject) => {
      timer = setTimeout(() => reject(new Error(tooSlow)), DEADLINE_SECONDS * 1000);
      end.onabort = () => reject(signal.reason);
      worker.once("message", resolve).once("error", reject);
    }).finally(() => {
      clearTimeout(timer);
      end.onabort = null;
      return worker.terminate();
    });
  });
}

const TOO_SLOW = `The pattern took over ${DEADLINE_SECONDS} s. Use a simpler one.`;

/** For each text, the index of the last pattern that matches it, or -1. */
export async function lastMatches(
  patterns: RegExp[],
  texts: string[],
  signal: AbortSignal,
): Promise<number[]> {
  if (patterns.length === 0 || texts.length === 0) return texts.map(() => -1);
  const task =
    "({ patterns, texts }) => texts.map((text) => patterns.findLastIndex((pattern) => pattern.test(text)))";
  return inThread(task, { patterns, texts }, signal, TOO_SLOW);
}

export interface LineMatch {
  /** The index of the text. */
  at: number;
  number: number;
  line: string;
}

export function matchingLines(
  pattern: RegExp,
  texts: string[],
  max: number,
  signal: AbortSignal,
): Promise<LineMatch[]> {
  const task = String.raw`({ pattern, texts, max }) => {
    const found = [];
    for (const [at, text] of texts.entries()) {
      for (const [index, line] of text.split(/\r?\n/).entries()) {
        if (pattern.test(line) && found.push({ at, number: index + 1, line }) === max) return found;
      }
    }
    return found;
  }`;
  return inThread(task, { pattern, texts, max }, signal, TOO_SLOW);
}

export function htmlToMarkdown(html: string, url: string, signal: AbortSignal): Promise<string> {
  const task = `({ html, url, turndown }, load) =>
    new (load(turndown))({ headingStyle: "atx", codeBlockStyle: "fenced", bulletListMarker: "-" })
      .remove(["script", "style", "noscript", "template", "iframe", "svg"])
      .addRule("images", { filter: "img", replacement: (_, node) => node.getAttribute("alt") ?? "" })
      .addRule("cells", { filter: ["td", "th"], replacement: (text) => text.trim() + " | " })
      .addRule("rows", { filter: "tr", replacement: (text) => "| " + text.trim() + "\\n" })
      .addRule("links", {
        filter: (node) => node.nodeName === "A" && URL.canParse(node.getAttribute("href") ?? "", url),
        replacement: (text, node) => text && "[" + text + "](" + new URL(node.getAttribute("href") ?? "", url) + ")",
      })
      .turndown(html)`;
  const turndown = createRequire(import.meta.url).resolve("turndown");
  return inThread(task, { html, url, turndown }, signal, "The page is too complex to read.");
}
