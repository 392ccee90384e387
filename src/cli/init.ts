import { randomBytes } from "node:crypto";
import { appendFileSync, existsSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline/promises";
import { parse as parseDotenv } from "dotenv";
import { stringify } from "yaml";
import { SetupError } from "../config/error.ts";
import { name as nameField } from "../config/fields.ts";
import { readTextFile } from "../config/source.ts";
import { type Blueprint, CHANNELS, PROVIDERS, settingsFor } from "./blueprint.ts";
import { DEFAULT_FILE } from "./settings.ts";

export interface InitOptions {
  config?: string;
  provider?: string;
  model?: string;
  baseUrl?: string;
  apiKey?: string;
  tenant?: string;
  channels?: string;
  locale?: string;
  yes?: boolean;
  force?: boolean;
}

type Ask = (question: string, fallback: string) => Promise<string>;

export async function init(options: InitOptions): Promise<void> {
  const file = options.config ?? DEFAULT_FILE;
  if (existsSync(file) && !options.force) throw new SetupError(`${file} exists. Pass --force to replace it.`);
  const terminal =
    process.stdin.isTTY && !options.yes ? createInterface(process.stdin, process.stderr) : undefined;
  const ask: Ask = async (question, fallback) =>
    (await terminal?.question(`${question}${fallback && ` [${fallback}]`}: `))?.trim() || fallback;
  const { blueprint, variables } = await interview(options, ask).finally(() => terminal?.close());

  // What .env already holds is never replaced.
  const kept = existsSync(".env") ? readTextFile(".env") : "";
  const known = parseDotenv(kept);
  const added = Object.entries(variables).filter(
    ([name, value]) => !(name in known) || (value && !known[name]),
  );
  const lines = added.map(
    ([name, value]) => `${name}=${/^[\w./:@+=-]*$/.test(value) ? value : `'${value}'`}\n`,
  );
  appendFileSync(".env", (kept && !kept.endsWith("\n") ? "\n" : "") + lines.join(""), { mode: 0o600 });
  writeFileSync(
    file,
    `# Secrets are in .env. Every key is described in docs/configuration.md.\n${stringify(settingsFor(blueprint))}`,
  );

  const empty = Object.keys(variables).filter(
    (name) => !variables[name] && !known[name] && !process.env[name],
  );
  const flag = file === DEFAULT_FILE ? "" : ` -c ${file}`;
  const steps = [
    ...(empty.length ? [`Fill in ${empty.join(", ")} in .env.`] : []),
    `Check it: talaria doctor${flag}`,
    `Start it: talaria serve${flag}`,
    "Sign in at http://127.0.0.1:8080/console with TALARIA_ADMIN_TOKEN from .env.",
  ];
  console.log(
    [`Wrote ${file} and .env. Next:`, ...steps.map((step, index) => `  ${index + 1}. ${step}`)].join("\n"),
  );
}

async function interview(
  options: InitOptions,
  ask: Ask,
): Promise<{ blueprint: Blueprint; variables: Record<string, string> }> {
  const answer = (given: string | undefined, question: string, fallback: string): Promise<string> | string =>
    given ?? ask(question, fallback);
  const oneOf = <T>(choices: Record<string, T>, name: string, what: string): T => {
    const choice = Object.entries(choices).find(([key]) => key === name.toLowerCase());
    if (!choice)
      throw new SetupError(`The ${what} must be one of ${Object.keys(choices).join(", ")}, not ${name}.`);
    return choice[1];
  };
  const secret = (): string => `tal_${randomBytes(24).toString("base64url")}`;
  const variables: Record<string, string> = {
    TALARIA_ADMIN_TOKEN: secret(),
    TALARIA_API_KEY: secret(),
    TALARIA_WEBHOOK_SECRET: secret(),
  };

  const provider = oneOf(
    PROVIDERS,
    await answer(options.provider, `Model provider (${Object.keys(PROVIDERS).join(", ")})`, "anthropic"),
    "provider",
  );
  const model = await answer(options.model, "Model", provider.model);
  if (provider.keyVariable)
    variables[provider.keyVariable] = await answer(options.apiKey, "API key (empty to fill in later)", "");
  const tenant = await answer(options.tenant, "A short name for your organisation", "default");
  const [problem] = nameField.safeParse(tenant).error?.issues ?? [];
  if (problem) throw new SetupError(`${tenant} cannot name a tenant: ${problem.message}.`);
  const locale = oneOf(
    { en: "en", zh: "zh" },
    await answer(options.locale, "Language of the bot's notices (en, zh)", "en"),
    "locale",
  );
  const wanted = await answer(
    options.channels,
    `Chat platforms (${Object.keys(CHANNELS).join(", ")}, or none)`,
    "none",
  );
  const names = wanted.split(/[\s,]+/).filter((name) => name && name !== "none" && name !== "webhook");
  const channels = names.map((name) => oneOf(CHANNELS, name, "platform"));
  for (const { questions } of channels) {
    for (const [variable, question] of Object.entries(questions))
      variables[variable] = await ask(question, "");
  }
  return {
    blueprint: {
      provider: { ...provider, model, base_url: options.baseUrl ?? provider.base_url },
      tenant,
      locale,
      channels,
    },
    variables,
  };
}
