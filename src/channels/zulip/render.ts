import { codePoints } from "../../text/clean.ts";
import { splitMarkdown } from "../../text/split.ts";

/** Zulip silently cuts anything longer. */
const MESSAGE_CODE_POINTS = 10_000;

/** Every mention needs `*` straight after the `@`, so a zero-width space between them ends it. */
export function defuse(text: string): string {
  return text.replace(/@(?=\*)/g, "@\u200b");
}

/** As Zulip stores it, so that a sent message can be recognised later. */
export function normalise(text: string): string {
  return text.replace(/\r\n?/g, "\n").replace(/^\n+/, "").trimEnd();
}

export function renderParts(markdown: string): string[] {
  return splitMarkdown(defuse(normalise(markdown)), (text) => codePoints(text) <= MESSAGE_CODE_POINTS).map(
    normalise,
  );
}
