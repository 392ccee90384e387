// Feishu's REST API: tokens, results and errors.
import type { Dispatcher } from "undici";
import { z } from "zod";
import { readUpTo } from "../../sdk/chat.ts";
import { jsonOrNull, messageOf } from "../../sdk/text.ts";
import { BAD_TOKEN, FeishuError, isTransient } from "./errors.ts";
import { callJson, openFile, postForm, type RawResponse } from "./http.ts";
import type { FeishuConfig } from "./settings.ts";

const TOKEN_MARGIN_MS = 5 * 60_000;
const MAX_ERROR_BYTES = 8192;

const result = z.looseObject({ code: z.number(), msg: z.string().optional() });
const failure = z.object({ code: z.number().min(1), msg: z.string() });
const granted = z.object({ tenant_access_token: z.string(), expire: z.number() });

export interface FeishuApi {
  /** The body of a successful call. `path` is under `/open-apis`, with its ids already encoded. */
  call(method: string, path: string, data?: object): Promise<Record<string, unknown>>;
  /** As `call`, but with a person's token. */
  callAs(token: string, method: string, path: string, data?: object): Promise<Record<string, unknown>>;
  download(path: string, maxBytes: number): Promise<Buffer>;
  /** Where to open a long connection. */
  discover(): Promise<Record<string, unknown>>;
}

function unanswered(error: unknown): never {
  throw new FeishuError(`Feishu did not answer: ${messageOf(error)}`);
}

export function feishuApi(
  config: Pick<FeishuConfig, "domain" | "app_id" | "app_secret">,
  dispatcher?: Dispatcher,
  onCall?: () => void,
): FeishuApi {
  const request = async (
    method: string,
    path: string,
    data?: object,
    token?: string,
  ): Promise<Record<string, unknown>> => {
    const url = `${config.domain}/open-apis${path}`;
    const headers: Record<string, string> = token ? { authorization: `Bearer ${token}` } : {};
    // Signing in is free of the quota.
    if (token) onCall?.();
    const sent =
      data instanceof FormData
        ? postForm(url, token ?? "", data, dispatcher)
        : callJson({ method, url, headers, data }, dispatcher);
    return unwrap(await sent.catch(unanswered));
  };

  let current: { token: Promise<string>; until: number } | undefined;
  const token = (): Promise<string> => {
    if (current && Date.now() < current.until) return current.token;
    const credentials = { app_id: config.app_id, app_secret: config.app_secret };
    const entry = {
      until: Number.POSITIVE_INFINITY,
      token: request("POST", "/auth/v3/tenant_access_token/internal", credentials)
        .then((body) => {
          const { tenant_access_token, expire } = granted.parse(body);
          entry.until = Date.now() + Math.max(expire * 500, expire * 1000 - TOKEN_MARGIN_MS);
          return tenant_access_token;
        })
        .catch((error: unknown): never => {
          entry.until = 0;
          throw error;
        }),
    };
    current = entry;
    return entry.token;
  };

  const authorised = async <T>(work: (token: string) => Promise<T>): Promise<T> => {
    const used = token();
    try {
      return await work(await used);
    } catch (error) {
      if (!(error instanceof FeishuError) || !BAD_TOKEN.includes(error.code ?? 0)) throw error;
      if (current?.token === used) current = undefined;
      return work(await token());
    }
  };

  return {
    call: (method, path, data) => authorised((bearer) => request(method, path, data, bearer)),
    callAs: (bearer, method, path, data) => request(method, path, data, bearer),
    download: (path, maxBytes) =>
      authorised(async (bearer) => {
        onCall?.();
        const file = await openFile(`${config.domain}/open-apis${path}`, bearer, dispatcher).catch(
          unanswered,
        );
        const { statusCode: status, headers } = file;
        const content = await readUpTo(file.body, maxBytes);
        // A failure may come with HTTP 200 too. It is JSON with no file name, unlike a JSON file that someone sent.
        const json = /json/.test(String(headers["content-type"])) && !headers["content-disposition"];
        const data = json && content.length < MAX_ERROR_BYTES ? jsonOrNull(content) : null;
        // A download is refused by its status alone, and asking again would change nothing.
        if (!failure.safeParse(data).success && isRefusing(status))
          throw new FeishuError(`Feishu refused the download with HTTP ${status}.`, undefined, false);
        if (status !== 200 || failure.safeParse(data).success) unwrap({ status, headers, data });
        return content;
      }),
    async discover() {
      const data = { AppID: config.app_id, AppSecret: config.app_secret };
      const url = `${config.domain}/callback/ws/endpoint`;
      return unwrap(
        await callJson({ method: "POST", url, headers: { locale: "zh" }, data }, dispatcher).catch(
          unanswered,
        ),
      );
    },
  };
}

function isRefusing(status: number): boolean {
  return status >= 400 && status < 500 && ![401, 408, 429].includes(status);
}

/** Failures also come as HTTP 200, so success is a 2xx with code 0. */
function unwrap({ status, headers, data }: RawResponse): Record<string, unknown> {
  const body = result.safeParse(data).data;
  if (body?.code === 0 && status < 300) return body;
  // An endpoint that this edition lacks answers in plain text.
  if (!body)
    throw new FeishuError(`Feishu answered HTTP ${status} without a result.`, undefined, status !== 404);
  const transient = isTransient(status, body.code, body.msg ?? "");
  const waitMs = Number(headers["x-ogw-ratelimit-reset"]) * 1000 || undefined;
  throw new FeishuError(`Feishu error ${body.code}: ${body.msg}`, body.code, transient, waitMs);
}
