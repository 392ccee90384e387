// What each of Feishu's error codes means: whether to try again, and what the operator can do.
import { followedBy } from "../../sdk/text.ts";

export const BAD_TOKEN = [99991661, 99991663, 99991664, 99991665, 99991671];
export const BAD_USER_TOKEN = [...BAD_TOKEN, 99991668, 99991669, 99991677];
/** The person has not granted a scope. */
export const MISSING_GRANT = 99991679;
export const MISSING_SCOPE = [99991672, 230027];
/** The organisation's data-loss filter found a detail such as an e-mail address. */
export const DATA_LOSS = 230028;
export const SENSITIVE = 230022;
/** It comes as HTTP 429, but lasts until the month ends. */
export const QUOTA_SPENT = 99991403;

export const RATE_LIMITS = [99991400, 230020, 11232, 11233, 11247];
const PASSING_FAULTS = [2200, 1500, 5000, 10101, 55001, 230049, 200810, 300120];
/** Another writer's call to the card came first. The next attempt numbers its calls higher. */
const STALE_SEQUENCE = 300317;
/** A card that was just created is unknown to the messages API for a moment. */
const CARD_NOT_READY = /card_?id is invalid/i;

type FixByCode = [codes: number[], fix: string][];

/** These refusals would meet a message to any chat. */
const APP_FIXES: FixByCode = [
  [
    [10003, 10014, 10015, 514, 1000040343],
    "Copy app_id and app_secret from Credentials & Basic Info, and set domain to lark for a Lark app.",
  ],
  [[230006, 11205], "Add the Bot feature to the app and publish a version."],
  [MISSING_SCOPE, "Add the missing scope under Permissions & Scopes and publish a version."],
  [[99991662, 99991673], "Publish the app and have an admin of the organisation enable it."],
  [[99991401], "Add this server's address to the app's IP allowlist."],
  [
    [QUOTA_SPENT],
    "The month's API quota is spent. Set monthly_calls, so that replies come before live cards and reactions.",
  ],
  [[1000040350], "The app has 50 long connections open. Stop the other programs that use it."],
];

const CHAT_FIXES: FixByCode = [
  [[230002], "Add the bot to the group."],
  [[230013], "Add this person to the app's availability and publish a version."],
  [[230018, 230035], "Ask the group's owner to let the bot post."],
  [[DATA_LOSS], "Ask an admin of the organisation to exempt the app from the data-loss rule."],
];

export class FeishuError extends Error {
  constructor(
    message: string,
    /** Feishu's own code. Without one, the request's outcome is unknown. */
    readonly code?: number,
    readonly transient: boolean = true,
    readonly waitMs?: number,
  ) {
    super(message);
  }

  get fix(): string | undefined {
    return [...APP_FIXES, ...CHAT_FIXES].find(([codes]) => codes.includes(this.code ?? 0))?.[1];
  }

  /** Whether the fault is the app's or the domain's, and not one chat's or one message's. */
  get concernsApp(): boolean {
    return this.code === undefined || APP_FIXES.some(([codes]) => codes.includes(this.code ?? 0));
  }

  /** Feishu's words, followed by the fix if there is one. */
  get explained(): string {
    return this.fix ? followedBy(this.message, this.fix) : this.message;
  }
}

/** The fix for an error in signing in or connecting. */
export function fixFor(error: FeishuError, domain: string): string {
  return error.fix ?? `Check that ${domain} is the right domain and can be reached.`;
}

/** For `catch`: a refusal becomes `value`. */
export function ifRefused<T>(value: T): (error: unknown) => T {
  return (error) => {
    if (isRefusal(error)) return value;
    throw error;
  };
}

/** Feishu has answered, and asking again would change nothing. */
export function isRefusal(error: unknown): error is FeishuError {
  return error instanceof FeishuError && !error.transient;
}

export function isTransient(status: number, code: number, message: string): boolean {
  if (code === QUOTA_SPENT) return false;
  const passing = [...RATE_LIMITS, ...PASSING_FAULTS, ...BAD_TOKEN, STALE_SEQUENCE].includes(code);
  return passing || status >= 500 || status === 429 || CARD_NOT_READY.test(message);
}
