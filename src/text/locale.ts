// The bot's own words, with one file for each language under locales/.
import { createInstance } from "i18next";
import en from "./locales/en.json" with { type: "json" };
import zh from "./locales/zh.json" with { type: "json" };

export type Locale = "en" | "zh";

/** One of the bot's own notices, in every language that it speaks. */
export type Notice = Record<Locale, string>;

/** The forms for a `count` share the key without their suffix. */
type WithoutPlural<Key> = Key extends `${infer Stem}_${"one" | "other"}` ? Stem : Key;
export type TextKey = WithoutPlural<keyof typeof en>;

type Values = Record<string, string | number>;

const i18n = createInstance({
  resources: { en: { translation: en }, zh: { translation: zh } },
  fallbackLng: "en",
  keySeparator: false,
  initAsync: false,
  // Values are put in as they are. Whoever shows the text escapes it for its medium.
  interpolation: { escapeValue: false },
});
i18n.init();

export function t(locale: Locale, key: TextKey, values: Values = {}): string {
  return i18n.t(key, {
    lng: locale,
    replace: values,
    count: typeof values.count === "number" ? values.count : undefined,
  });
}

/** For what is declared before any tenant is known, such as a command's help. */
export function inEveryLocale(key: TextKey): Notice {
  return { en: t("en", key), zh: t("zh", key) };
}
