import type { z } from "zod";
import { BadInput } from "./refusal.ts";

type Issue = Pick<z.core.$ZodIssue, "path" | "message">;

/** Where a value has the type of just one of a union's options, that option's problems say the most. */
function narrowed(issue: z.core.$ZodIssue): Issue[] {
  if (issue.code !== "invalid_union") return [issue];
  const [only, another] = issue.errors.filter(
    (issues) => !issues.some(({ code, path }) => code === "invalid_type" && path.length === 0),
  );
  if (!only || another) return [issue];
  return only.flatMap(narrowed).map(({ path, message }) => ({ path: [...issue.path, ...path], message }));
}

function describeIssues(error: z.ZodError): string {
  return error.issues
    .flatMap(narrowed)
    .slice(0, 5)
    .map((issue) => (issue.path.length ? `${issue.path.join(".")}: ${issue.message}` : issue.message))
    .join("; ");
}

/** Parses a value from outside, or names the fields that are wrong. */
export function expectShape<T>(schema: z.ZodType<T>, value: unknown): T {
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw new BadInput(describeIssues(parsed.error));
  return parsed.data;
}
