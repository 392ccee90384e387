import type { Template } from "@huggingface/jinja";
import { compileTemplate } from "../../config/jinja.ts";
import { clean, cut, messageOf } from "../../text/clean.ts";
import type { Json } from "../../text/json.ts";
import { BadInput } from "../../text/refusal.ts";
import type { WebhookConfig } from "./settings.ts";

type Key = "template" | "session_template" | "idempotency_template" | "thread_template";

const compiled = new WeakMap<WebhookConfig, Partial<Record<Key, Template>>>();

/** Nothing, if there is no such template or its result is blank. */
export function renderTemplate(config: WebhookConfig, key: Key, body: Json): string | undefined {
  const source = key === "thread_template" ? config.deliver_to?.[key] : config[key];
  if (source === undefined) return undefined;
  const templates = compiled.get(config) ?? {};
  compiled.set(config, templates);
  templates[key] ??= compileTemplate(source);
  try {
    return clean(templates[key].render({ body })).trim() || undefined;
  } catch (error) {
    throw new BadInput(`The channel's ${key} does not fit this payload: ${cut(messageOf(error), 300)}`);
  }
}
