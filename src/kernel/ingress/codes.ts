// The codes that `/approve` and `/deny` take.
import { randomInt } from "node:crypto";

/** No two of these look alike. */
const ALPHABET = "ABCDEFGHJKMNPQRSTUVWXYZ23456789";
const LENGTH = 8;

export function newCode(): string {
  return Array.from({ length: LENGTH }, () => ALPHABET[randomInt(ALPHABET.length)]).join("");
}

export function isCode(text: string): boolean {
  return text.length === LENGTH && [...text].every((character) => ALPHABET.includes(character));
}

/** As people type or paste it: in any case, width or quotes. */
export function readCode(typed: string): string {
  return typed
    .normalize("NFKC")
    .replace(/[\s`'"*.。]/g, "")
    .toUpperCase();
}
