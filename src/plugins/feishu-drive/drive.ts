// Calls to Feishu's documents, with their rates and the codes that mean no.
import { Denied, type PlatformApi, type PlatformCall, type Rate } from "../../sdk/index.ts";

/** Each stays under Feishu's limit for one API, burst included. */
export const HUNDRED_A_MINUTE: Rate = { everyMs: 720, burst: 14 };
export const FIVE_A_SECOND: Rate = { everyMs: 300, burst: 1 };
export const TWENTY_A_SECOND: Rate = { everyMs: 70, burst: 4 };

export const SHARE_IT = "Share it with the app, or with a group that the bot is in.";

/** These come as HTTP 500, but a retry cannot help. */
const TOO_LARGE = [2889925, 1770033];
const DENIED = [131006, 1061004, 1063002, 1063004, 2889902, 1770032, 1310213, 90213, 1254302];
/** There is no such page, file, document, sheet, base or table. */
const UNKNOWN = [
  131002, 131005, 1061003, 1061007, 1063001, 1063003, 1063005, 2889906, 2889914, 1770002, 1770003, 1310214,
  1310249, 90215, 1254040, 1254041,
];
const refusals = Object.fromEntries([
  ...DENIED.map((code) => [code, SHARE_IT]),
  ...[...UNKNOWN, ...TOO_LARGE].map((code) => [code, ""]),
]);

/** The path of each type's links. */
export const LINK_PATHS: Record<string, string> = {
  docx: "docx",
  doc: "docs",
  sheet: "sheets",
  bitable: "base",
  file: "file",
  wiki: "wiki",
  slides: "slides",
  mindnote: "mindnotes",
};

/** Feishu redirects links on this host to the organisation's own. */
export function linkTo({ origin }: PlatformApi, { type, token }: { type: string; token: string }): string {
  return `${origin.replace("://open.", "://www.")}/${LINK_PATHS[type]}/${token}`;
}

export function driveOf(api: PlatformApi, meter: PlatformCall["meter"]): PlatformApi {
  const known = (call: PlatformCall): PlatformCall => ({ ...call, refusals, meter });
  return {
    ...api,
    get: (call, shape) => api.get(known(call), shape),
    pages: (call, field, item) => api.pages(known(call), field, item),
    all: (call, field, item) => api.all(known(call), field, item),
    download: (call, maxBytes) => api.download(known(call), maxBytes),
  };
}

/** Makes a handler for `catch` that turns a denial into `value`. */
export function ifDenied<T>(value: T): (error: unknown) => T {
  return (error) => {
    if (error instanceof Denied) return value;
    throw error;
  };
}
