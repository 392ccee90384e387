// Zulip's uploads. The API gives a link, and the link gives the bytes.
import type { Exchange } from "./http.ts";

export function zulipUploads() {
  const files = new Map<string, Buffer>();
  const add = (name: string, bytes: Buffer) => {
    const path = `/user_uploads/2/ab/${files.size}/${encodeURIComponent(name)}`;
    files.set(path, bytes);
    return path;
  };
  return {
    files,
    add,
    /** The `url` that the API answers with. */
    async handle(route: string, params: Record<string, unknown>) {
      const parts = Object.values(params).filter((value) => typeof value === "object") as File[];
      if (route === "POST /user_uploads" && parts.length === 1)
        return add(parts[0]!.name, Buffer.from(await parts[0]!.arrayBuffer()));
      const path = route.slice("GET ".length);
      return files.has(path) ? `/storage${path}` : undefined;
    },
    /** Like object storage, it refuses a request that carries Zulip's credentials. */
    serveLink({ url, headers, response }: Exchange): boolean {
      if (!url.pathname.startsWith("/storage/")) return false;
      const bytes = files.get(url.pathname.slice("/storage".length));
      if (bytes && !headers.authorization) response.end(bytes);
      else response.writeHead(403).end("<html>Forbidden</html>");
      return true;
    },
  };
}
