import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { createTalaria } from "../app/talaria.ts";
import { SetupError } from "../config/error.ts";
import { findAgent } from "../config/schema.ts";
import { awaitAnswer } from "../gateway/answers.ts";
import { ask } from "../gateway/ask.ts";
import { readSettings } from "./settings.ts";

export interface ChatOptions {
  config?: string;
  message?: string;
  userId: string;
  sessionId?: string;
  sessionDb?: string;
  tenant?: string;
  agent?: string;
}

export async function chat(options: ChatOptions): Promise<void> {
  const { config } = readSettings(options.config);
  config.storage = { data_dir: options.sessionDb && resolve(options.sessionDb) };
  const talaria = await createTalaria(config);
  try {
    await talaria.start("worker");
    const { core } = talaria;
    const tenant = options.tenant ? core.tenants.get(options.tenant) : [...core.tenants.values()][0];
    const agent = tenant && findAgent(tenant, options.agent);
    if (!tenant || !agent)
      throw new SetupError("Name a tenant and one of its agents with --tenant and --agent.");
    for await (const text of options.message === undefined
      ? createInterface(process.stdin)
      : [options.message]) {
      if (["/exit", "/quit", "exit"].includes(text.trim())) break;
      const key = await ask(core, {
        tenant,
        agent,
        text,
        userId: options.userId,
        sessionId: options.sessionId ?? "default-session",
      });
      const answer = await awaitAnswer(core, key, Number.POSITIVE_INFINITY);
      if (answer?.status !== "completed" && options.message !== undefined)
        throw new SetupError(answer?.reply ?? "The turn failed.");
      console.log(answer?.reply);
    }
  } finally {
    await talaria.close();
  }
}
