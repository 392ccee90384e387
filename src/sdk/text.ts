// `talaria/plugin/text`: for text that people or a model will read.

export { conform } from "../agent/conform.ts";
export { MAX_OUTPUT_CHARS, withoutMiddle } from "../agent/output.ts";
export { escapeReferences } from "../config/interpolate.ts";
export { compileTemplate, jinjaTemplate } from "../config/jinja.ts";
export { markdownTable } from "../documents/document.ts";
export { listed as isListed } from "../kernel/ingress/admit.ts";
export { isCode, newCode, readCode } from "../kernel/ingress/codes.ts";
export {
  clean,
  cleanDeep,
  codePoints,
  cut,
  decode,
  followedBy,
  head,
  isBlank,
  messageOf,
} from "../text/clean.ts";
export { matchesAny, matchesInAnyCase } from "../text/globs.ts";
export { isRecord, jsonOrNull, parseJson } from "../text/json.ts";
export { defineWords, inLocale } from "../text/locale.ts";
export { fenced } from "../text/markup.ts";
export { MAX_IMAGE_BYTES, mediaTypeOf } from "../text/media.ts";
export { MIB, sum } from "../text/numbers.ts";
export { definePrompts, element, withoutTags } from "../text/prompts.ts";
export { sha256 } from "../text/secrets.ts";
export { DAY_MS, fromWallClock, localDay, localTime, parseInstant } from "../text/time.ts";
export { translate } from "../text/translate.ts";
