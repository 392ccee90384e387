import { defineWords } from "../../sdk/text.ts";
import en from "./locales/en.json" with { type: "json" };
import zh from "./locales/zh.json" with { type: "json" };

export const t = defineWords({ en, zh });
