// Starts a server with one of each outgoing client, and makes each do its work. The proxy's tests share it.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { serve } from "../stand-ins/http.ts";
import { startClusterTools } from "../stand-ins/mcp-cluster.ts";
import { startOidc } from "../stand-ins/oidc.ts";
import { startModelServices } from "../stand-ins/services.ts";
import { serveProcess } from "./processes.ts";
import { HOOK_SECRET, startStage } from "./stage.ts";
import { embeddedStorage } from "./storage.ts";
import { until } from "./wait.ts";

/** Returns the start of a URL for each client, which a proxy must have been asked for, and the server's output. */
export async function useEveryClient(
  env: Record<string, string>,
): Promise<{ urls: string[]; output: string }> {
  const visited: string[] = [];
  const site = () =>
    serve(({ url, json }) => {
      visited.push(url.pathname);
      json({ results: [{ title: "Found", url: "https://example.com" }] });
    });
  const [stage, services, mcp, oidc, web, unlisted] = await Promise.all([
    startStage(),
    startModelServices(),
    startClusterTools(),
    startOidc(),
    site(),
    site(),
  ]);
  const { model, feishu, zulip, callback } = stage;
  const plugin = join(stage.dir, "caller.mjs");
  writeFileSync(
    plugin,
    `export default { name: "caller", async setup() { await fetch("${web.url}/plugin"); } };`,
  );
  const embeddings = services.settings("embedder");
  const main = stage.agent({
    tools: ["web_fetch", "web_search"],
    web_search: { provider: "searxng", url: web.url },
    mcp_servers: [mcp.settings],
    tracers: [{ import: "OtlpTracer", params: { endpoint: web.url } }],
    embeddings,
  });
  const channels = {
    lark: feishu.app({ mode: "websocket" }),
    zulip: zulip.bot(),
    ci: stage.webhook({ callback: { url: callback.url, secret: callback.secret } }),
  };
  const file = stage.writeConfig({
    storage: embeddedStorage(),
    server: { public_url: "http://127.0.0.1", oidc: { ...oidc.settings, grants: [] } },
    network: { allow_private: [new URL(web.url).host] },
    plugins: [plugin],
    tenants: { acme: stage.tenant("acme", { agents: { main }, channels }) },
  });
  const server = await serveProcess(["-c", file], { env });
  try {
    await until(() => feishu.sockets.count(channels.lark));
    await feishu.sockets.push(
      channels.lark,
      feishu.write(channels.lark, { chat: "oc_1", text: "hi" }).payload,
    );
    await until(() => feishu.in("oc_1").length);

    await until(() => zulip.registrations);
    zulip.say(channels.zulip, { text: "from Zulip" });
    await until(() => model.about("from Zulip").length);

    const pages = [`${web.url}/page`, unlisted.url, unlisted.url.replace("127.0.0.1", "localhost")];
    const calls = [
      { name: "web_search", input: { query: "news" } },
      { name: "mcp__k8s__get_pods", input: { target: "web" } },
      ...pages.map((url) => ({ name: "web_fetch", input: { url } })),
    ];
    model.script = ({ results }) =>
      results.length ? JSON.stringify(results.map(({ isError, text }) => isError && text)) : { calls };
    await fetch(`${server.url}/hooks/acme/ci`, {
      method: "POST",
      headers: { authorization: `Bearer ${HOOK_SECRET}` },
      body: JSON.stringify({ text: "use every tool" }),
    });
    const { data } = await until(() => callback.replies[0]);
    const refused = expect.stringContaining("has a private address");
    expect(JSON.parse(data.text)).toEqual([false, false, false, refused, refused]);
    expect(visited).not.toContain("/");

    const signIn = await fetch(`${server.url}/console/oidc/start`, { redirect: "manual" });
    expect(signIn.headers.get("location")).toContain(oidc.settings.issuer);
    await until(() => visited.includes("/v1/traces") && services.embedded.length);
    const urls = [
      `${model.url}/v1/messages`,
      `${embeddings.base_url}/embeddings`,
      `${channels.lark.domain}/open-apis/im/v1/messages`,
      `CONNECT ${new URL(channels.lark.domain).host}`,
      ...["register", "events"].map((path) => `${zulip.url}/api/v1/${path}`),
      callback.url,
      mcp.settings.url,
      oidc.settings.issuer,
      ...["plugin", "page", "search", "v1/traces"].map((path) => `${web.url}/${path}`),
    ];
    return { urls, output: server.output.stdout + server.output.stderr };
  } finally {
    await server.stop();
    await Promise.all([stage, services, mcp, oidc, web, unlisted].map((standIn) => standIn.close()));
  }
}
