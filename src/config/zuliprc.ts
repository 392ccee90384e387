import { readTextFile } from "./source.ts";

export type Zuliprc = Partial<Record<"site" | "email" | "api_key" | "token", string>>;

/** Reads the `[api]` section of the file that Zulip offers for download. */
export function readZuliprc(file: string): Zuliprc {
  const section = /^\s*\[api\]([\s\S]*?)(?=^\s*\[|$(?![\s\S]))/im.exec(readTextFile(file))?.[1] ?? "";
  const value = (key: string): string | undefined =>
    new RegExp(`^[ \\t]*${key}[ \\t]*[=:](.*)$`, "im").exec(section)?.[1]?.trim();
  const site = value("site")?.replace(/\/+$/, "");
  return {
    site: site && !/^https?:/.test(site) ? `https://${site}` : site,
    email: value("email"),
    api_key: value("key"),
    token: value("token"),
  };
}
