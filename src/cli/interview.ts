// What `init` asks. A wrong flag is an error, and a wrong answer is asked for again.
import { randomBytes } from "node:crypto";
import { input, password } from "@inquirer/prompts";
import { z } from "zod";
import { feishuSetup } from "../channels/feishu/index.ts";
import { CHAT_SETUPS, starterChannel } from "../channels/registry.ts";
import { SetupError } from "../config/error.ts";
import { baseUrl, name, trimmedString } from "../config/fields.ts";
import { PROVIDERS, type Provider } from "../models/providers.ts";
import { type Blueprint, CHANNELS } from "./blueprint.ts";

export interface Flags {
  provider?: string;
  model?: string;
  baseUrl?: string;
  apiKey?: string;
  region?: string;
  project?: string;
  tenant?: string;
  channels?: string;
  admins?: string;
  locale?: string;
  scan?: boolean;
  yes?: boolean;
}

export interface Answers {
  blueprint: Blueprint;
  /** For `.env`. */
  variables: Record<string, string>;
  /** The variables whose values the operator gave. */
  given: string[];
  /** The channel whose app a scan is to make. */
  scanned?: string;
}

interface InitQuestion<T> {
  text: string;
  shape: z.ZodType<T>;
  /** What a flag said in its place. */
  flag?: string;
  /** The flag to name when there is neither an answer nor a usual one. */
  option?: string;
  usual?: string;
  /** The answer is not shown. */
  secret?: boolean;
}

type Ask = <T>(question: InitQuestion<T>) => Promise<T>;

export function interview(flags: Flags): Promise<Answers> {
  const isAsking = process.stdin.isTTY && !flags.yes;
  // A script cannot scan, unless it says so.
  return askAll(
    { scan: isAsking ? undefined : false, ...flags },
    async ({ text, shape, flag, option, usual = "", secret = false }) => {
      for (;;) {
        const isTyped = flag === undefined && isAsking;
        const answer = (isTyped ? await typed(text, usual, secret) : flag)?.trim() || usual;
        const parsed = shape.safeParse(answer);
        if (parsed.success) return parsed.data;
        const problem =
          answer || !option
            ? `${answer} does not fit: ${parsed.error.issues[0]?.message}.`
            : `This provider needs ${option}.`;
        if (!isTyped) throw new SetupError(problem);
        console.error(problem);
      }
    },
  );
}

function typed(message: string, usual: string, secret: boolean): Promise<string> {
  const context = { output: process.stderr };
  const asking = secret
    ? password({ message }, context)
    : input({ message, default: usual || undefined }, context);
  return asking.catch(() => Promise.reject(new SetupError("Stopped. Nothing was written.")));
}

function oneOf<T>(choices: Record<string, T>): z.ZodType<T, string> {
  const known = new Map(Object.entries(choices));
  return z.string().transform((text, context) => {
    const choice = known.get(text.toLowerCase());
    if (choice === undefined) context.addIssue(`choose from ${[...known.keys()].join(", ")}`);
    return choice ?? z.NEVER;
  });
}

const list = z.string().transform((text) => [...new Set(text.split(/[\s,，]+/))].filter(Boolean));

const platforms = z
  .string()
  .toLowerCase()
  .pipe(list)
  // The starter channel is written in any case.
  .transform((names) => names.filter((each) => each !== "none" && !Object.hasOwn(starterChannel(""), each)))
  .pipe(z.array(oneOf(CHANNELS)))
  .superRefine((chosen, context) => {
    for (const { choices } of CHAT_SETUPS) {
      const rivals = Object.keys(choices).filter((choice) => chosen.some(({ name }) => name === choice));
      if (rivals.length > 1) context.addIssue(`choose ${rivals.join(" or ")}, not both`);
    }
  });

async function askAll(flags: Flags, ask: Ask): Promise<Answers> {
  const provider = await ask({
    text: `Model provider (${Object.keys(PROVIDERS).join(", ")})`,
    shape: oneOf<Provider>(PROVIDERS),
    flag: flags.provider,
    usual: "anthropic",
  });
  const model = await ask({
    text: "Model",
    shape: trimmedString,
    flag: flags.model,
    usual: provider.preset.model,
  });
  const { keyVariable, keyIsOptional, cloud, path } = provider.preset;
  const url = baseUrl.transform((given) =>
    path && new URL(given).pathname === "/" ? new URL(given).origin + path : given,
  );
  // A cloud's address follows from its region.
  const base_url =
    cloud && !flags.baseUrl
      ? undefined
      : await ask({
          text: "Its URL",
          option: "--base-url",
          shape: url,
          flag: flags.baseUrl,
          usual: provider.base_url,
        });
  const place = cloud && {
    region: await ask({ text: "Region", shape: trimmedString, flag: flags.region, usual: cloud.region }),
    project:
      cloud.name === "vertex"
        ? (await ask({
            text: "Project (empty for that of your credentials)",
            shape: z.string(),
            flag: flags.project,
          })) || undefined
        : undefined,
  };
  const answered: Record<string, string> = {};
  let key = "";
  if (keyVariable) {
    const text = `API key (not shown; empty ${keyIsOptional ? "to use this machine's credentials" : "to fill in later"})`;
    key = await ask({ text, shape: z.string(), flag: flags.apiKey, secret: true });
    if (key || !keyIsOptional) answered[keyVariable] = key;
  }
  const tenant = await ask({
    text: "A short name for your organisation",
    shape: name,
    flag: flags.tenant,
    usual: "default",
  });
  const locale = await ask({
    text: "Language of the bot's notices (en, zh)",
    shape: oneOf({ en: "en", zh: "zh" } as const),
    flag: flags.locale,
    usual: "en",
  });
  const chosen = await ask({
    text: `Chat platforms (${Object.keys(CHANNELS).join(", ")}, or none)`,
    shape: platforms,
    flag: flags.channels,
    usual: "none",
  });
  const scannable = chosen.find(({ type }) => type === feishuSetup.type);
  const scans =
    scannable &&
    (flags.scan ??
      (await ask({
        text: "Make the app by scanning a QR code (yes, no)",
        shape: oneOf({ yes: true, y: true, no: false, n: false }),
        usual: "yes",
      })));
  const scanned = scans ? scannable : undefined;
  if (flags.scan && !scanned) throw new SetupError("--scan needs --channels feishu or lark.");
  for (const [variable, text] of chosen.flatMap((channel) =>
    channel === scanned ? [] : Object.entries(channel.questions),
  )) {
    const secret = /_(KEY|SECRET)$/.test(variable);
    answered[variable] = await ask({
      text: secret ? `${text} (not shown)` : text,
      shape: z.string(),
      secret,
    });
  }
  const channels: Blueprint["channels"] = [];
  for (const channel of chosen) {
    const text = `Admins in ${channel.name} (${channel.adminIds}; empty to fill in later)`;
    // Whoever scans becomes an admin.
    const given = await ask({
      text,
      shape: list,
      flag: flags.admins ?? (channel === scanned ? "" : undefined),
    });
    // One flag serves all platforms, so each leaves out the ids that are plainly another's.
    const admins = given.filter((id) => channel.ownsId(id) || !chosen.some(({ ownsId }) => ownsId(id)));
    channels.push({ ...channel, admins });
  }
  const made = ["TALARIA_ADMIN_TOKEN", "TALARIA_SECRET_KEY", "TALARIA_API_KEY", "TALARIA_WEBHOOK_SECRET"].map(
    (variable) => [variable, `tal_${randomBytes(24).toString("base64url")}`],
  );
  return {
    blueprint: {
      provider,
      model,
      base_url,
      cloud: cloud && { [cloud.name]: place },
      hasKey: !!key,
      tenant,
      locale,
      channels,
    },
    variables: { ...Object.fromEntries(made), ...answered },
    scanned: scanned?.name,
    given: Object.keys(answered).filter((variable) => answered[variable]),
  };
}
