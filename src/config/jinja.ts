import { createRequire } from "node:module";
import type * as Jinja from "@huggingface/jinja";
import { messageOf } from "../text/clean.ts";
import { prose } from "./fields.ts";

/** The library loads only when the settings have a template. */
export function compileTemplate(source: string): Jinja.Template {
  const { Template }: typeof Jinja = createRequire(import.meta.url)("@huggingface/jinja");
  return new Template(source);
}

export const jinjaTemplate = prose.superRefine((source, context) => {
  try {
    compileTemplate(source);
  } catch (error) {
    context.addIssue({ code: "custom", message: `is not a valid Jinja template: ${messageOf(error)}` });
  }
});
