// Feishu's other APIs, such as contacts and documents: paced for all processes, paged, and retried when too fast.
import { setTimeout as sleep } from "node:timers/promises";
import {
  Denied,
  type PlatformApi,
  type PlatformCall,
  SignInNeeded,
  Unavailable,
  z,
} from "../../sdk/index.ts";
import { followedBy } from "../../sdk/text.ts";
import { BAD_USER_TOKEN, FeishuError, MISSING_GRANT, MISSING_SCOPE, RATE_LIMITS } from "./errors.ts";
import { APP_RATE, type Feishu } from "./post.ts";
import type { FeishuConfig } from "./settings.ts";
import { feishuSignIn } from "./sign-in.ts";

/** The app may not look into this chat, or at this person or department. */
const OUT_OF_REACH = [232006, 232009, 232010, 232011, 232033, 41050, 40004, 99992351, 99992361];
const ATTEMPTS = 3;
const MAX_PAGES = 2000;

const page = z.looseObject({
  has_more: z.boolean().nullish(),
  page_token: z.string().nullish(),
  next_page_token: z.string().nullish(),
});

export function feishuPlatform(config: FeishuConfig, { api, pace, guard }: Feishu): PlatformApi {
  const attempt = async <T>(
    { path, ids = [], query = {}, rate = APP_RATE, refusals = {}, meter, signal, token, once }: PlatformCall,
    send: (url: string) => Promise<T>,
  ): Promise<T> => {
    const left = [...ids];
    const search = new URLSearchParams(
      Object.entries(query).filter((pair): pair is [string, string] => !!pair[1]),
    );
    const url =
      path.replaceAll("{}", () => encodeURIComponent(left.shift() ?? "")) + (search.size ? `?${search}` : "");
    for (let tries = 1; ; tries++) {
      signal?.throwIfAborted();
      await pace(path, rate);
      if (meter) meter.calls++;
      try {
        return await send(url);
      } catch (error) {
        if (!(error instanceof FeishuError)) throw error;
        const { code = 0, waitMs = 300 * tries, explained } = error;
        if (token && (code === MISSING_GRANT || BAD_USER_TOKEN.includes(code)))
          throw new SignInNeeded([], code === MISSING_GRANT);
        // Each service has many codes of its own for "try again", so only a known refusal counts as one.
        const [advice, lacksScope] = [refusals[code], MISSING_SCOPE.includes(code)];
        const isKnown = advice !== undefined || lacksScope || OUT_OF_REACH.includes(code);
        if (error.code === undefined ? !error.transient : isKnown)
          throw new Denied(advice ? followedBy(explained, advice) : explained, lacksScope);
        // A fault of the app, such as a spent quota, says nothing of the document, and will not pass at once.
        const lasts = (error.concernsApp && !error.transient) || (once && !RATE_LIMITS.includes(code));
        if (lasts || tries === ATTEMPTS || waitMs > 10_000)
          throw new Error(
            token && !code
              ? followedBy(explained, "If this was a change, it may have been made.")
              : explained,
          );
        await sleep(waitMs, undefined, { signal });
      }
    }
  };
  const get: PlatformApi["get"] = async (call, shape) => {
    const { body, token, method = body ? "POST" : "GET" } = call;
    const { data } = await attempt(call, (url) =>
      token === undefined ? api.call(method, url, body) : api.callAs(token, method, url, body),
    );
    const parsed = shape.safeParse(data ?? {});
    if (!parsed.success) throw new Error(`Feishu's answer to ${call.path} has an unknown shape.`);
    return parsed.data;
  };
  const pages: PlatformApi["pages"] = async function* (call, field, item) {
    let token: string | undefined;
    for (let count = 0; count < MAX_PAGES; count++) {
      const data = await get({ ...call, query: { ...call.query, page_token: token } }, page);
      yield* z.array(item).parse(data[field] ?? []);
      // A page may be empty though more follow.
      if (!data.has_more) return;
      const next = data.next_page_token || data.page_token;
      if (!next || next === token) break;
      token = next;
    }
    throw new Error(`Feishu's pages of ${call.path} did not end.`);
  };
  return {
    origin: config.domain,
    app: `${config.domain}/app/${config.app_id}`,
    signIn: feishuSignIn(config, api, guard?.dispatcher),
    get,
    pages,
    async all<T>(call: PlatformCall, field: string, item: z.ZodType<T>) {
      const items: T[] = [];
      for await (const one of pages(call, field, item)) items.push(one);
      return items;
    },
    download: (call, maxBytes) =>
      attempt(call, (url) => api.download(url, maxBytes)).catch((error: unknown) => {
        throw error instanceof RangeError ? new Unavailable(error.message) : error;
      }),
  };
}
