import { defineWords, type Locale } from "../../text/locale.ts";
import en from "./locales/en.json" with { type: "json" };
import zh from "./locales/zh.json" with { type: "json" };

/** The words of the Settings, Tenants and Audit pages. */
export const t = defineWords({ en, zh });

/** The checks speak English, as they do for the file. These are the problems that a form commonly meets. */
const PROBLEMS = [
  [/^is required|^must not be empty/, "problem.required"],
  [/^must be a zone name/, "problem.zone"],
  [/^must be an http/, "problem.url"],
  [/has a private address/, "problem.private"],
  [/^must be entered again/, "problem.again"],
  [/is already in use$|^another key has this name/, "problem.inUse"],
  [/^a name takes/, "problem.name"],
  [/server\.secret_key$/, "problem.noSecretKey"],
] as const;

export function translateProblem(locale: Locale, problem: string): string {
  const key = PROBLEMS.find(([pattern]) => pattern.test(problem))?.[1];
  return key ? t(locale, key) : problem;
}
