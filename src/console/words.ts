import { defineWords } from "../text/locale.ts";
import en from "./locales/en.json" with { type: "json" };
import zh from "./locales/zh.json" with { type: "json" };

/** The words of the console's frame and of the pages in this folder. A plug-in keeps its own. */
export const t = defineWords({ en, zh });
