import { expect, it } from "vitest";
import { Markdown } from "../../src/console/markdown.tsx";

it.each([
  ["**a** `<b>`", "<p><strong>a</strong> <code>&lt;b&gt;</code></p>"],
  ["3. a", '<ol start="3"><li><p>a</p></li></ol>'],
  ["- [x] a", '<ul><li class="task"><span>☑</span><div><p>a</p></div></li></ul>'],
  [
    "[a][1]\n\n[1]: https://x.test",
    '<p><a href="https://x.test" rel="noreferrer" title="https://x.test">a</a></p>',
  ],
  ["[a][1]\n\n[1]: javascript:x", "<p>[a][1]</p><p>[1]: javascript:x</p>"],
  ["<script>x</script>", "&lt;script&gt;x&lt;/script&gt;"],
  ["[a](javascript:x)", "<p>[a](javascript:x)</p>"],
  [
    "![a](http://127.0.0.1/a)",
    '<p><a href="http://127.0.0.1/a" rel="noreferrer" title="http://127.0.0.1/a">![a](http://127.0.0.1/a)</a></p>',
  ],
])("shows %j as formatting or as text, never as markup", (text, html) => {
  expect(String(Markdown({ text }))).toBe(html);
});
