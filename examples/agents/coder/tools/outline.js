export function outline({ markdown, depth = 6 }) {
  return [...markdown.matchAll(/^(#{1,6}) +(.+)$/gm)]
    .filter(([, marks]) => marks.length <= depth)
    .map(([, marks, title]) => "  ".repeat(marks.length - 1) + title)
    .join("\n");
}
