// A client can only add to what it has been sent, while a model call may start again. This sends no text twice.

const SENTENCE_END = /\n|[.!?]\s|[。！？]/g;

export interface TextStream {
  /** Each returns the text to send, which may be none. */
  delta(iteration: number, text: string): string;
  /** The model call starts again. */
  restart(): void;
  /** `reply` is the stored one, which holds whatever the live events missed. */
  end(reply: string): string;
}

export function textStream(): TextStream {
  /** What the client has of earlier model calls, such as "Let me check." before a tool's. */
  const earlier: string[] = [];
  let current = 0;
  /** The text of the current call that the client has, and that its latest attempt has written. */
  let [sent, written] = ["", ""];
  /** How far those two are known to agree. */
  let agreed = 0;

  const catchUp = (): string => {
    while (agreed < written.length && agreed < sent.length && written[agreed] === sent[agreed]) agreed++;
    if (agreed === written.length) return "";
    // If the new attempt words it differently, it is sent from the start of the first sentence that differs.
    const parted = agreed < sent.length;
    const from = parted ? sentenceStart(written, agreed) : agreed;
    const gap = parted ? "…\n\n" : sent === "" && earlier.length ? "\n\n" : "";
    [sent, agreed] = [written, written.length];
    return gap + written.slice(from);
  };
  const restart = (): void => {
    [written, agreed] = ["", 0];
  };
  return {
    restart,
    delta(iteration, text) {
      if (iteration < current) return "";
      if (iteration > current) {
        if (sent) earlier.push(sent);
        [current, sent] = [iteration, ""];
        restart();
      }
      written += text;
      return catchUp();
    },
    end(reply) {
      // The reply may begin with what the model said beside its calls, and may be only that.
      let rest = reply.trimStart();
      for (const text of earlier.map((one) => one.trim()))
        if (rest.startsWith(text)) rest = rest.slice(text.length).trimStart();
      restart();
      sent = sent.trimStart();
      written = sent.includes(rest.trim()) ? "" : rest;
      return catchUp();
    },
  };
}

function sentenceStart(text: string, at: number): number {
  const last = [...text.slice(0, at).matchAll(SENTENCE_END)].at(-1);
  return last ? last.index + last[0].length : 0;
}
