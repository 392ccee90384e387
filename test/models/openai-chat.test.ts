// The Chat Completions client against a server that sends exactly the bytes that each test gives it.
import fc from "fast-check";
import { afterAll, describe, expect, it } from "vitest";
import { llmSchema, resolveLlm } from "../../src/config/llm.ts";
import { type ModelMessage, textOf } from "../../src/models/model.ts";
import { openModel } from "../../src/models/registry.ts";
import { withRetries } from "../../src/models/retry.ts";
import { servedWindow } from "../../src/models/window.ts";
import { type Exchange, serve } from "../stand-ins/http.ts";

type Answer = string | ((exchange: Exchange) => unknown);
let answers: Answer[] = [];
let sent: any[] = [];
let routes: Record<string, object> = {};
const server = await serve((exchange) => {
  const { pathname } = exchange.url;
  if (!pathname.endsWith("/chat/completions"))
    return exchange.json(routes[pathname] ?? {}, routes[pathname] ? 200 : 404);
  sent.push(JSON.parse(exchange.body.toString()));
  const answer = answers.shift()!;
  return typeof answer === "string" ? exchange.response.end(answer) : answer(exchange);
});
afterAll(server.close);

const configOf = (settings = {}) =>
  resolveLlm(
    llmSchema.parse({ model: "m", base_url: `${server.url}/v1`, ...settings }),
    { api_type: "openai_chat_completion", xml: false },
    () => undefined,
  );
const user = (text: string): ModelMessage => ({ role: "user", content: [{ type: "text", text }] });

/** Returns a function that makes one call, which the server answers as it is told. */
async function client(settings = {}, wrap = (model) => model) {
  const model = wrap(await openModel(configOf(settings)));
  return async (given: Answer[], messages = [user("hi")]) => {
    [answers, sent] = [[...given], []];
    let [shown, restarts] = ["", 0];
    const reply = await model.complete(
      { system: "Be brief.", tools: [], messages },
      {
        signal: new AbortController().signal,
        onText: (text: string) => {
          shown += text;
        },
        onRestart: () => {
          [shown, restarts] = ["", restarts + 1];
        },
      },
    );
    return { ...reply, text: textOf(reply.content), shown, restarts };
  };
}
const ask = async (...given: Answer[]) => (await client())(given);

const data = (...values: unknown[]) => values.map((value) => `data: ${JSON.stringify(value)}\n\n`).join("");
const delta = (fields: object, finish_reason?: string) => ({ choices: [{ delta: fields, finish_reason }] });
const DONE = "data: [DONE]\n\n";
const says = (...pieces: string[]) =>
  data(...pieces.map((content) => delta({ content })), delta({}, "stop")) + DONE;
const refuses =
  (message: string, more = {}, status = 400): Answer =>
  ({ json }) =>
    json({ error: { message, ...more } }, status);
const hello = delta({ content: "hello" });

describe("a reply", () => {
  it.each<[string, Answer]>([
    ["has no finish reason or usage", data(hello) + DONE],
    ["has no [DONE]", data(hello, delta({}, "stop"))],
    ["has no last line break", `${data(hello)}data: [DONE]`],
    ["has no blank lines", (data(hello, delta({}, "stop")) + DONE).replaceAll("\n\n", "\n")],
    ["has CRLF and no spaces", (data(hello) + DONE).replaceAll("\n", "\r\n").replaceAll("data: ", "data:")],
    [
      "has keep-alives",
      `: PROCESSING\n\nevent: ping\ndata: ping\n\ndata:\n\n${data(null, {}, { choices: [] }, hello)}${DONE}`,
    ],
    ["is one object", `\n\n${JSON.stringify({ choices: [{ message: { content: "hello" } }] })}`],
    [
      "is repeated whole at the end",
      data(hello, { choices: [{ message: { content: "hello" }, finish_reason: "stop" }] }),
    ],
    [
      "is a list of parts",
      data(
        delta({
          content: [
            { type: "thinking", thinking: [] },
            { type: "text", text: "hello" },
          ],
        }),
      ) + DONE,
    ],
    [
      "has an empty function_call",
      data(delta({ content: "hello", function_call: { name: "" }, tool_calls: [] })) + DONE,
    ],
    ["is never closed", ({ response }) => response.write(data(hello) + DONE)],
    [
      "breaks after it has finished",
      ({ response }) => response.write(data(hello, delta({}, "stop")), () => response.end("data: {")),
    ],
  ])("is read when it %s", async (_, answer) => {
    const reply = await ask(answer);
    expect(reply).toMatchObject({ text: "hello", shown: "hello", stop: "end" });
    expect(Math.min(reply.usage.input, reply.usage.output)).toBeGreaterThan(0);
  });

  it("is read from a stream that was not asked for", async () => {
    expect((await (await client({ stream: false }))([says("hel", "lo")])).text).toBe("hello");
  });

  it.each<[string, Answer, string]>([
    ["stops half-way", data(hello), "outage"],
    ["has a broken chunk", `${data(hello)}data: {"choi\n\n${DONE}`, "outage"],
    ["is only [DONE]", DONE, "outage"],
    ["ends in an error", data(hello, delta({}, "network_error")) + DONE, "outage"],
    ["holds an error", data(hello, { error: { message: "Slow down", code: 429 } }) + DONE, "rate"],
    [
      "has an error field",
      'error: {"message":"the request exceeds the available context size"}\n\n',
      "overflow",
    ],
    [
      "is an error with status 200",
      '{"choices":null,"base_resp":{"status_code":1008,"status_msg":"x"}}',
      "billing",
    ],
    ["is a web page", "<!doctype html><title>Gateway</title>", "model"],
  ])("fails when it %s", async (_, answer, fault) => {
    await expect(ask(answer)).rejects.toMatchObject({ fault });
  });

  it.each([
    [
      { prompt_tokens: 10, completion_tokens: 2, total_tokens: 50 },
      { input: 10, output: 40 },
    ],
    [
      {
        prompt_tokens: 10,
        completion_tokens: 2,
        prompt_tokens_details: { cached_tokens: 3, cache_write_tokens: 4 },
      },
      { input: 3, cacheRead: 3, cacheWrite: 4 },
    ],
    [
      { prompt_tokens: 10, completion_tokens: 2, cached_tokens: 6 },
      { input: 4, cacheRead: 6 },
    ],
    [
      { input_tokens: 10, output_tokens: 2 },
      { input: 10, output: 2 },
    ],
  ])("is metered from %j", async (usage, expected) => {
    const zeros = { choices: [], usage: { total_tokens: 0 } };
    expect((await ask(data({ ...hello, usage }, zeros) + DONE)).usage).toMatchObject(expected);
  });
});

describe("tool calls", () => {
  const piece = (id: unknown, name: unknown, json: unknown, index?: number) => ({
    index,
    id,
    function: { name, arguments: json },
  });

  it.each<[string, object[], number]>([
    [
      "null for every unused field",
      [{ id: "a", function: null }, piece(null, "f", null), piece(null, null, '{"x":1}')],
      1,
    ],
    ["the id and name in every piece", [piece("a", "f", '{"x"', 0), piece("a", "f", ":1}", 0)], 1],
    ["the name in every piece, and no id", [piece(null, "f", '{"x"', 0), piece(null, "f", ":1}", 0)], 1],
    ["a fresh id for every piece", [piece("a", "f", '{"x"', 0), piece("b", null, ":1}", 0)], 1],
    ["a placeholder first", [piece("a", "f", "{}"), piece(null, null, '{"x":1}')], 1],
    [
      "everything again at the end",
      [piece("a", "f", '{"x"'), piece("a", null, ":1}"), piece("a", "f", '{"x":1}')],
      1,
    ],
    ["arguments encoded twice", [piece("a", "f", JSON.stringify('{"x":1}'))], 1],
    ["arguments as an object", [piece("a", "f", { x: 1 })], 1],
    ["two calls with no id or index", [piece("", "f", '{"x":1}'), piece("", "f", '{"x":1}')], 2],
    [
      "two calls that alternate by id",
      [piece("a", "f", '{"x"'), piece("b", "f", '{"x"'), piece("a", null, ":1}"), piece("b", null, ":1}")],
      2,
    ],
  ])("are put together from %s", async (_, pieces, count) => {
    const reply = await ask(data(...pieces.map((each) => delta({ tool_calls: [each] }))) + DONE);
    const call = { type: "call", id: expect.any(String), name: "f", input: { x: 1 } };
    expect([reply.stop, reply.content]).toEqual(["calls", Array(count).fill(call)]);
  });
});

describe("reasoning in the text", () => {
  const quoting = "Models write `<think>` and `</think>`:\n```\n<think>\nx\n</think>\n```";
  const cases: [text: string, answer: string][] = [
    ["<think>secret</think>hello", "hello"],
    [`\n<think>\n${"secret ".repeat(20)}\n</think>\n\n${quoting}`, quoting],
    ["<think></think><thought>secret</thought> hello", "hello"],
    ["[THINK]secret[/THINK]hello", "hello"],
    ["<think>\nsecret, and cut off", ""],
    ...[
      quoting,
      "<think> is a tag.",
      "End it with </think> always.",
      "```\n</think>\n```",
      "<th",
      "  [1] hello",
    ].map((text): [string, string] => [text, text]),
  ];

  it("never shows, wherever the stream is split, and a quoted tag stays", async () => {
    const call = await client();
    const property = fc.asyncProperty(
      fc.constantFrom(...cases),
      fc.integer({ min: 1, max: 12 }),
      async ([text, answer], size) => {
        const pieces = text.match(new RegExp(`.{1,${size}}`, "gs"))!;
        expect(await call([says(...pieces)])).toMatchObject({ text: answer, shown: answer, restarts: 0 });
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 120 });
  });

  it("is taken back once, and then held back, when the template opens the tag", async () => {
    const call = await client();
    const answer = says("secret.\n", "</thi", "nk>\n\nhel", "lo");
    expect(await call([answer])).toMatchObject({ text: "hello", shown: "hello", restarts: 1 });
    expect(await call([answer])).toMatchObject({ text: "hello", shown: "hello", restarts: 0 });
    expect(await call([says("pla", "in")])).toMatchObject({ text: "plain", shown: "plain" });
  });
});

describe("a copy of the element that the question came in", () => {
  const opening = '<message id="ou_1" time="2026-03-02 09:00 UTC" weekday="Monday">';
  const cases: [text: string, answer: string][] = [
    [`${opening}\nParis.\n</message>\n`, "Paris."],
    [`\n${opening}1 < 2, and <b>so</b>\n\non`, "1 < 2, and <b>so</b>\n\non"],
    [`${opening}Cut off</mes`, "Cut off"],
    [`<think>secret</think>${opening}hello</message>`, "hello"],
    ...[
      '<message id="1">asked for</message>',
      `It looks like ${opening}hi</message>`,
      "<message ",
      "<mes",
    ].map((text): [string, string] => [text, text]),
  ];

  it.each(cases)(
    "is taken off, and other XML stays, wherever the stream is split: %j",
    async (text, answer) => {
      const call = await client();
      for (const size of [1, 2, 5, 11, text.length]) {
        const pieces = text.match(new RegExp(`.{1,${size}}`, "gs"))!;
        expect(await call([says(...pieces)])).toMatchObject({ text: answer, shown: answer, restarts: 0 });
      }
    },
  );
});

describe("a parameter", () => {
  const settings = { temperature: 0.2, stop: ["x"] };

  it.each<[string, object?]>([
    ["Unsupported parameter: 'temperature' is not supported with this model."],
    ["Unsupported value: 'temperature' does not support 0.2 with this model."],
    ["invalid temperature: only 1 is allowed for this model"],
    ["Unrecognized request argument supplied: temperature"],
    ['Invalid JSON payload received. Unknown name "temperature": Cannot find field.'],
    ["`temperature` may only be set to 1 when thinking is enabled."],
    ["Bad value", { param: "temperature" }],
  ])("is dropped for good after: %s", async (words, more) => {
    const call = await client(settings);
    await call([refuses(words, more), says("ok")]);
    await call([says("ok")]);
    expect([sent[0].temperature, sent[0].stop]).toEqual([undefined, ["x"]]);
  });

  it.each<[string, object?]>([
    ["The request was malformed, so we had to stop."],
    ["Invalid schema for function 'heat': 'temperature' is not valid."],
    ["messages[2]: invalid temperature reading"],
    ["Unsupported value for 'n' when temperature is set", { param: "n" }],
    ["Could not parse the text 'what temperature is it outside'"],
  ])("stays after: %s", async (words, more) => {
    const call = await client(settings);
    await expect(call([refuses(words, more), says("ok")])).rejects.toThrow(words);
  });

  it("stays if leaving it out does not help", async () => {
    const call = await client(settings);
    await expect(call([refuses("invalid temperature"), refuses("No.")])).rejects.toThrow("No.");
    await call([says("ok")]);
    expect(sent[0].temperature).toBe(0.2);
  });
});

describe("a server's habits", () => {
  it.each([
    ["'messages.2' : property 'reasoning' is unsupported", undefined],
    ["Corrupted thought signature.", "hm"],
  ])("are learned from: %s", async (words, later) => {
    const call = await client();
    const { content } = await call([data(delta({ reasoning: "hm" }), hello) + DONE]);
    const history = [user("hi"), { role: "assistant" as const, content }, user("more")];
    await call([refuses(words), says("ok")], history);
    expect(sent.map(({ messages }) => messages[2].reasoning)).toEqual(["hm", undefined]);
    await call([says("ok")], history);
    expect(sent[0].messages[2].reasoning).toBe(later);
  });

  it("include a template with no system role", async () => {
    await ask(refuses("System role not supported", {}, 500), says("ok"));
    expect(sent[1].messages).toEqual([{ role: "user", content: "Be brief.\n\nhi" }]);
  });

  it("include a user message that may not follow a result", async () => {
    const history: ModelMessage[] = [
      user("hi"),
      { role: "assistant", content: [{ type: "call", id: "a", name: "f", input: {} }] },
      {
        role: "user",
        content: [
          { type: "result", callId: "a", content: [], isError: false },
          { type: "text", text: "and?" },
        ],
      },
    ];
    await (await client())([refuses("Unexpected role 'user' after role 'tool'"), says("ok")], history);
    expect(sent[1].messages.slice(3).map(({ role }) => role)).toEqual(["tool", "assistant", "user"]);
  });
});

it("leaves a long wait to the caller, and sits out a short one", async () => {
  const call = await client({}, (model) => withRetries(model, 5, { longestWaitMs: 1000 }));
  const waits = ["Try again in 1ms.", "Try again in 30s."].map((words) => refuses(words, {}, 429));
  await expect(call(waits)).rejects.toMatchObject({ fault: "rate", detail: { retryAfterMs: 30_000 } });
});

it.each<[string, Record<string, object>, number | undefined]>([
  ["OLLAMA_CONTEXT_LENGTH", { "/api/ps": { models: [{ name: "m:latest", context_length: 8192 }] } }, 8192],
  ["num_ctx", { "/api/show": { parameters: "top_k 20\nnum_ctx    16384" } }, 16_384],
  ["num_ctx", { "/api/show": { model_info: { "qwen3.context_length": 40_960 } } }, 4096],
  ["--ctx-size", { "/props": { default_generation_settings: { n_ctx: 2048 } } }, 2048],
  ["--max-model-len", { "/v1/models": { data: [{ id: "m", max_model_len: 32_768 }] } }, 32_768],
  [
    "LM Studio",
    { "/api/v0/models": { data: [{ id: "x" }, { id: "m", loaded_context_length: 4000 }] } },
    4000,
  ],
  ["", { "/v1/models": { data: [{ id: "m" }] } }, undefined],
])("finds a local window, to be set with %s", async (setting, given, tokens) => {
  routes = given;
  const window = await servedWindow(configOf(), "m");
  expect([window?.tokens, window?.enlarge(1) ?? ""]).toEqual([tokens, expect.stringContaining(setting)]);
});
