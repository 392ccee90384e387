// A scripted model: what it is shown, and what it may do. The same script runs on every protocol.

export interface Seen {
  /** The request as it was sent. */
  body: any;
  raw: string;
  system: string;
  tools: string[];
  /** The text of each message that this turn answers, and those joined by `|`. */
  said: string[];
  text: string;
  /** All text of the user turn, notes and overheard messages included. */
  opening: string;
  /** The results of this turn's calls so far. */
  results: { text: string; isError: boolean }[];
}

export interface Move {
  text?: string;
  calls?: { name: string; input?: unknown; id?: string; rawInput?: string }[];
  /** In the Messages API's words. */
  stop?: string;
  thinking?: boolean;
  usage?: { input?: number; output?: number; cacheRead?: number; cacheWrite?: number };
  /** Milliseconds between the pieces of the text. */
  pace?: number;
  /** Refuses the request. */
  status?: number;
  error?: { message?: string; code?: string; headers?: Record<string, string> };
  /** Breaks the stream half-way. */
  breaks?: "error" | "reset" | "close" | "silence";
}

export type Script = (seen: Seen) => Move | string | undefined | Promise<Move | string | undefined>;

export function saidIn(opening: string): string[] {
  return [...opening.matchAll(/<message([^>]*)>\n([\s\S]*?)\n<\/message>/g)]
    .filter(([, attributes]) => !attributes!.includes("overheard="))
    .map(([, , text]) => text!);
}

/** `call NAME {json}` calls that tool and repeats its result. Anything else is echoed. */
export function obedient({ said, text, results }: Seen): Move {
  const [, name, input = "{}"] = /^call (\S+)(?: (.*))?$/s.exec(said.at(-1) ?? "") ?? [];
  if (!name) return { text: `echo: ${text}` };
  const result = results.at(-1);
  return result
    ? { text: `${result.isError ? "error" : "result"}: ${result.text}` }
    : { calls: [{ name, rawInput: input }] };
}

/** What the script does, or else what an obedient model would. */
export async function play(script: Script, seen: Seen): Promise<Move> {
  const move = (await script(seen)) ?? obedient(seen);
  return typeof move === "string" ? { text: move } : move;
}

/** What a test sets and reads on a model stand-in. */
export function scriptedModel() {
  const model = {
    script: (() => undefined) as Script,
    requests: [] as Seen[],
    /** Why it refused each request that broke a rule. */
    refusals: [] as string[],
    /** The requests whose user turn holds this text from the start of a word: "hang" is not in "Shanghai". */
    about(text: string): Seen[] {
      const pattern = new RegExp(`(?<![A-Za-z])${text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}`);
      return model.requests.filter((seen) => pattern.test(seen.opening));
    },
  };
  return model;
}
