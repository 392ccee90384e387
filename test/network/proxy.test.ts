import { get } from "node:http";
import { request } from "undici";
import { afterAll, describe, expect, it } from "vitest";
import { agentFor, dispatcherFor, useProxies } from "../../src/network/connect.ts";
import { proxiesFrom, proxyFor } from "../../src/network/proxy.ts";
import { serve } from "../stand-ins/http.ts";
import { startProxy } from "../stand-ins/proxy.ts";

it.each([
  ["corp.example", "https://corp.example", true],
  ["corp.example", "https://chat.CORP.example", true],
  ["corp.example", "https://notcorp.example", false],
  ["a.example, .corp.example", "wss://chat.corp.example", true],
  ["*.corp.example", "https://chat.corp.example", true],
  ["corp.example:443", "https://corp.example", true],
  ["corp.example:8443", "https://corp.example", false],
  ["10.0.0.0/8", "https://10.2.3.4", true],
  ["10.0.0.0/8 ::1", "https://11.2.3.4", false],
  ["127.0.0.1:8080", "https://127.0.0.1:8080", true],
  ["localhost,::1", "https://[::1]", true],
  ["[::1]:8443", "https://[::1]:8443", true],
  ["*", "https://any.example", true],
  ["", "https://localhost", false],
])("with NO_PROXY=%s, %s is direct: %s", (NO_PROXY, url, direct) => {
  expect(!proxyFor(new URL(url), proxiesFrom({ HTTPS_PROXY: "proxy:3128", NO_PROXY }))).toBe(direct);
});

it("takes each scheme's own variable, and the lower-case one unless it is empty", () => {
  const proxies = proxiesFrom({
    https_proxy: " http://a:1 ",
    HTTPS_PROXY: "b:2",
    http_proxy: "",
    HTTP_PROXY: "c:3",
  });
  const origins = ["https", "wss", "http", "ws"].map(
    (scheme) => proxyFor(new URL(`${scheme}://x`), proxies)?.origin,
  );
  expect(origins).toEqual(["http://a:1", "http://a:1", "http://c:3", "http://c:3"]);
});

it.each(["socks5://u:secret@proxy:1080", "http://u:secret#1@proxy:3128", "http://u:12/secret@proxy"])(
  "ignores %s, and keeps nothing of it",
  (https_proxy) => {
    expect(proxiesFrom({ https_proxy })).toEqual({ except: [], ignored: ["https_proxy"] });
    expect(proxiesFrom({ https_proxy, HTTPS_PROXY: "b:2" }).https?.origin).toBe("http://b:2");
  },
);

describe("a screened name", async () => {
  const proxy = await startProxy();
  const site = await serve(({ headers, json }) => json(headers.host));
  afterAll(async () => {
    // Test files share a process, so the next one must connect directly again.
    useProxies({});
    proxy.close();
    await site.close();
  });
  const { port } = new URL(site.url);
  const url = `http://site.test:${port}`;
  const screen = () => (_host, _options, done) => done(null, [{ address: "127.0.0.1", family: 4 }]);

  it("reaches the proxy as the address that was checked, and the site under its name", async () => {
    useProxies({ HTTP_PROXY: proxy.url });
    const { body } = await request(url, { dispatcher: dispatcherFor(screen) });
    expect(await body.json()).toBe(`site.test:${port}`);
    const status = await new Promise((resolve) =>
      get(url, { agent: agentFor(url, screen) }, (response) => resolve(response.resume().statusCode)),
    );
    expect(status).toBe(200);
    expect(proxy.asked.splice(0)).toEqual(Array(2).fill(`CONNECT 127.0.0.1:${port}`));
  });

  it("is not left to the proxy when it does not resolve here", async () => {
    const unknown = () => (_host, _options, done) =>
      done(Object.assign(new Error(), { syscall: "getaddrinfo" }), []);
    await expect(request(url, { dispatcher: dispatcherFor(unknown) })).rejects.toThrow(/cannot be checked/);
    expect(proxy.asked).toEqual([]);
  });

  it("says when the proxy refuses the password", async () => {
    useProxies({ HTTP_PROXY: `http://bots:wrong@${proxy.host}` });
    await expect(request(url, { dispatcher: dispatcherFor(screen) })).rejects.toThrow(/HTTP_PROXY.*407/);
  });
});
