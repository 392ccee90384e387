// Estimates tokens, for compaction and for servers that report none.
import type { CallResult, Model, Part, ReplyBlock } from "./model.ts";

const MEDIA_TOKENS = 1500;

/** About four bytes of UTF-8 to a token, which holds for Chinese as well as for English. */
export function tokensIn(text: string): number {
  return Math.ceil(Buffer.byteLength(text) / 4);
}

/** Reasoning is not counted, since most providers do not read it again. */
export function tokensOf(blocks: readonly (Part | ReplyBlock | CallResult)[]): number {
  let tokens = 0;
  for (const block of blocks) {
    if (block.type === "text") tokens += tokensIn(block.text);
    else if (block.type === "call") tokens += 10 + tokensIn(JSON.stringify(block.input));
    else if (block.type === "result") tokens += tokensOf(block.content);
    else if (block.type === "media") tokens += MEDIA_TOKENS;
  }
  return tokens;
}

/** Fills in the counts that a reply lacks, so that budgets still hold. */
export function withEstimatedUsage(model: Model): Model {
  return {
    name: model.name,
    async complete(request, options) {
      const reply = await model.complete(request, options);
      const usage = { ...reply.usage };
      if (usage.input + usage.cacheRead + usage.cacheWrite === 0) {
        const fixed = tokensIn(request.system + JSON.stringify(request.tools));
        usage.input = request.messages.reduce((sum, { content }) => sum + tokensOf(content), fixed);
      }
      usage.output ||= reply.content.reduce(
        (sum, block) => sum + (block.type === "opaque" ? tokensIn(JSON.stringify(block.block)) : 0),
        tokensOf(reply.content),
      );
      return { ...reply, usage };
    },
  };
}
