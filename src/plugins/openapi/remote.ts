// An OpenAPI file that is fetched from its address, and kept for a while.

import { readUpTo } from "../../sdk/chat.ts";
import {
  type Closable,
  type Tenant,
  type TenantSettings,
  threadPool,
  withinSeconds,
} from "../../sdk/index.ts";
import { MIB, messageOf } from "../../sdk/text.ts";
import { fetchFor, whyUnreached } from "../mcp/index.ts";
import type { Api } from "./key.ts";
import type * as reader from "./spec.ts";
import type { Spec } from "./spec.ts";

const MAX_FILE_BYTES = 20 * MIB;
const FRESH_MS = 10 * 60_000;
const RETRY_MS = 30_000;

const inThread = threadPool<Pick<typeof reader, "readSpec">>("plugins/openapi/spec.js");

export async function fetchSpec(tenant: TenantSettings, api: Api, signal: AbortSignal): Promise<Spec> {
  const { spec: url, name, include, headers } = api;
  if (typeof url !== "string") return url;
  const download = async (signal: AbortSignal): Promise<Buffer> => {
    // The API's key goes only to the API.
    const isOwnHost = new URL(url).origin === new URL(api.base_url).origin;
    const response = await fetchFor(tenant, api)(url, {
      signal,
      ...(isOwnHost && { headers, redirect: "manual" }),
    }).catch((error: Error) => {
      throw new Error(whyUnreached(error.cause ?? error));
    });
    const bytes = await readUpTo(response.body ?? [], MAX_FILE_BYTES);
    if (!response.ok) throw new Error(`Its address answered HTTP ${response.status}.`);
    return bytes;
  };
  const text = String(await withinSeconds(10, "Its address did not answer in time.", download, signal));
  const tooLarge = "It is too large to read.";
  const limits = { seconds: 15, signal, tenant: tenant.name, tooSlow: tooLarge, tooLarge };
  return inThread("readSpec", { text, name, include, fixed: Object.keys(headers) }, limits);
}

export const keyOf = ({ name }: Tenant, api: Api): string => JSON.stringify([name, api]);

interface Kept extends Closable {
  spec?: Spec;
  problem?: string;
  first?: Promise<void>;
  freshUntil: number;
}

/** Only the first fetch is waited for. After that, the last good copy serves while a new one is fetched. */
export async function specOf(tenant: Tenant, api: Api): Promise<Pick<Kept, "spec" | "problem">> {
  if (typeof api.spec !== "string") return { spec: api.spec };
  const kept = tenant.shared.get(
    keyOf(tenant, api),
    (): Kept => ({ freshUntil: 0, close: async () => undefined }),
  );
  const now = tenant.now().getTime();
  if (now >= kept.freshUntil) {
    kept.freshUntil = now + RETRY_MS;
    const fetched = tenant.background("fetching an OpenAPI file", () =>
      fetchSpec(tenant, api, new AbortController().signal).then(
        (spec) => {
          const problem = spec.operations === "[]" ? "It has no operation that can be used." : undefined;
          Object.assign(kept, { spec, problem, freshUntil: now + FRESH_MS });
        },
        (error: unknown) => {
          kept.problem = messageOf(error);
          tenant.log.warn({ error }, `the OpenAPI file of ${api.name} could not be read`);
        },
      ),
    );
    kept.first ??= fetched;
  }
  await kept.first;
  return kept;
}

/** Returns why an API has no tools, as far as this process has seen. */
export function problemWith(tenant: Tenant, api: Api): string | undefined {
  const kept = tenant.shared.find<Kept>(keyOf(tenant, api));
  return kept?.spec ? undefined : kept?.problem;
}
