// Text and queries become terms here, the same way. PostgreSQL's own parser makes a Chinese sentence one word.
import { head } from "../text/clean.ts";
import { languagesOf, stemsIn } from "./languages.ts";
import { english, russian } from "./stems.ts";
import { CHINESE_QUESTION_WORDS, STOP_WORDS } from "./stop-words.ts";

/** Scripts that put no spaces between words, or join particles to them. */
const UNSPACED =
  "[[\\p{scx=Han}\\p{scx=Hiragana}\\p{scx=Katakana}\\p{sc=Hangul}\\p{sc=Thai}]&&[\\p{L}\\p{M}\\p{Nl}]]";
const WORD = new RegExp(
  [
    `${UNSPACED}+`,
    "[\\p{sc=Latin}\\d][\\p{sc=Latin}\\d_]*(?:(?<=[a-z])(?:\\+\\+|#(?![a-z\\d])))?",
    "\\p{sc=Cyrillic}+",
    `[[\\p{L}\\p{M}\\p{Nd}]--[\\p{sc=Latin}\\p{sc=Cyrillic}\\d${UNSPACED}]]+`,
  ].join("|"),
  "gv",
);
/** A word is of one script, which its start shows. Groups in `WORD` would cost an array for each word. */
const IS_UNSPACED = new RegExp(`^${UNSPACED}`, "v");
const IS_LATIN = /^[\p{sc=Latin}\d]/u;
const IS_CYRILLIC = /^\p{sc=Cyrillic}/u;
/** It has no stem to look for. */
const NUMBER = /^[a-z]*\d+$/;
const MAX_TERM_CHARS = 64;
const MAX_QUERY_CHARS = 4000;
const MAX_QUERY_TERMS = 200;
const MAX_STEMMED_WORDS = 16;

/**
 * Numbers and codes. A table can hold millions that each occur once, so the index keeps no count of them, and a
 * search counts the few that it asks for. Both JavaScript and PostgreSQL read this pattern.
 */
export const UNCOUNTED = /^[a-z_]*[0-9]{3}/;

/** Normalising sorts each run of combining marks, in quadratic time. No language has runs this long. */
const PILED_MARKS = /[\p{M}\p{Grapheme_Extend}]{31,}/gu;

/** A footnote's mark or a power is no part of the word or number before it, as the end of m² is. */
const RAISED = /[⁰¹²³⁴-⁹](?<=(?:\p{L}{3}|\d).)[⁰¹²³⁴-⁹]*/gu;

/** One spelling for each letter. */
export function fold(text: string): string {
  return text
    .replace(PILED_MARKS, "")
    .replace(RAISED, " $&")
    .normalize("NFKC")
    .toLowerCase()
    .replaceAll("ё", "е")
    .replaceAll("\u0301", "");
}

function pairs(characters: string[]): string[] {
  return characters.slice(1).map((second, index) => characters[index] + second);
}

/** `split` makes the terms of a run of unspaced characters. A term never holds a space, quote or backslash. */
function scan(folded: string, split: (characters: string[]) => string[], skipStopWords: boolean): string[] {
  const terms: string[] = [];
  for (const whole of folded.match(WORD) ?? []) {
    const word = head(whole, MAX_TERM_CHARS);
    if (IS_UNSPACED.test(word)) for (const term of split([...whole])) terms.push(term);
    else if (skipStopWords && STOP_WORDS.has(word)) continue;
    else if (IS_CYRILLIC.test(word)) terms.push(russian(word));
    else if (!IS_LATIN.test(word) || NUMBER.test(word)) terms.push(word);
    // An identifier is found whole and by its parts.
    else if (word.includes("_")) terms.push(word, ...word.split("_").filter(Boolean).map(english));
    else terms.push(english(word));
  }
  return terms;
}

const singlesAndPairs = (characters: string[]): string[] => characters.concat(pairs(characters));
const pairsOnly = (characters: string[]): string[] =>
  characters.length > 1 ? pairs(characters) : characters;
const distinct = (terms: string[]): string[] => [...new Set(terms)].slice(0, MAX_QUERY_TERMS);

/** Returns a text's terms, with repeats. */
export function termsOf(text: string): string[] {
  return scan(fold(text), singlesAndPairs, false);
}

function wordsOf(text: string): string[] {
  return fold(text).match(/[\p{sc=Latin}\p{sc=Arabic}\p{sc=Armenian}\p{sc=Tamil}][\p{L}\p{M}]{0,63}/gu) ?? [];
}

/** The stems of a text that is in neither English nor Russian, with repeats. They are indexed beside its terms. */
export function otherStems(text: string): string[] {
  const words = wordsOf(text);
  const languages = languagesOf(words);
  const stems: string[] = [];
  if (languages.length) for (const word of words) stems.push(...stemsIn(word, languages));
  return stems;
}

/**
 * A query is too short to show its language, so it looks for its words' stems in all of them.
 * Maps each stem to the term of the word that it is from.
 */
export function possibleStems(query: string): Map<string, string> {
  const words = new Set(wordsOf(head(query, MAX_QUERY_CHARS)).filter((word) => !STOP_WORDS.has(word)));
  return new Map(
    [...words]
      .slice(0, MAX_STEMMED_WORDS)
      .flatMap((word) => stemsIn(word).map((stem) => [stem, english(word)])),
  );
}

/** The terms that say what a text is about: no stop words, and no single characters out of longer runs. */
export function keyTerms(text: string): string[] {
  return distinct(
    scan(fold(head(text, MAX_QUERY_CHARS)).replace(CHINESE_QUESTION_WORDS, " "), pairsOnly, true),
  );
}

export function queryTerms(query: string): string[] {
  const key = keyTerms(query);
  // A lone word of two characters should not find every word that shares one of them.
  if (key.length === 1) return key;
  const folded = fold(head(query, MAX_QUERY_CHARS));
  return distinct(
    key.length
      ? scan(folded.replace(CHINESE_QUESTION_WORDS, " "), singlesAndPairs, true)
      : scan(folded, pairsOnly, false),
  );
}

/** Whether `phrase` is in `text` as whole words, in any inflection. */
export function phraseFinder(text: string): (phrase: string) => boolean {
  const spell = (words: string): string =>
    ` ${scan(fold(words), (characters) => characters, false).join(" ")} `;
  const spelt = spell(text);
  return (phrase) => spell(phrase).trim() !== "" && spelt.includes(spell(phrase));
}
