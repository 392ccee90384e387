// Tells, with no model call, that a reply only says that the work was not done. It errs towards no, since the
// background review and ratings correct it either way.

/** A longer reply has something to give. */
const MAX_CHARS = 300;

const APOLOGY =
  "(?:(?:i(?:'m| am) )?(?:so |very |really )?(?:sorry|afraid)|unfortunately|apologies|i apologi[sz]e)[\\s,.!:—–-]*(?:but )?";
const UNABLE =
  "(?:i|we)(?: (?:could ?n[o']t|can ?not|can't|failed to|did ?n[o']t manage to)|(?:'m| am| was| were| are) (?:unable|not able) to| (?:was|were)n't able to)";
const ENGLISH = new RegExp(`^(?:${APOLOGY})?${UNABLE} (?!(?:find|see) any|wait\\b|agree\\b)`, "i");
const CHINESE =
  /^(?:(?:很|非常|实在)?(?:抱歉|对不起|不好意思|遗憾)[\s,.!。，！]*)?(?:我|我们)?(?:暂时|目前|现在|这次)?(?:无法|没能|未能|不能|没办法|做不到|做不了|帮不了)(?!(?:找到|发现)任何)/;
/** What follows one of these may be the work, done another way. */
const RECOVERY = /\b(?:but|so|instead|however)\b|\bhere(?:'s| is| are)\b|但|不过|所以|改[用为]|以下|如下/i;

export function gaveUp(reply: string): boolean {
  if (reply.length > MAX_CHARS) return false;
  const text = reply.trim().replaceAll("’", "'");
  const [opening] = ENGLISH.exec(text) ?? CHINESE.exec(text) ?? [];
  return opening !== undefined && !RECOVERY.test(text.slice(opening.length));
}
