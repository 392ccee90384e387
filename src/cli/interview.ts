// What `init` asks. A wrong flag is an error, and a wrong answer is asked for again.
import { randomBytes } from "node:crypto";
import { createInterface } from "node:readline/promises";
import { Writable } from "node:stream";
import { z } from "zod";
import { SetupError } from "../config/error.ts";
import { baseUrl, name, word } from "../config/fields.ts";
import { type Blueprint, CHANNELS, PROVIDERS } from "./blueprint.ts";

export interface Flags {
  provider?: string;
  model?: string;
  baseUrl?: string;
  apiKey?: string;
  tenant?: string;
  channels?: string;
  locale?: string;
  yes?: boolean;
}

export interface Answers {
  blueprint: Blueprint;
  /** For `.env`. */
  variables: Record<string, string>;
  /** The variables whose values the operator gave. */
  given: string[];
}

interface Question<T> {
  text: string;
  shape: z.ZodType<T>;
  /** What a flag said in its place. */
  flag?: string;
  usual?: string;
  /** The answer is not shown. */
  secret?: boolean;
}

type Ask = <T>(question: Question<T>) => Promise<T>;

export async function interview(flags: Flags): Promise<Answers> {
  let hidden = false;
  const output = new Writable({
    write(chunk: Buffer, _, done) {
      if (!hidden) process.stderr.write(chunk);
      done();
    },
  });
  const terminal =
    process.stdin.isTTY && !flags.yes
      ? createInterface({ input: process.stdin, output, terminal: true })
      : undefined;
  const closed = new AbortController();
  terminal?.on("close", () => closed.abort());

  const ask: Ask = async ({ text, shape, flag, usual = "", secret = false }) => {
    for (;;) {
      const typing =
        flag === undefined ? terminal?.question(`${text}${usual && ` [${usual}]`}: `, closed) : undefined;
      hidden = secret;
      const typed = await typing?.catch(() =>
        Promise.reject(new SetupError("Stopped. Nothing was written.")),
      );
      hidden = false;
      if (secret && typing) console.error();
      const answer = (flag ?? typed)?.trim() || usual;
      const parsed = shape.safeParse(answer);
      if (parsed.success) return parsed.data;
      const problem = `${answer} does not fit: ${parsed.error.issues[0]?.message}.`;
      if (!typing) throw new SetupError(problem);
      console.error(problem);
    }
  };
  return askAll(flags, ask).finally(() => terminal?.close());
}

function oneOf<T>(choices: Record<string, T>): z.ZodType<T, string> {
  const known = new Map(Object.entries(choices));
  return z.string().transform((text, context) => {
    const choice = known.get(text.toLowerCase());
    if (choice === undefined) context.addIssue(`choose from ${[...known.keys()].join(", ")}`);
    return choice ?? z.NEVER;
  });
}

const platforms = z
  .string()
  .transform((text) =>
    [...new Set(text.toLowerCase().split(/[\s,，]+/))].filter((each) => !/^(none|webhook|)$/.test(each)),
  )
  .refine((names) => !(names.includes("feishu") && names.includes("lark")), "choose feishu or lark, not both")
  .pipe(z.array(oneOf(CHANNELS)));

async function askAll(flags: Flags, ask: Ask): Promise<Answers> {
  const provider = await ask({
    text: `Model provider (${Object.keys(PROVIDERS).join(", ")})`,
    shape: oneOf(PROVIDERS),
    flag: flags.provider,
    usual: "anthropic",
  });
  const model = await ask({ text: "Model", shape: word, flag: flags.model, usual: provider.model });
  const base_url = await ask({
    text: "Its URL",
    shape: baseUrl,
    flag: flags.baseUrl,
    usual: provider.base_url,
  });
  const answered: Record<string, string> = {};
  if (provider.keyVariable) {
    const text = "API key (not shown; empty to fill in later)";
    answered[provider.keyVariable] = await ask({ text, shape: z.string(), flag: flags.apiKey, secret: true });
  }
  const tenant = await ask({
    text: "A short name for your organisation",
    shape: name,
    flag: flags.tenant,
    usual: "default",
  });
  const locale = await ask({
    text: "Language of the bot's notices (en, zh)",
    shape: oneOf({ en: "en", zh: "zh" }),
    flag: flags.locale,
    usual: "en",
  });
  const channels = await ask({
    text: `Chat platforms (${Object.keys(CHANNELS).join(", ")}, or none)`,
    shape: platforms,
    flag: flags.channels,
    usual: "none",
  });
  for (const [variable, text] of channels.flatMap(({ questions }) => Object.entries(questions))) {
    const secret = /_(KEY|SECRET)$/.test(variable);
    answered[variable] = await ask({
      text: secret ? `${text} (not shown)` : text,
      shape: z.string(),
      secret,
    });
  }
  const made = ["TALARIA_ADMIN_TOKEN", "TALARIA_API_KEY", "TALARIA_WEBHOOK_SECRET"].map((variable) => [
    variable,
    `tal_${randomBytes(24).toString("base64url")}`,
  ]);
  return {
    blueprint: { provider: { ...provider, model, base_url }, tenant, locale, channels },
    variables: { ...Object.fromEntries(made), ...answered },
    given: Object.keys(answered).filter((variable) => answered[variable]),
  };
}
