import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { readContent } from "../../src/channels/feishu/content.ts";
import * as feishu from "../../src/channels/feishu/parse.ts";
import { renderParts as feishuParts, postContent } from "../../src/channels/feishu/render.ts";
import { BUILT_IN_CHANNELS } from "../../src/channels/registry.ts";
import * as zulip from "../../src/channels/zulip/parse.ts";
import { renderParts as zulipParts } from "../../src/channels/zulip/render.ts";
import { channelSchema } from "../../src/config/channels.ts";
import { instantOf } from "../../src/plugins/schedules/times.ts";
import { clean } from "../../src/text/clean.ts";
import { PLACEHOLDER } from "../stand-ins/feishu-events.ts";
import { scratchDir } from "../support/storage.ts";

const holds = <T>(arbitrary: fc.Arbitrary<T>, check: (value: T) => void) =>
  fc.assert(
    fc.property(arbitrary, (value) => void check(value)),
    { seed: 6, numRuns: 300 },
  );
const soup = (...pieces: string[]) =>
  fc
    .array(fc.oneof(fc.constantFrom(...pieces), fc.string({ unit: "binary", maxLength: 3 })), {
      maxLength: 14,
    })
    .map((parts) => clean(parts.join("")));
const indented = fc
  .array(fc.stringMatching(/^[ \t]{0,8}[a-z(){};]{1,10}$/), { minLength: 1, maxLength: 5 })
  .map((lines) => lines.join("\n"));

describe("Feishu", () => {
  const read = (message_type: string, content: unknown, people: string[] = []) =>
    feishu.toIncoming(
      feishu.received.parse({
        sender: { sender_id: { open_id: "ou_a" }, sender_type: "user" },
        message: {
          ...{
            message_id: "om_1",
            chat_id: "oc_1",
            chat_type: "group",
            message_type,
            content: JSON.stringify(content),
          },
          mentions: people.map((open_id, index) => ({
            key: `@_user_${index + 1}`,
            id: { open_id },
            name: open_id,
          })),
        },
      }),
      "ou_bot",
    );

  it("reads any content of any type as clean text, and never as a mention", () => {
    const types = fc.constantFrom(
      "text",
      "post",
      "image",
      "file",
      "media",
      "interactive",
      "merge_forward",
      "sticker",
      "todo",
      "vote",
      "system",
    );
    const node = fc.dictionary(
      fc.constantFrom("tag", "text", "file_key", "image_key"),
      fc.oneof(fc.constantFrom("text", "at", "img", "code_block", "\0"), fc.jsonValue()),
    );
    const content = fc.oneof(
      fc.jsonValue(),
      node,
      fc.record({ content: fc.array(fc.array(node)), files: fc.array(node) }),
    );
    holds(fc.tuple(types, content), ([type, value]) => {
      const { text, addressed, extra } = read(type, value);
      expect([text, addressed]).toEqual([clean(text), false]);
      if (extra) expect(feishu.feishuRefs.safeParse(extra.refs).success).toBe(true);
    });
  });

  it("gives each mention its own name, and is addressed only by the bot's id", () => {
    holds(fc.shuffledSubarray(["ou_bot", ..."abcdefghijkl"]), (people) => {
      const { text, addressed } = read(
        "text",
        { text: `hi ${people.map((_, index) => `@_user_${index + 1}`).join(" ")}` },
        people,
      );
      expect([text, addressed]).toEqual([
        `hi ${people.map((name) => `@${name}`).join(" ")}`,
        people.includes("ou_bot"),
      ]);
    });
  });

  it("keeps both the caption and the file, on either side of a locale wrapper", () => {
    const [content, files] = [[[{ tag: "text", text: "caption" }]], [{ file_key: "f", file_name: "a.pdf" }]];
    for (const post of [{ content, files }, { en_us: { content, files } }, { files, en_us: { content } }])
      expect(readContent("post", JSON.stringify(post), new Map()).text).toBe("caption\n[file: a.pdf]");
  });

  const label = (content: string) => ({ tag: "plain_text", content });
  it.each([
    [
      "interactive",
      {
        schema: "2.0",
        config: { summary: { content: "unseen" } },
        body: {
          elements: [
            { tag: "collapsible_panel", elements: [{ tag: "markdown", content: "Folded" }] },
            {
              tag: "table",
              columns: [{ name: "h", display_name: "Host" }, { name: "n" }],
              rows: [{ h: "db-1", n: 97 }],
            },
            { tag: "img", img_key: "img_1", alt: label("A graph") },
            {
              tag: "button",
              text: label("Runbook"),
              behaviors: [
                { default_url: "https://x.example", pc_url: "https://x.example" },
                { value: { text: "unseen" } },
              ],
            },
          ],
        },
        header: { title: label("Alert") },
      },
      "Alert\nFolded\n| Host | n |\n| --- | --- |\n| db-1 | 97 |\n[image: A graph]\nRunbook\nhttps://x.example",
    ],
    [
      "interactive",
      { title: "Old", elements: [[{ tag: "a", text: "log", href: "https://l.example" }]] },
      "Old\nlog\nhttps://l.example",
    ],
    [
      "interactive",
      { i18n_elements: { zh_cn: [{ tag: "div", text: label("你好") }], en_us: [{ text: label("Hi") }] } },
      "你好",
    ],
    [
      "interactive",
      { ...PLACEHOLDER, user_dsl: JSON.stringify({ header: { title: label("Whole") } }) },
      "Whole",
    ],
    ["interactive", PLACEHOLDER, ""],
    ["vote", { topic: "Lunch?", options: ["Rice", "Noodles"] }, "[poll: Lunch?, Rice / Noodles]"],
    [
      "todo",
      { summary: { title: "", content: [[{ tag: "text", text: "Ship it" }]] }, due_time: "1893456000000" },
      "[task: Ship it, due 2030-01-01 00:00 UTC]",
    ],
    [
      "calendar",
      { summary: "Review", start_time: "1893456000000" },
      "[calendar event: Review, start 2030-01-01 00:00 UTC]",
    ],
    [
      "location",
      { name: "Gate 2", latitude: "31.2", longitude: "121.5" },
      "[location: Gate 2, latitude 31.2, longitude 121.5]",
    ],
    [
      "system",
      { template: "{from_user} invited {to_chatters}", from_user: ["Ann"], to_chatters: ["Bo"] },
      "[Ann invited Bo]",
    ],
    ["post", { content: [[{ tag: "text", text: "Friday", style: ["lineThrough"] }]] }, "~~Friday~~"],
  ])("reads all that a reader sees of a %s message (%#)", (type, content, text) =>
    expect(readContent(type, JSON.stringify(content), new Map()).text).toBe(text),
  );

  it("keeps the indentation of code after a mention", () => {
    holds(indented, (code) =>
      expect(read("text", { text: `@_user_1 \n${code}` }, ["ou_bot"]).text).toBe(code),
    );
  });

  it("renders no live mention and no part that is too large", () => {
    holds(soup("<", "at", "<at ", "</AT>", "![", "!", "`", "```\n", "\n\n", " "), (text) =>
      expect(feishuParts(text, true).join("\n")).not.toMatch(/<\/?at\b/i),
    );
    for (const part of feishuParts('"\\<b>好\n'.repeat(3000), true))
      expect(Buffer.byteLength(JSON.stringify(postContent(part)))).toBeLessThan(29_000);
  });
});

describe("Zulip", () => {
  const site = "https://acme.zulip.test";
  const read = (content: string) =>
    zulip.toIncoming(
      site,
      zulip.zulipMessage.parse({
        id: 1,
        type: "stream",
        stream_id: 7,
        sender_id: 1,
        sender_email: "a",
        sender_full_name: "A",
        display_recipient: "s",
        content,
      }),
      { user_id: 100, full_name: "Bot", is_bot: true },
      true,
    );

  it("trusts only the flags for a mention, and fetches only this site's uploads", () => {
    const pieces = [
      "@**Bot**",
      " /user_uploads/",
      "[a](/user_uploads/2/",
      "../",
      "%2e%2e/",
      "..%2f",
      "\\",
      ")",
      " https://other.test/user_uploads/other",
      "x",
    ];
    holds(soup(...pieces), (content) => {
      const { addressed, extra } = read(content);
      expect(addressed).toBe(false);
      for (const { path } of zulip.zulipRefs.parse(extra?.refs ?? []))
        expect(new URL(`${site}/api/v1${path}`).pathname).toMatch(/^\/api\/v1\/user_uploads\/(?!other)/);
    });
  });

  it("removes only its own leading mention, and keeps indentation", () => {
    holds(
      fc.tuple(fc.constantFrom("@**Bot**", "@**bot**:", "@**Old name|100**", "@**|100**"), indented),
      ([mention, code]) => {
        expect(read(`${mention}\r\n${code}`).text).toBe(code);
        expect(read(`@**Bot|7**\n${code}`).text).toBe(`@**Bot|7**\n${code}`);
      },
    );
  });

  it("renders no live mention", () => {
    holds(soup("@", "_", "__", "**", "all", "\\", "`", "![", "]", "\n", " "), (text) =>
      expect(zulipParts(text, 10_000).join("\n")).not.toContain("@*"),
    );
  });

  it.each([
    [
      "_a_ and __b c__ in snake_case, __init__.py and `_x_`",
      "*a* and **b c** in snake_case, __init__.py and `_x_`",
    ],
    ["Title\n=====\n\ntext", "# Title\n\ntext"],
    ["[the docs][d]\n\n[d]: https://x.example", "[the docs](https://x.example)"],
    ["- a\n    - b\n        - c", "- a\n  - b\n    - c"],
    ["2 \\* 3, a\\_b, C:\\temp", "2 &#42; 3, a_b, C:\\temp"],
    ["```\n_a_ \\*\n    - b\n```", "```\n_a_ \\*\n    - b\n```"],
    ["1. Run:\n   ```sh\n   ls _a_\n     -l\n   ```\n2. Done", "1. Run:\n```sh\nls _a_\n  -l\n```\n2. Done"],
    ["- ```js\n  a()\n  ````", "- \n```js\na()\n```"],
    ["> ~~~\n> quoted\n> ~~~", "~~~\nquoted\n~~~"],
    [
      "- a\n    - b\n      ```\n      c\n      ```\n      then\n    - d",
      "- a\n  - b\n```\nc\n```\nthen\n- d",
    ],
    [
      "Sizes:\n| a | b |\n|---|---|\n| 1 | 2 |\n# Next",
      "Sizes:\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n# Next",
    ],
    ["- Sizes:\n| a | b |\n|:-|-:|\n| 1<br>2 | 3 |", "- Sizes:\n\n| a | b |\n|:-|-:|\n| 1 2 | 3 |"],
    ["1. Sizes:\n\n   a | b\n   --|--\n   1 | 2", "1. Sizes:\n\na | b\n--|--\n1 | 2"],
    ["So \\( a_i \\* b_j \\), $x^2$ and $$y_1$$.", "So $$a_i \\* b_j$$, $$x^2$$ and $$y_1$$."],
    ["面积\\(S\\)是", "面积 $$S$$ 是"],
    ["So:\n$$\na\n=\nb \\\\ c\n$$\nDone", "So:\n```math\na\n=\nb \\\\ c\n```\nDone"],
    ["- So\n  \\[\n  x_1\n  \\]\n- \\[ y = 2 \\]", "- So\n```math\nx_1\n```\n- $$y = 2$$"],
    ["$5 or $10, $HOME/$USER, `\\(x\\)`, see \\[1\\]", "$5 or $10, $HOME/$USER, `\\(x\\)`, see &#91;1&#93;"],
    ["$5, or 6$ abroad", "$5, or 6$ abroad"],
    ["1) a\n2) b\n\n- [x] c\n- [ ] d", "1. a\n2. b\n\n- ☑ c\n- ☐ d"],
    ["_see `a_b`_ at https://x.example/_a_", "*see `a_b`* at https://x.example/_a_"],
    ["/poll lunch?", "\u200b/poll lunch?"],
  ])("writes %j in its dialect", (markdown, expected) =>
    expect(zulipParts(markdown, 10_000)).toEqual([expected]),
  );

  it("reads a zuliprc as Windows saves it", () => {
    const dir = scratchDir();
    writeFileSync(
      join(dir, "zuliprc"),
      "\ufeff[api]\r\n# mine\r\nemail = bot@acme.test \r\nkey=abc\r\nsite=acme.zulip.test/\r\n[other]\r\nkey=no\r\n",
    );
    expect(
      channelSchema(BUILT_IN_CHANNELS, dir).parse({ type: "zulip", zuliprc: "zuliprc", allow: [] }),
    ).toMatchObject({
      site,
      email: "bot@acme.test",
      api_key: "abc",
    });
  });
});

it("refuses settings for a Zulip stream that is listed by its name", () => {
  const channel = {
    type: "zulip",
    site: "https://z.test",
    email: "e",
    api_key: "k",
    allow: [],
    chats: { general: {} },
  };
  expect(channelSchema(BUILT_IN_CHANNELS, ".").safeParse(channel).error?.issues).toMatchObject([
    { path: ["chats", "general"] },
  ]);
});

it("refuses a broken template when the settings are read", () => {
  const channel = {
    type: "webhook",
    auth: { scheme: "bearer", secret: "made-up" },
    template: "{% if body %}",
  };
  expect(channelSchema(BUILT_IN_CHANNELS, ".").safeParse(channel).error?.issues).toMatchObject([
    { path: ["template"] },
  ]);
});

it.each([
  ["2030-07-01T09:00", "2030-07-01T13:00:00.000Z"],
  ["2030-03-10T02:30", "2030-03-10T07:30:00.000Z"],
  ["2030-11-03T01:30", "2030-11-03T05:30:00.000Z"],
  ["2030-07-01 09:00:30+08", "2030-07-01T01:00:30.000Z"],
])("reads %s in New York as %s", (text, instant) =>
  expect(instantOf(text, "America/New_York").toISOString()).toBe(instant),
);
