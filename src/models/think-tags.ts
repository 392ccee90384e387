// Keeps reasoning out of the answer when a server leaves it in the text, as `<think>…</think>`.
import { type Model, type ModelMessage, type ReplyBlock, textOf, withText } from "./model.ts";
import { dialectOf } from "./providers.ts";

const TAGS: [open: string, close: string][] = [
  ["<think>", "</think>"],
  ["<thinking>", "</thinking>"],
  ["<thought>", "</thought>"],
  ["<seed:think>", "</seed:think>"],
  ["[THINK]", "[/THINK]"],
  ["◁think▷", "◁/think▷"],
];

const TAIL_CHARS = 32;

/**
 * Some chat templates write the opening tag themselves, so only the closing one is in the reply.
 * It then ends a line or a sentence, whereas a quoted tag stands between spaces or quotes.
 */
const LONE_CLOSE = /(?<![ `'"“「(])<\/think>(?=\n|$)|(?<=^|[\n.。!?])<\/think>(?![ `'"”」)])/;

/** Where the answer starts. Nothing if that cannot be told yet. Only tags at the very start count. */
function answerStart(text: string, isWhole: boolean): number | undefined {
  for (let at = 0; ; ) {
    const rest = text.slice(at).trimStart();
    const from = text.length - rest.length;
    const [open, close] = TAGS.find(([tag]) => rest.startsWith(tag)) ?? [];
    if (!open || !close) {
      const undecided = !isWhole && TAGS.some(([tag]) => tag.startsWith(rest));
      return undecided ? undefined : at && from;
    }
    const end = text.indexOf(close, from);
    if (end >= 0) at = end + close.length;
    else if (!isWhole) return undefined;
    // An unclosed block was cut off, unless the tag is the subject of a sentence.
    else return /^ [a-z\u4e00-\u9fff]/.test(rest.slice(open.length)) ? from : text.length;
  }
}

/** Where the answer starts in a reply that began inside its reasoning, or 0. */
function afterLoneClose(text: string): number {
  const close = LONE_CLOSE.exec(text);
  const before = text.slice(0, close?.index);
  if (!close || before.includes("<think>") || before.split("```").length % 2 === 0) return 0;
  return text.length - text.slice(close.index + close[0].length).trimStart().length;
}

export function withoutThinkTags(model: Model): Model {
  const mark = `think:${model.name}`;
  const { keepsThinkTags } = dialectOf(model.name);
  // After a reply that began inside its reasoning, the next is not shown until it is past that.
  let beginsInside = false;
  const restored = (message: ModelMessage): ModelMessage => {
    if (message.role === "user") return message;
    const content = message.content.map(
      (block): ReplyBlock =>
        block.type === "opaque" && block.provider === mark
          ? { type: "text", text: String(block.block) }
          : block,
    );
    return { role: "assistant", content };
  };
  return {
    name: model.name,
    async complete(request, options) {
      let [held, tail, shown] = ["", "", ""];
      const show = (text: string): void => {
        shown += text;
        if (text) options.onText?.(text);
      };
      const hold = (delta: string): void => {
        held += delta;
        tail = tail.slice(-TAIL_CHARS) + delta;
        // Reasoning can be long, so it is searched again only when a tag may just have ended.
        if (held.length > tail.length && !/[>\]▷]/.test(tail)) return;
        const start = answerStart(held, false);
        if (start === undefined) return;
        show(held.slice(start || !beginsInside ? start : afterLoneClose(held) || held.length));
      };
      const onText = (delta: string): void => (shown ? show(delta) : hold(delta));
      const reply = await model.complete(
        { ...request, messages: request.messages.map(restored) },
        { ...options, onText },
      );
      const text = textOf(reply.content);
      const tagged = answerStart(text, true) ?? 0;
      const start = tagged || afterLoneClose(text);
      if (text) beginsInside = start > tagged;
      const answer = text.slice(start);
      if (!answer.startsWith(shown)) {
        options.onRestart?.();
        shown = "";
      }
      show(answer.slice(shown.length));
      if (start === 0) return reply;
      // A model that is in the middle of its work needs its reasoning back.
      const needed = keepsThinkTags || reply.stop === "calls";
      const content: ReplyBlock[] = [...reply.content];
      if (needed && tagged)
        content.push({ type: "opaque", provider: mark, block: text.slice(0, start), unbound: true });
      return { ...reply, content: withText(content, answer) };
    },
  };
}
