import { createRequire } from "node:module";
import type * as Jinja from "@huggingface/jinja";
import { z } from "zod";
import { httpUrl, prose, trimmedString } from "../../config/fields.ts";
import { messageOf } from "../../text/clean.ts";

/** The library loads only when a channel has a template. */
export function compileTemplate(source: string): Jinja.Template {
  const { Template }: typeof Jinja = createRequire(import.meta.url)("@huggingface/jinja");
  return new Template(source);
}

const template = prose.superRefine((source, context) => {
  try {
    compileTemplate(source);
  } catch (error) {
    context.addIssue({ code: "custom", message: `is not a valid Jinja template: ${messageOf(error)}` });
  }
});

export const settings = z.strictObject({
  auth: z.strictObject({ scheme: z.enum(["bearer", "standard", "github", "gitlab"]), secret: trimmedString }),
  callback: z.strictObject({ url: httpUrl, secret: trimmedString }).optional(),
  template: template.optional(),
  session_template: template.optional(),
  idempotency_template: template.optional(),
});

export type WebhookConfig = z.infer<typeof settings>;
