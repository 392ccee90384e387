// An OpenAPI file as tools.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, it, onTestFinished } from "vitest";
import { serve } from "../../stand-ins/http.ts";
import { runCli } from "../../support/processes.ts";
import { scratchDir } from "../../support/storage.ts";
import { startWorld } from "../../support/world.ts";

const seen: any[] = [];
const crm = await serve(({ url, response, body }) => {
  const { method, url: target, headers } = response.req;
  seen.push({ method, target, headers, body: String(body) });
  if (url.pathname.endsWith("/moved")) response.writeHead(302, { location: "/v1/orders/other" }).end();
  else response.writeHead(url.pathname.endsWith("/gone") ? 404 : 200).end('{"ok":true}');
});
afterAll(() => crm.close());

const text = { type: "string" };
const order = { type: "object", properties: { note: text, parent: { $ref: "#/components/schemas/Order" } } };
const fillers = Array.from({ length: 40 }, (_, n) => [
  `/things${n}`,
  { get: { operationId: `listThings${n}` } },
]);
const spec = join(scratchDir(), "crm.json");
writeFileSync(
  spec,
  JSON.stringify({
    openapi: "3.0.3",
    servers: [{ url: `${crm.url}/v1` }],
    components: { schemas: { Order: order }, parameters: { Id: { name: "id", in: "path", schema: text } } },
    paths: {
      "/orders/{id}": {
        parameters: [{ $ref: "#/components/parameters/Id" }],
        get: {
          operationId: "getOrder",
          parameters: [
            { name: "tag", in: "query", schema: { type: "array", items: text } },
            { name: "narrow", in: "query", content: { "application/json": { schema: { type: "array" } } } },
            ...["X-Trace", "X-Key", "Authorization"].map((name) => ({ name, in: "header", schema: text })),
          ],
        },
        put: {
          operationId: "changeOrder",
          summary: "Amend a purchase",
          requestBody: {
            content: { "application/json": { schema: { $ref: "#/components/schemas/Order" } } },
          },
        },
        post: {
          operationId: "noteOrder",
          requestBody: { content: { "application/x-www-form-urlencoded": { schema: order } } },
        },
      },
      ...Object.fromEntries(fillers),
    },
  }),
);
const api = { name: "crm", spec, headers: { "x-key": "made-up-key" } };
const world = await startWorld(({ tenant, agent, feishu }) => {
  const agents = {
    main: agent({ openapi: [{ ...api, include: ["*Order"] }] }),
    all: agent({ openapi: [api], approval: { tools: ["api__crm__changeOrder"] } }),
  };
  const channels = {
    lark: feishu.app({ agent: "main" }),
    all: feishu.app({ agent: "all", admins: ["ou_ann"] }),
  };
  return { tenants: { acme: tenant("acme", { agents, channels }) } };
});
const call = (tool: string, input: object, to = "acme/lark") =>
  world.feishuAsk({ user: "ou_ann", text: `call ${tool} ${JSON.stringify(input)}` }, to);
const offered = () =>
  world.model.requests
    .at(-1)!
    .body.tools.map(({ name }) => name)
    .filter((name) => /^(api__|find_)/.test(name));

it("keeps each argument in its place, and sends the operator's key", async () => {
  const input = { id: "../a?b#c", tag: ["x&y=1", "华东"], narrow: [1], "X-Trace": "t" };
  expect(await call("api__crm__getOrder", input)).toContain('{"ok":true}');
  expect(seen.at(-1)).toMatchObject({
    target: "/v1/orders/..%2Fa%3Fb%23c?tag=x%26y%3D1&tag=%E5%8D%8E%E4%B8%9C&narrow=%5B1%5D",
    headers: { "x-key": "made-up-key", "x-trace": "t" },
  });
  await call("api__crm__changeOrder", { id: 7, body: { note: "a" } });
  await call("api__crm__noteOrder", { id: 7, body: { note: "a&b" } });
  expect(seen.slice(-2)).toMatchObject([
    { method: "PUT", body: '{"note":"a"}' },
    { method: "POST", body: "note=a%26b" },
  ]);
  expect(offered()).toEqual(["api__crm__getOrder", "api__crm__changeOrder", "api__crm__noteOrder"]);
});

it.each([
  [{}, "id", 0],
  [{ id: ".." }, "only dots", 0],
  [{ id: "1", "X-Key": "mine" }, "no argument X-Key", 0],
  [{ id: "1", Authorization: "mine" }, "no argument Authorization", 0],
  [{ id: "1", "X-Trace": "a\r\nX-Key: mine" }, "invalid header", 0],
  [{ id: "gone" }, "crm answered 404", 1],
  [{ id: "moved" }, "crm answered 302", 1],
])("tells the model what went wrong with %j", async (input, problem, requests) => {
  seen.length = 0;
  expect(await call("api__crm__getOrder", input)).toMatch(new RegExp(`^error: .*${problem}`, "s"));
  expect(seen).toHaveLength(requests);
});

it("has the model search among many tools, and still asks for approval", async () => {
  await world.feishuAsk({ user: "ou_ann", text: "hi" }, "acme/all");
  expect(offered()).toEqual(["find_tools"]);
  await call("find_tools", { query: "amending purchases" }, "acme/all");
  expect(offered()).toEqual(["find_tools", "api__crm__changeOrder"]);
  seen.length = 0;
  await world.feishuSay({ user: "ou_ann", text: 'call api__crm__changeOrder {"id":"7"}' }, "acme/all");
  await world.idle();
  expect(seen).toEqual([]);
  const [, code] = /\/approve (\w+)/.exec(
    world.feishu
      .in("oc_dm_ou_ann")
      .map(({ text }) => text)
      .join(),
  )!;
  await world.feishuSay({ user: "ou_ann", text: `/approve ${code}` }, "acme/all");
  await world.idle();
  expect(seen).toMatchObject([{ method: "PUT" }]);
});

it.each([
  [{ openapi: [{ ...api, include: ["getOrdr"] }] }, "getOrdr, which matches no operationId"],
  [{ openapi: [{ ...api, include: null }] }, "include"],
  [{ openapi: [api, api] }, "is used twice"],
  [{ openapi: [{ ...api, spec: `${process.cwd()}/package.json` }] }, "not OpenAPI 3"],
  [{ openapi: [api], approval: { tools: ["api__crm__chnageOrder"] } }, "names no tool"],
])("refuses %j", async (settings, why) => {
  world.settings.tenants.acme.agents.main = world.agent(settings);
  expect(await world.reload().then(({ rejected }) => rejected[0]?.message, String)).toContain(why);
});

it("has doctor name what a fetched file leaves out", async () => {
  const paths = { "/a": { get: { operationId: "find", parameters: [{ $ref: "b.json" }] } } };
  const files = await serve(({ json }) => json({ openapi: "3.0.0", paths }));
  onTestFinished(() => files.close());
  const main = world.agent({ openapi: [{ name: "erp", spec: `${files.url}/a.json`, base_url: files.url }] });
  const file = join(scratchDir(), "talaria.yaml");
  writeFileSync(file, JSON.stringify({ tenants: { acme: { agents: { main } } } }));
  expect((await runCli(["doctor", "-c", file])).stdout).toMatch(/warn.*erp.*find is left out: b\.json/);
});
