import { beforeAll, expect, it, onTestFinished, vi } from "vitest";
import { gate, until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const world = await startWorld();
const COUNT = 103;
let cookie = "";

beforeAll(async () => {
  const body = new URLSearchParams({ key: "acme-admin-key" });
  const { headers } = await world.request("/console/login", { method: "POST", body, redirect: "manual" });
  cookie = headers.get("set-cookie")!.split(";")[0]!;
  for (let n = 0; n < COUNT; n++) {
    await world.api("POST", "/memories", { content: `R&D item-${n}` });
    await world.api("POST", "/skills", { name: `item-${n}`, prompt_template: "R&D" });
  }
  const messages = Array.from({ length: COUNT }, (_, n) => ({
    session_key: `agent:main:webhook:ci:session:item-${n}`,
    source_id: `s${n}`,
    text: "R&D",
  }));
  await world.api("POST", "/history", { messages });
  await world.sql(`insert into talaria.outbox (tenant, channel, conversation_id, address, payload, status)
    select tenant, channel, id, '{}', json_build_object('text', session_key), 'failed' from talaria.conversations`);
});

async function read(list: string, query: string) {
  const { body } = await world.request(`/console/t/acme/${list}${query}`, { headers: { cookie } });
  const link = (label: string) =>
    new RegExp(`href="([^"]+)">${label}<`).exec(body)?.[1]?.replace("&amp;", "&");
  return { items: [...new Set(body.match(/item-\d+/g))], next: link("Next"), previous: link("Previous") };
}

it.each(["conversations", "memory", "skills", "pending"])(
  "shows every row of %s once across its pages, and keeps the search",
  async (list) => {
    const first = await read(list, "?q=R%26D");
    expect([first.items.length, first.previous, first.next]).toEqual([100, undefined, "?q=R%26D&page=2"]);
    const second = await read(list, first.next!);
    expect([second.items.length, second.previous, second.next]).toEqual([3, "?q=R%26D&page=1", undefined]);
    expect(new Set([...first.items, ...second.items]).size).toBe(COUNT);
  },
);

it.each(["0", "-1", "1.5", "x", "1e30"])("shows the first page for page=%s", async (page) => {
  expect(await read("memory", `?page=${page}`)).toEqual(await read("memory", ""));
});

it("keeps the playground's stream and /stream alive while the model is silent", async () => {
  const { open, opened } = gate();
  world.model.script = () => opened;
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"], shouldClearNativeTimers: true });
  onTestFinished(() => void vi.useRealTimers());
  const page = (await world.request("/console/t/acme/playground", { headers: { cookie } })).body;
  const hidden = [...page.matchAll(/type="hidden" name="(\w+)" value="([^"]*)"/g)].map((match) =>
    match.slice(1),
  );
  const fields = {
    ...Object.fromEntries(hidden),
    agent: "main",
    session: crypto.randomUUID(),
    text: "quiet page",
  };
  const answers = Promise.all([
    world.request("/stream", {
      method: "POST",
      headers: { authorization: "Bearer acme-chat-key" },
      body: JSON.stringify({ input: "quiet stream", user_id: "quiet" }),
    }),
    fetch(`${world.url}/console/t/acme/playground`, {
      method: "POST",
      headers: { cookie },
      body: new URLSearchParams(fields),
    }).then((response) => response.text()),
  ]);
  await until(() => world.model.about("quiet page").length && world.model.about("quiet stream").length);
  vi.advanceTimersByTime(15_000);
  open();
  const [events, lines] = await answers;
  expect(events.body).toContain(": waiting\n\n");
  expect(lines).toMatch(/^ \{/m);
  expect(JSON.parse(lines.trimEnd().split("\n").at(-1)!).payload.status).toBe("completed");
});
