// Field types that read a value however it was written: quoted, bare or from a variable.
import { z } from "zod";

const asText = (value: unknown): unknown => (typeof value === "number" ? String(value) : value);
const asTrimmed = (value: unknown): unknown => (typeof value === "string" ? value.trim() : asText(value));
const asNumber = (value: unknown): unknown =>
  typeof value === "string" && /^\s*-?\d[\d_]*(\.\d+)?(e[+-]?\d+)?\s*$/i.test(value)
    ? Number(value.replaceAll("_", ""))
    : value;
const FLAGS: Record<string, boolean> = {
  true: true,
  yes: true,
  on: true,
  false: false,
  no: false,
  off: false,
};
const asFlag = (value: unknown): unknown =>
  typeof value === "string" ? (FLAGS[value.trim().toLowerCase()] ?? value) : value;

/** Prose, kept as written. */
export const prose = z.preprocess(asText, z.string());
/** An id, key or path. Pasted ones often carry stray spaces. */
export const trimmedString = z.preprocess(asTrimmed, z.string().min(1, "must not be empty"));
/** One short line, as a form takes it. */
export const line = trimmedString.pipe(z.string().max(500));
export const flag = z.preprocess(asFlag, z.boolean());
export const nonNegative = z.preprocess(asNumber, z.number().min(0));

export function integer(min: number, max: number = Number.MAX_SAFE_INTEGER): z.ZodType<number> {
  return z.preprocess(asNumber, z.number().int().min(min).max(max));
}

export const httpUrl = trimmedString.pipe(
  z.url({ protocol: /^https?$/, error: "must be an http:// or https:// URL" }),
);

/** A URL that paths are appended to. */
export const baseUrl = httpUrl.transform((url) => url.replace(/\/+$/, ""));

export const name = z
  .string()
  .regex(
    /^[a-z0-9][a-z0-9_-]*$/,
    "a name takes lower-case letters, digits, _ and -, and starts with neither of the last two",
  );

/** These are NexAU's rules for when a call needs no asking. Talaria asks for every call of a tool that has any. */
export const toolPermissions = z
  .strictObject({ allow: z.array(prose).nullish(), deny: z.array(prose).nullish() })
  .nullish();
