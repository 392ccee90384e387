import type { JsonObject } from "../text/json.ts";
import { type CallOptions, ModelError, type Reply } from "./model.ts";

type Send = (parameters: JsonObject) => Promise<Reply>;

/** Sends optional parameters until the provider refuses one by name. That one is left out from then on. */
export function providerParameters(given: JsonObject): (options: CallOptions, send: Send) => Promise<Reply> {
  let parameters = given;
  return async (options, send) => {
    for (;;) {
      const sent = parameters;
      try {
        return await send(sent);
      } catch (error) {
        const key = refusedIn(error, Object.keys(sent));
        if (!key) throw error;
        if (key in parameters)
          options.onWarning?.(`The provider refuses the parameter ${key}, so it is left out.`);
        parameters = Object.fromEntries(Object.entries(parameters).filter(([name]) => name !== key));
      }
    }
  };
}

function refusedIn(error: unknown, keys: string[]): string | undefined {
  if (!(error instanceof ModelError) || !["parameter", "invalid"].includes(error.fault)) return undefined;
  if (error.detail.status !== 400 && error.detail.status !== 422) return undefined;
  // A complaint about the history may mention a parameter in passing.
  if (/\bmessages[.[]\d|reasoning_content/.test(error.message)) return undefined;
  return error.message.match(/\w+/g)?.find((word) => keys.includes(word));
}
