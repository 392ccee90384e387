import { z } from "zod";
import { flag, httpUrl, trimmedString } from "../../sdk/index.ts";
import { jinjaTemplate } from "../../sdk/text.ts";

/** Whoever guesses it can use the agent, and read its answers. */
const secret = trimmedString.refine(
  (given) => given.replace(/^whsec_/, "").length >= 6,
  "must have at least 6 characters",
);

export const settings = z.strictObject({
  auth: z.strictObject({ scheme: z.enum(["bearer", "standard", "github", "gitlab"]), secret }),
  callback: z.strictObject({ url: httpUrl, secret: trimmedString }).optional(),
  internal: flag.default(false),
  template: jinjaTemplate.optional(),
  session_template: jinjaTemplate.optional(),
  idempotency_template: jinjaTemplate.optional(),
});

export type WebhookConfig = z.infer<typeof settings> & { deliver_to?: { thread_template?: string } };
