// Small models copy the `<message>` element that a question arrives in. This takes their answer out of it.
import { type Model, textOf, withText } from "./model.ts";

/** `weekday` tells a copy of Talaria's element from XML that someone asked for. */
const OPENING = /^\s*<message [^<>]*\bweekday="[^<>]*>/;
const UNFINISHED_OPENING = /^<message [^<>]*$/;
const CLOSING = "</message>";

/** The text inside the element, if there is one. A closing tag that is cut short is left out too. */
function unwrap(text: string): string {
  const opening = OPENING.exec(text);
  if (!opening) return text;
  const body = text.slice(opening[0].length).trim();
  const last = body.lastIndexOf("<");
  return last >= 0 && CLOSING.startsWith(body.slice(last)) ? body.slice(0, last).trimEnd() : body;
}

function mayBecomeOpening(text: string): boolean {
  const start = text.trimStart();
  return "<message ".startsWith(start) || UNFINISHED_OPENING.test(start);
}

export function withoutEnvelope(model: Model): Model {
  return {
    name: model.name,
    async complete(request, options) {
      let [received, shown] = ["", 0];
      const showUpTo = (visible: string): void => {
        if (visible.length <= shown) return;
        options.onText?.(visible.slice(shown));
        shown = visible.length;
      };
      const reply = await model.complete(request, {
        ...options,
        onText(delta) {
          const isPlain = shown > 0 && shown === received.length;
          received += delta;
          if (isPlain) {
            shown = received.length;
            options.onText?.(delta);
          } else if (!mayBecomeOpening(received)) showUpTo(unwrap(received));
        },
        onRestart() {
          [received, shown] = ["", 0];
          options.onRestart?.();
        },
      });
      showUpTo(unwrap(received));
      const text = textOf(reply.content);
      const answer = unwrap(text);
      return answer === text ? reply : { ...reply, content: withText(reply.content, answer) };
    },
  };
}
