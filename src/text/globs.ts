/** Whether any of the names fits any of the patterns, in which `*` stands for any text and `?` for one character. */
export function matchesAny(patterns: readonly string[], names: readonly string[]): boolean {
  return patterns.some((pattern) => {
    const source = pattern
      .replace(/[.+^${}()|[\]\\]/g, "\\$&")
      .replace(/\*+/g, ".*")
      .replaceAll("?", ".");
    const whole = new RegExp(`^${source}$`, "s");
    return names.some((name) => whole.test(name));
  });
}
