import { readdirSync, readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { translate } from "../../src/text/translate.ts";
import { catalogues } from "../../tools/reference/sentences.ts";

const all = catalogues();

it("has Chinese for each sentence in the code, and for no other", () => {
  const missing = all.flatMap(({ path, english, chinese }) =>
    english.flatMap((one) => (one in chinese ? [] : `${path}: ${one}`)),
  );
  const unused = all.flatMap(({ path, english, chinese }) =>
    Object.keys(chinese).flatMap((one) => (english.includes(one) ? [] : `${path}: ${one}`)),
  );
  expect({ missing, unused }).toEqual({ missing: [], unused: [] });
  expect(all.flatMap(({ english }) => english).length).toBeGreaterThan(400);
});

it("turns each of them into Chinese, with its values in place", () => {
  const filled = (text: string) => text.replace(/\{(\d+)\}/g, "«$1»");
  const wrong = all
    .flatMap(({ chinese }) => Object.entries(chinese))
    // Two values with nothing between them cannot be told apart.
    .filter(
      ([english, chinese]) => !/\}\{/.test(english) && translate("zh", filled(english)) !== filled(chinese),
    );
  expect(wrong).toEqual([]);
});

it("has the same values in both languages of every folder's words", () => {
  const root = new URL("../../src/", import.meta.url);
  const read = (path: string) => JSON.parse(readFileSync(new URL(path, root), "utf8"));
  for (const path of readdirSync(root, { recursive: true, encoding: "utf8" }).filter((one) =>
    one.endsWith("/en.json"),
  )) {
    const english = read(path);
    for (const [key, chinese] of Object.entries<string>(read(path.replace("en.json", "zh.json"))))
      for (const value of chinese.match(/\{\{\w+\}\}/g) ?? [])
        expect(english[key], `${path} ${key}`).toContain(value);
  }
});

it("translates messages within messages and after a key, and leaves other words alone", () => {
  expect(
    translate("zh", "The last send failed: Feishu error 230002: Bot not in chat. Add the bot to the group."),
  ).toBe("上次发送失败：飞书错误 230002：Bot not in chat. 请把机器人加入这个群。");
  expect(translate("zh", "agents.main.name: is required\n  $& odd {0}")).toBe(
    "agents.main.name: 必须填写\n  $& odd {0}",
  );
  expect(translate("zh", 'turn 2: the reply should contain "UTC", and is "At two."')).toBe(
    '第 2 轮：回复应包含 "UTC"，实际是 "At two."',
  );
  expect(translate("en", "The file is empty.")).toBe("The file is empty.");
  const long = "a. b: c; ".repeat(300);
  expect(translate("zh", long)).toBe(long);
});
