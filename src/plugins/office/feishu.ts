// Calls Feishu as the asker. No office tool has another way to call it, so none can fall back on the bot's rights.

import {
  type Confirmation,
  defineTool,
  type PlatformApi,
  type PlatformCall,
  SignInNeeded,
  splitPerson,
  type Tool,
  type Turn,
  z,
} from "../../sdk/index.ts";
import { localTime, messageOf, parseInstant, sha256 } from "../../sdk/text.ts";
import { linkTo } from "../feishu-drive/index.ts";
import { scopesFor, type ToolName } from "./key.ts";
import { t } from "./words.ts";

export interface Feishu {
  /** The asker's open id. */
  self: string;
  documentLink(id: string): string;
  timezone: string;
  say(key: Parameters<typeof t>[1], values?: Parameters<typeof t>[2]): string;
  get<T>(call: PlatformCall, shape: z.ZodType<T>): Promise<T>;
  all<T>(call: PlatformCall, field: string, item: z.ZodType<T>): Promise<T[]>;
}

/** What a call comes to, once its names and times have been looked up. */
export type Plan =
  | string
  | {
      confirmation: Confirmation;
      /** `key` gives the idempotency key for one of its steps. */
      carryOut(key: (step: string) => string): Promise<string>;
    };

export interface OfficeTool<Input = unknown> {
  name: ToolName;
  description: string;
  input: z.ZodType<Input>;
  /** Whether the call changes anything. */
  changes?(input: Input): boolean;
  /** Returns the result of a call that only reads. The card and the change both come from here, so they agree. */
  plan(input: Input, feishu: Feishu): Promise<Plan>;
}

export const defineOfficeTool = <Input>(tool: OfficeTool<Input>): OfficeTool => tool;

export function toolFor(
  turn: Turn,
  channel: string,
  api: PlatformApi,
  { name, description, input, changes, plan }: OfficeTool,
): Tool {
  const feishuFor = (signal: AbortSignal): Feishu => {
    const asAsker = <T>(work: (token: string) => Promise<T>): Promise<T> =>
      turn.connection(channel).use((token) =>
        work(token).catch((error: unknown) => {
          throw error instanceof SignInNeeded && error.lacksScope
            ? new SignInNeeded(scopesFor([name]), true)
            : error;
        }),
      );
    return {
      self: splitPerson(turn.actor.person ?? "").id,
      documentLink: (token) => linkTo(api, { type: "docx", token }),
      timezone: turn.tenant.timezone,
      say: (key, values) => t(turn.tenant.locale, key, values),
      get: (call, shape) => asAsker((token) => api.get({ ...call, token, signal }, shape)),
      all: (call, field, item) => asAsker((token) => api.all({ ...call, token, signal }, field, item)),
    };
  };
  return defineTool({
    ...{ name, description, input },
    connector: channel,
    repeatable: !changes,
    async confirm(given, signal) {
      const planned = changes?.(given) ? await plan(given, feishuFor(signal)) : "";
      return typeof planned === "string" ? undefined : planned.confirmation;
    },
    async run(given, { signal, callId, iteration }) {
      const planned = await plan(given, feishuFor(signal));
      if (typeof planned === "string") return planned;
      return planned.carryOut((step) => uuidOf(JSON.stringify([turn.id, iteration, callId, given, step])));
    },
  });
}

/** Bases take only a version 4 UUID as a key. */
function uuidOf(text: string): string {
  return sha256(text).replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-4$3-8$4-$5");
}

export const anything = z.unknown();
export const text = z.string().nullish();

/** Runs a later step of a change. Its failure must not read as if nothing had been done, or have the call made again. */
export function afterwards(done: string, step: () => Promise<string>): Promise<string> {
  return step().catch((error: unknown) => {
    throw new Error(`${done} But the rest failed, so do not repeat the whole call. ${messageOf(error)}`);
  });
}

/** For `catch`: a detail that the asker may not see is left out, but a refused token still asks for a sign-in. */
export function leftOut(error: unknown): undefined {
  if (error instanceof SignInNeeded) throw error;
  return undefined;
}

export const isDay = (given: string): boolean => /^\d{4}-\d\d-\d\d$/.test(given.trim());

/** Reads a time in the tenant's zone. A day alone is its start. */
export function instantOf({ timezone }: Feishu, name: string, given: string | undefined): Date {
  const at = given && parseInstant(isDay(given) ? `${given.trim()} 00:00` : given, timezone);
  if (!at) throw new Error(`${name} must be a time such as 2026-03-05 14:30.`);
  return at;
}

export function spanText({ timezone }: Feishu, start: Date, end: Date): string {
  const [from, to] = [localTime(start, timezone), localTime(end, timezone)];
  return `${from} – ${to.startsWith(from.slice(0, 11)) ? to.slice(11) : to}`;
}

const node = z.object({ node: z.object({ obj_token: z.string(), obj_type: z.string() }) });

/** Returns the token of the document or Base that a link leads to, through a wiki too. */
export async function tokenOf(feishu: Feishu, link: string, type: "docx" | "bitable"): Promise<string> {
  const [, kind, token] = /(?:^|\/(docx|base|wiki)\/)([\w-]+)\/?(?:[?#]|$)/.exec(link.trim()) ?? [];
  const wrong = new Error(`That is not a link to a Feishu ${type === "docx" ? "document" : "Base"}.`);
  if (!token || (kind && kind !== "wiki" && (kind === "docx") !== (type === "docx"))) throw wrong;
  if (kind !== "wiki") return token;
  const found = await feishu.get({ path: "/wiki/v2/spaces/get_node", query: { token } }, node);
  if (found.node.obj_type !== type) throw wrong;
  return found.node.obj_token;
}
