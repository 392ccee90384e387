// The patch format of `apply_patch`: hunks are found by their content, not by line numbers.

export interface Hunk {
  /** Lines that come somewhere before it, each after the last. */
  anchors: string[];
  lines: { sign: " " | "-" | "+"; text: string }[];
  atEnd: boolean;
}

export type FileChange =
  | { action: "add"; path: string; content: string }
  | { action: "delete"; path: string }
  | { action: "update"; path: string; moveTo?: string; hunks: Hunk[] };

const HEADER = /^\*\*\* (Add|Delete|Update) File:(.+)$/;

export function parsePatch(input: string): FileChange[] {
  const lines = input.trim().split(/\r?\n/);
  if (lines[0]?.trim() !== "*** Begin Patch") throw new Error("A patch starts with *** Begin Patch.");
  if (lines.at(-1)?.trim() !== "*** End Patch") throw new Error("A patch ends with *** End Patch.");
  const sections: { verb: string; path: string; body: string[]; line: number }[] = [];
  for (const [index, text] of lines.slice(1, -1).entries()) {
    const [, verb, path = ""] = HEADER.exec(text) ?? [];
    const open = sections.at(-1);
    if (verb) sections.push({ verb, path: path.trim(), body: [], line: index + 3 });
    else if (open) open.body.push(text);
    else if (text.trim()) throw new Error(`Line ${index + 2} of the patch must name a file.`);
  }
  if (sections.length === 0) throw new Error("The patch changes no file.");
  return sections.map(({ verb, path, body, line }): FileChange => {
    while (body.at(-1) === "") body.pop();
    if (verb === "Update") return parseUpdate(path, body, line);
    const stray = body.findIndex((text) => verb === "Delete" || (text && !text.startsWith("+")));
    if (stray >= 0)
      throw new Error(
        `Line ${line + stray} of the patch ${verb === "Add" ? "must start with +" : "follows a deletion"}.`,
      );
    if (verb === "Delete") return { action: "delete", path };
    return { action: "add", path, content: body.map((text) => `${text.slice(1)}\n`).join("") };
  });
}

function parseUpdate(path: string, body: string[], firstLine: number): FileChange {
  const moveTo = /^\*\*\* Move to:(.+)$/.exec(body[0] ?? "")?.[1]?.trim();
  const hunks: Hunk[] = [];
  for (const [index, text] of body.entries()) {
    if (index === 0 && moveTo) continue;
    let hunk = hunks.at(-1);
    if (!hunk || (text.startsWith("@@") && hunk.lines.length)) {
      hunk = { anchors: [], lines: [], atEnd: false };
      hunks.push(hunk);
    }
    const sign = text[0] ?? " ";
    if (text.startsWith("@@")) {
      // The line numbers of a unified diff say nothing about content.
      const anchor = text.replace(/^@@( -[\d,]+ \+[\d,]+ @@.*)?/, "").trim();
      if (anchor) hunk.anchors.push(anchor);
    } else if (text.trim() === "*** End of File" && sign === "*") hunk.atEnd = true;
    else if (sign === " " || sign === "-" || sign === "+") hunk.lines.push({ sign, text: text.slice(1) });
    else throw new Error(`Line ${firstLine + index} of the patch must start with a space, -, + or @@.`);
  }
  if (!moveTo && hunks.every(({ lines }) => lines.length === 0))
    throw new Error(`The update of ${path} is empty.`);
  return { action: "update", path, moveTo, hunks };
}

/** An exact match anywhere wins over one that differs in spacing. */
function locate(lines: string[], wanted: string[], from: number, atEnd: boolean): number {
  const forms = [
    (text: string) => text.replace(/\r?\n$/, ""),
    (text: string) => text.trimEnd(),
    (text: string) => text.trim(),
  ];
  for (const form of forms) {
    const joined = (some: string[]): string => `\n${some.map(form).join("\n")}\n`;
    const start = atEnd ? lines.length - wanted.length : from;
    if (start < from || start >= lines.length) break;
    const text = joined(lines.slice(start));
    const at = text.indexOf(joined(wanted));
    if (at >= 0) return start + text.slice(0, at).split("\n").length - 1;
  }
  return -1;
}

/** Untouched lines keep their bytes, and new ones get the file's line ending. */
export function applyHunks(original: string, hunks: Hunk[], path: string): string {
  const bom = original.startsWith("\ufeff") ? "\ufeff" : "";
  const eol = original.includes("\r\n") ? "\r\n" : "\n";
  const body = original.slice(bom.length);
  const unended = body !== "" && !body.endsWith("\n");
  const lines = (unended ? body + eol : body).match(/[^\n]*\n/g) ?? [];
  const result: string[][] = [];
  let done = 0;
  for (const { anchors, lines: changes, atEnd } of hunks) {
    let from = done;
    for (const anchor of anchors) {
      const exact = locate(lines, [anchor], from, false);
      const at =
        exact >= 0 ? exact : lines.findIndex((line, index) => index >= from && line.includes(anchor));
      if (at < 0) throw new Error(`${path} has no line "${anchor}".`);
      from = at + 1;
    }
    const old = changes.filter(({ sign }) => sign !== "+").map(({ text }) => text);
    let at = anchors.length && !atEnd ? from : lines.length;
    if (old.length) at = locate(lines, old, from, atEnd);
    // The anchor may be the hunk's own first line.
    if (at < 0 && anchors.length) at = locate(lines, old, from - 1, atEnd);
    if (at < 0) throw new Error(`${path} does not hold these lines:\n${old.join("\n")}`);
    result.push(lines.slice(done, at));
    for (const { sign, text } of changes) {
      if (sign !== "-") result.push([sign === "+" ? text + eol : (lines[at] ?? "")]);
      if (sign !== "+") at++;
    }
    done = at;
  }
  const text = [...result, lines.slice(done)].flat().join("");
  return bom + (unended ? text.replace(/\r?\n$/, "") : text);
}
