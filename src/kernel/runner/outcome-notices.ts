// What the user is told when a turn ends. A notice never shows internals.

import type { Outcome } from "../../agent/loop.ts";
import { fixFor, providerWords } from "../../models/faults.ts";
import { ModelError, type ModelFault } from "../../models/model.ts";
import type { Ending, Turn } from "../../sdk/plugin.ts";
import { isBlank } from "../../text/clean.ts";
import type { Locale, Notice } from "../../text/locale.ts";
import { mayStaySilent } from "../chat.ts";
import { BudgetSpent, PluginFailed, Stopped } from "../conversations/interruptions.ts";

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

/** Each says what happened, and whether asking again can help. A fault of unknown meaning has the general notice. */
const FAULT_NOTICES: Partial<Record<ModelFault, Notice>> = {
  overflow: {
    en: "Sorry, the model failed to answer: this is too long for it. Send something shorter, or start afresh with /new.",
    zh: "抱歉，模型未能回答：内容过长，超出了它的上下文窗口。请缩短后再发，或用 /new 开始新会话。",
  },
  content: {
    en: "The model's provider declined this under its content policy. The same message will be refused again, so please reword it.",
    zh: "模型服务商的内容审核拒绝了这个请求。原样再发仍会被拒绝，请换一种说法。",
  },
  media: {
    en: "Sorry, the model failed to answer: it cannot read that image or file. Please send its content as text.",
    zh: "抱歉，模型未能回答：它无法读取该图片或文件。请改用文字发送。",
  },
  parameter: {
    en: "Sorry, the model failed to answer: its provider refuses one of my settings or tools. Asking again will not help until the operator corrects it.",
    zh: "抱歉，模型未能回答：服务商不接受我的某项配置或工具。在运维人员修正之前，再问也不会有结果。",
  },
  billing: {
    en: "Sorry, the model failed to answer: the account with its provider is out of credit or over its billing limit. Asking again will not help until the operator tops it up.",
    zh: "抱歉，模型未能回答：模型账户余额不足或额度已用完。在运维人员充值之前，再问也不会有结果。",
  },
  key: {
    en: "Sorry, the model failed to answer: its provider refused my API key. Asking again will not help until the operator corrects it.",
    zh: "抱歉，模型未能回答：服务商拒绝了 API 密钥。在运维人员修正之前，再问也不会有结果。",
  },
  model: {
    en: "Sorry, the model failed to answer: the configured model name was not found at its provider. Asking again will not help until the operator corrects it.",
    zh: "抱歉，模型未能回答：配置的模型不存在，名称或地址有误。在运维人员修正之前，再问也不会有结果。",
  },
  rate: {
    en: "Sorry, the model failed to answer: its provider is busy and has hit a rate limit. Please try again in a few minutes.",
    zh: "抱歉，模型未能回答：服务商繁忙，正在限流。请过几分钟重试。",
  },
  outage: {
    en: "Sorry, the model failed to answer: its provider is down or unavailable. Please try again later.",
    zh: "抱歉，模型未能回答：模型服务暂时不可用。请稍后重试。",
  },
  binding: {
    en: "Sorry, the model failed to answer: its provider refuses this conversation's history. Start afresh with /new.",
    zh: "抱歉，模型未能回答：服务商不接受本会话的历史记录。请用 /new 开始新会话。",
  },
};

/** Posted once when a message starts to wait for the provider. */
export const WAITING_FOR_MODEL: Notice = {
  en: "The model is down or busy right now. I will answer when it returns, so there is no need to ask again.",
  zh: "模型暂时不可用或繁忙，恢复后我会回答，无需重发。",
};

const EMPTY: Notice = { en: "(The model gave no answer.)", zh: "（模型没有给出回答。）" };

export function endingOf({ reason, text, iterations, stopTool }: Outcome, turn: Turn): Ending {
  const { locale } = turn.tenant;
  const told = [text, NOTICES[reason]?.[locale] ?? ""].filter((part) => !isBlank(part)).join("\n\n");
  const status = reason === "step_limit" || reason === "repeat_limit" ? "failed" : "completed";
  return { status, reason, text: told || (mayStaySilent(turn) ? "" : EMPTY[locale]), iterations, stopTool };
}

export function failure(reason: Ending["reason"], locale: Locale, error: string): Ending {
  return { status: "failed", reason, text: NOTICES[reason]?.[locale] ?? "", iterations: 0, error };
}

export const CANCELLED: Ending = { status: "cancelled", reason: "stopped", text: "", iterations: 0 };

/** Nothing, if another attempt may get past this error. */
export function endingAfter(error: unknown, locale: Locale): Ending | undefined {
  if (error instanceof Stopped) return CANCELLED;
  if (error instanceof BudgetSpent) return failure("budget", locale, error.message);
  if (error instanceof PluginFailed) return failure("crashed", locale, error.message);
  if (!(error instanceof ModelError)) return undefined;
  const { fault } = error;
  if (fault === "unconfigured") return { ...failure("unconfigured", locale, error.message), fault };
  const ending = failure("model_error", locale, `${providerWords(error)}\nFix: ${fixFor(error)}`);
  return { ...ending, fault, text: FAULT_NOTICES[fault]?.[locale] ?? ending.text };
}
