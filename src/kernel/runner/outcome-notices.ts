// What the user is told when a turn ends. A notice never shows internals.
import type { Outcome } from "../../agent/loop.ts";
import { ModelError } from "../../models/model.ts";
import type { Ending } from "../../sdk/plugin.ts";
import { isBlank } from "../../text/clean.ts";
import type { Locale, Notice } from "../../text/locale.ts";
import { BudgetSpent, Stopped } from "../conversations/interruptions.ts";

const NOTICES: Partial<Record<Ending["reason"], Notice>> = {
  cut_off: {
    en: "(The answer was cut off at the model's length limit.)",
    zh: "（回答已达到模型的长度上限，被截断。）",
  },
  refused: { en: "The model declined to answer that.", zh: "模型拒绝回答这个请求。" },
  step_limit: {
    en: "I reached my step limit before finishing. Tell me to continue if you want more.",
    zh: "我在完成之前已达到步骤上限。如需继续，请告诉我。",
  },
  repeat_limit: {
    en: "I stopped because a tool kept failing or giving the same result.",
    zh: "某个工具反复失败或返回相同结果，我已停止。",
  },
  budget: {
    en: "Today's token budget is used up. I can answer again tomorrow, or once an admin raises the limit.",
    zh: "今天的 token 预算已用完。请明天再试，或请管理员提高上限。",
  },
  unconfigured: {
    en: "I have no model to answer with. Ask the operator to set a model API key, such as ANTHROPIC_API_KEY.",
    zh: "尚未配置模型。请运维人员设置模型 API 密钥，例如 ANTHROPIC_API_KEY。",
  },
  model_error: {
    en: "Sorry, the model failed to answer. Please try again.",
    zh: "抱歉，模型未能回答，请稍后重试。",
  },
  crashed: {
    en: "Sorry, something went wrong and I could not finish. Please try again.",
    zh: "抱歉，出了点问题，未能完成，请重试。",
  },
};

const EMPTY: Notice = { en: "(The model gave no answer.)", zh: "（模型没有给出回答。）" };

export function endingOf({ reason, text, iterations, stopTool }: Outcome, locale: Locale): Ending {
  const told = [text, NOTICES[reason]?.[locale] ?? ""].filter((part) => !isBlank(part)).join("\n\n");
  const status = reason === "step_limit" || reason === "repeat_limit" ? "failed" : "completed";
  return { status, reason, text: told || EMPTY[locale], iterations, stopTool };
}

export function failure(reason: Ending["reason"], locale: Locale, error: string): Ending {
  return { status: "failed", reason, text: NOTICES[reason]?.[locale] ?? "", iterations: 0, error };
}

export const CANCELLED: Ending = { status: "cancelled", reason: "stopped", text: "", iterations: 0 };

/** Nothing, if another attempt may get past this error. */
export function endingAfter(error: unknown, locale: Locale): Ending | undefined {
  if (error instanceof Stopped) return CANCELLED;
  if (error instanceof BudgetSpent) return failure("budget", locale, error.message);
  if (!(error instanceof ModelError)) return undefined;
  return failure(error.fault === "unconfigured" ? "unconfigured" : "model_error", locale, error.message);
}
