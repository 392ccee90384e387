// Reads the text of an OpenAPI file. One that comes from an address is read in a thread, since anyone may have written it.

import { parse, YAMLError } from "yaml";
import { baseUrl, type OAuthSettings, z } from "../../sdk/index.ts";
import { isRecord, matchesAny, messageOf } from "../../sdk/text.ts";
import { operationsIn, toolNameOf } from "./operations.ts";

export interface Spec {
  /** The names of all its tools, included or not, so that a rule for one that is left out is no typo. */
  names: string[];
  /** The included operations, as JSON. As text, their descriptions are never taken for settings or secrets. */
  operations: string;
  /** The address of its server, if it names exactly one. */
  server?: string;
  /** How it says that people sign in. Its addresses may be relative. */
  signIn: OAuthSettings;
  leftOut: { id: string; reason: string }[];
  /** The entries of `include` that match no operation. */
  unmatched: string[];
}

const servers = z.array(z.object({ url: baseUrl.refine((url) => !url.includes("{")) })).length(1);
const scheme = z.object({
  openIdConnectUrl: z.string().optional(),
  flows: z
    .object({ authorizationCode: z.object({ authorizationUrl: z.string(), tokenUrl: z.string() }) })
    .optional(),
});
const requirements = z.array(z.record(z.string(), z.array(z.string()))).catch([]);

/** A parser's own words cannot be translated, so only the place of the mistake is kept. */
function parsed(text: string): unknown {
  if (/^\s*</.test(text)) throw new Error("it is a web page, not the JSON or YAML file itself");
  try {
    // The YAML parser takes seconds over a large file that is plain JSON.
    return /^\s*\{\s*"/.test(text) ? JSON.parse(text) : parse(text, { merge: true, maxAliasCount: 10_000 });
  } catch (error) {
    const line = lineOf(error, text);
    throw new Error(line ? `it is not valid JSON or YAML, at line ${line}` : "it is not valid JSON or YAML");
  }
}

function lineOf(error: unknown, text: string): number | undefined {
  const offset = error instanceof YAMLError ? error.pos[0] : /at position (\d+)/.exec(messageOf(error))?.[1];
  return offset === undefined ? undefined : text.slice(0, Number(offset)).split("\n").length;
}

/** `fixed` names the headers that the settings give. */
export function readSpec({
  text,
  name,
  fixed,
  include,
}: {
  text: string;
  name: string;
  fixed: string[];
  include: string[];
}): Spec {
  const file = parsed(text);
  if (!isRecord(file) || !String(file.openapi).startsWith("3")) throw new Error("it is not OpenAPI 3");
  const all = operationsIn(
    file,
    name,
    fixed.map((header) => header.toLowerCase()),
  );
  const leftOut: Spec["leftOut"] = [];
  const operations = [...all].flatMap(([id, make]) => {
    try {
      return matchesAny(include, [id]) ? make() : [];
    } catch (error) {
      leftOut.push({ id, reason: messageOf(error) });
      return [];
    }
  });
  const security = operations.map(
    ({ path, method }) => Object(Object(file.paths)[path])[method]?.security ?? file.security,
  );
  return {
    names: [...new Set([...all.keys()].flatMap((id) => [toolNameOf(name, id), `api__${name}__${id}`]))],
    operations: JSON.stringify(operations),
    server: servers.safeParse(file.servers).data?.[0]?.url,
    signIn: signInOf(Object(file.components).securitySchemes, security),
    leftOut,
    unmatched: include.filter((pattern) => !matchesAny([pattern], [...all.keys()])),
  };
}

/** The scopes are those that the included operations ask for, each by the first way that it offers. */
function signInOf(schemes: unknown, security: unknown[]): OAuthSettings {
  for (const [name, given] of Object.entries(isRecord(schemes) ? schemes : {})) {
    const { flows, openIdConnectUrl } = scheme.safeParse(given).data ?? {};
    if (!flows && !openIdConnectUrl) continue;
    const scopes = security.flatMap((one) => requirements.parse(one).find((way) => way[name])?.[name] ?? []);
    return {
      scopes: [...new Set(scopes)],
      authorization_url: flows?.authorizationCode.authorizationUrl,
      token_url: flows?.authorizationCode.tokenUrl,
      issuer: openIdConnectUrl?.replace(/\/\.well-known\/.*/, ""),
    };
  }
  return {};
}
