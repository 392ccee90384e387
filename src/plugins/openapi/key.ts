// An agent's `openapi`. A file on disk is read and checked with the settings, so a turn finds its tools ready.

import { resolve } from "node:path";
import {
  type Agent,
  baseUrl,
  defineAgentKey,
  httpUrl,
  type KeyContext,
  type OwnField,
  type TenantSettings,
  trimmedString,
  z,
} from "../../sdk/index.ts";
import { messageOf } from "../../sdk/text.ts";
import {
  type Access,
  checkSignIn,
  isPermitted,
  ownHeaders,
  ownPatterns,
  serviceName,
  signInKeys,
} from "../mcp/index.ts";
import { readSpec, type Spec } from "./spec.ts";
import { t } from "./words.ts";

export interface Api extends Access {
  base_url: string;
  headers: Record<string, string>;
  include: string[];
  /** The file's address, or what was read from the disk. */
  spec: string | Spec;
}

const isAddress = (spec: string): boolean => /^https?:\/\//i.test(spec);

const entrySchema = (dir: string) =>
  z
    .strictObject({
      name: serviceName,
      spec: trimmedString.transform((path) => (isAddress(path) ? path : resolve(dir, path))),
      base_url: baseUrl.optional(),
      headers: z.record(z.string(), z.preprocess(String, z.string())).default({}),
      include: z.array(trimmedString).default(["*"]),
      ...signInKeys,
    })
    .superRefine(checkSignIn);

/** It must name `base_url`, since a file that can change must not decide where keys go. */
const ownApi = z
  .strictObject({
    name: serviceName,
    spec: httpUrl,
    base_url: baseUrl,
    headers: ownHeaders,
    include: ownPatterns.optional(),
    ...signInKeys,
  })
  .superRefine(checkSignIn);

const own: OwnField = {
  schema: z.array(ownApi).max(20),
  label: t.inEveryLocale("label"),
  services: { urls: ["spec", "base_url"] },
  tighten: (operators, added) => [
    ...(operators as Api[]),
    ...(added as z.infer<typeof ownApi>[]).map(
      ({ headers = {}, include = ["*"], ...entry }): Api => ({ ...entry, headers, include, own: true }),
    ),
  ],
};

export const openapiKey = defineAgentKey({
  name: "openapi",
  schema: (dir) => z.array(entrySchema(dir)).default([]),
  own: [own],
  load: (entries, context): Api[] =>
    entries.map((entry, index) => {
      if (entries.findIndex(({ name }) => name === entry.name) < index)
        context.refuse(["openapi", index, "name"], "is used twice");
      return apiOf(entry, ["openapi", index], context);
    }),
});

/** Returns the agent's APIs that the tenant may use. */
export function apisIn(tenant: TenantSettings, agent: Agent): Api[] {
  return openapiKey
    .of(agent)
    .filter((api) =>
      isPermitted(tenant, api, api.base_url, typeof api.spec === "string" ? api.spec : api.base_url),
    );
}

function apiOf(entry: z.infer<ReturnType<typeof entrySchema>>, at: PropertyKey[], context: KeyContext): Api {
  const { name, base_url, headers, include } = entry;
  if (isAddress(entry.spec))
    return {
      ...entry,
      base_url: base_url ?? context.refuse(at, "needs base_url, since its file comes from an address"),
    };
  const text = context.readFile(entry.spec);
  const read = (): Spec => {
    try {
      return readSpec({ text, name, include, fixed: Object.keys(headers) });
    } catch (error) {
      return context.refuse([...at, "spec"], `cannot be used: ${messageOf(error)}`);
    }
  };
  const spec = read();
  const base =
    base_url ??
    spec.server ??
    context.refuse(at, "needs base_url, since its file does not name exactly one server");
  for (const pattern of spec.unmatched)
    context.refuse([...at, "include"], `has ${pattern}, which matches no operationId`);
  for (const { id, reason } of spec.leftOut) context.warn([...at, "spec"], `${id} is left out: ${reason}`);
  return { ...entry, spec, base_url: base };
}
