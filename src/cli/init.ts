import { existsSync, writeFileSync } from "node:fs";
import { parse as parseDotenv } from "dotenv";
import { stringify } from "yaml";
import { SetupError } from "../config/error.ts";
import { DEFAULT_FILE } from "../config/load.ts";
import { messageOf } from "../text/clean.ts";
import { adviceFor, settingsFor } from "./blueprint.ts";
import { readDotenv, withVariables, writeDotenv } from "./dotenv.ts";
import { type Flags, interview } from "./interview.ts";

export interface InitOptions extends Flags {
  config?: string;
  force?: boolean;
}

export async function init(options: InitOptions): Promise<void> {
  const file = options.config ?? DEFAULT_FILE;
  if (existsSync(file) && !options.force) throw new SetupError(`${file} exists. Pass --force to replace it.`);
  const { blueprint, variables, given, scanned } = await interview(options);

  // What .env already holds is never replaced.
  const kept = readDotenv();
  const known = parseDotenv(kept);
  const added = Object.entries(variables).filter(
    ([name, value]) => !(name in known) || (value && !known[name]),
  );
  const dotenv = withVariables(kept, added);
  writeFileSync(
    file,
    `# Secrets are in .env. Every key is described in docs/reference/configuration.md.\n# Prices are list prices per million tokens, which providers change.\n${stringify(settingsFor(blueprint))}`,
  );
  writeDotenv(dotenv);
  const flag = file === DEFAULT_FILE ? "" : ` -c ${file}`;
  if (scanned) {
    await (await import("./feishu.ts")).setUpFeishu({ config: file }).catch((error: unknown) => {
      throw new SetupError(
        `${messageOf(error)}\n${file} and .env are written. To scan again: npx talaria feishu setup${flag}`,
      );
    });
  }

  const empty = Object.keys(variables).filter(
    (name) => !variables[name] && !known[name] && !process.env[name],
  );
  const differing = given.filter((name) => known[name] && known[name] !== variables[name]);
  const { sdk } = blueprint.provider;
  const steps = [
    ...(sdk ? [`Install its SDK: npm install ${sdk}`] : []),
    ...(empty.length ? [`Fill in ${empty.join(", ")} in .env.`] : []),
    ...(differing.length ? [`.env kept its own ${differing.join(", ")}. Edit it to use what you gave.`] : []),
    `Check it: npx talaria doctor${flag}`,
    `Start it: npx talaria serve${flag}`,
    "Sign in at http://127.0.0.1:8080/console with TALARIA_ADMIN_TOKEN from .env.",
    ...adviceFor({ ...blueprint, channels: blueprint.channels.filter(({ name }) => name !== scanned) }),
  ];
  console.log(
    [`Wrote ${file} and .env. Next:`, ...steps.map((step, index) => `  ${index + 1}. ${step}`)].join("\n"),
  );
}
