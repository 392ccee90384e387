// Leaves out an optional parameter that the provider refuses.
import type { JsonObject } from "../text/json.ts";
import { type CallOptions, ModelError, type Reply } from "./model.ts";

type Send = (parameters: JsonObject) => Promise<Reply>;

/** A complaint about the history or a tool may mention a parameter in passing. */
const ABOUT_THE_REST = /\b(messages|input|tools|contents)[.[]\d|reasoning_content|schema for function/i;

// A parameter is the subject of an error when it stands next to the complaint, with only these words between.
const LINK =
  "(?:\\W+(?:request|arguments?|parameters?|params?|fields?|names?|values?|keys?|keyword|property|type|supplied|provided|for|of|the|is|are|was|does|may|can|currently|in|body|input)\\b){0,5}\\W+";
const BEFORE =
  "(?:unsupported|unknown|unrecognized|unexpected|invalid|not support(?:ed)?|not permitted|tools with)";
const AFTER =
  "(?:unsupported|not (?:support|allow|permit|available|valid|enabled)|must|should|only|cannot|deprecated|invalid|out of range|extra inputs)";

/** A parameter is left out for good only once a request without it has succeeded. */
export function providerParameters(given: JsonObject): (options: CallOptions, send: Send) => Promise<Reply> {
  const dropped = new Set<string>();
  return async (options, send) => {
    const suspects: string[] = [];
    for (;;) {
      const sent = Object.entries(given).filter(([key]) => !dropped.has(key) && !suspects.includes(key));
      try {
        const reply = await send(Object.fromEntries(sent));
        for (const key of suspects.filter((suspect) => !dropped.has(suspect))) {
          dropped.add(key);
          options.onWarning?.(`The provider refuses the parameter ${key}, so it is left out.`);
        }
        return reply;
      } catch (error) {
        const [key] = sent.find(([name]) => error instanceof ModelError && isAbout(error, name)) ?? [];
        if (!key) throw error;
        suspects.push(key);
      }
    }
  };
}

function isAbout({ fault, message, detail: { param } }: ModelError, key: string): boolean {
  if (fault !== "parameter" && fault !== "invalid") return false;
  if (param) return param.split(/[.[]/)[0] === key;
  if (ABOUT_THE_REST.test(message) || !/^[\w-]+$/.test(key)) return false;
  const name = `\\b${key}(?:\\.\\w+)*\\b`;
  const value = "(?:\\W+\\w+)?";
  const forms = [
    `${BEFORE}${LINK}${name}`,
    `${name}${value}${LINK}${AFTER}`,
    `${name} ?参数(非法|不支持|有误)`,
    // The Messages API opens with the field's path.
    `^${name}:`,
  ];
  return new RegExp(forms.join("|"), "i").test(message);
}
