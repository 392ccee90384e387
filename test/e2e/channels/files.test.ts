// What reaches the model of a file that is attached, read from the workspace or fetched.
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { afterAll, beforeEach, describe, expect, it } from "vitest";
import { startAnthropic } from "../../stand-ins/anthropic.ts";
import { typed } from "../../stand-ins/feishu-events.ts";
import { serve } from "../../stand-ins/http.ts";
import { PNG } from "../../stand-ins/samples.ts";
import { startModelServices } from "../../stand-ins/services.ts";
import { startWorld } from "../../support/world.ts";

const fixture = (name: string) => readFileSync(new URL(`../../documents/fixtures/${name}`, import.meta.url));
const VOICE = readFileSync(new URL("../../../assets/doctor/hello.ogg", import.meta.url));
const GBK_CSV = Buffer.from("d0d5c3fb2cb2bfc3c50d0ad5c5c8fd2cb2c6cef1b2bf0d0a", "hex");

const [eyes, services, site] = await Promise.all([
  startAnthropic(),
  startModelServices(),
  serve(({ url, response }) => {
    const name = url.pathname.slice(1);
    response.writeHead(200, {
      "content-type": name.endsWith(".csv") ? "text/csv" : "application/octet-stream",
    });
    response.end(name.endsWith(".csv") ? GBK_CSV : fixture(name));
  }),
]);
afterAll(() => Promise.all([eyes.close(), services.close(), site.close()]));

const world = await startWorld(({ tenant, agent, feishu }) => {
  const tools = ["read_file", "read_visual_file", "search_file_content", "web_fetch"].map((name) => ({
    name,
  }));
  const textOnly = { tools, llm_config: { media: false } };
  const vision = {
    ...agent().llm_config,
    api_type: "anthropic_chat_completion",
    base_url: eyes.url,
    max_retries: 0,
  };
  const agents = {
    main: agent(textOnly),
    seeing: agent({ tools }),
    helped: agent({ ...textOnly, vision, transcription: services.settings("whisper") }),
  };
  const channels = Object.fromEntries(Object.keys(agents).map((name) => [name, feishu.app({ agent: name })]));
  return {
    network: { allow_private: [new URL(site.url).host] },
    tenants: { acme: tenant("acme", { agents, channels }) },
  };
});
const { model } = world;
beforeEach(() => {
  eyes.script = () => "A whiteboard that says 42.";
  services.down = {};
});

/** Sends a file with a caption, in a chat of its own. */
async function attach(agent: string, name: string, bytes: Buffer = fixture(name)) {
  const chat = `oc_${randomUUID()}`;
  const say = (fields: object) => world.feishuAsk({ chat, ...fields }, `acme/${agent}`);
  await say({
    files: { key: bytes },
    ...typed("text", { text: chat, files: [{ file_key: "key", file_name: name }] }),
  });
  const { opening, raw } = model.about(chat).at(-1)!;
  return {
    raw,
    note: opening.slice(opening.indexOf("<attachment")),
    call: (tool: string, input: object) => say({ text: `call ${tool} ${JSON.stringify(input)}` }),
  };
}

const purposes = async () =>
  (await world.sql("select distinct purpose from talaria.usage")).map(({ purpose }) => purpose);

describe("a text-only model", () => {
  it.each([
    ["handbook.pdf", "[page 2]\n## 报销制度"],
    ["handbook.docx", "| Berlin | 30 |"],
    ["staff.csv", "张三,财务部", GBK_CSV],
  ])("gets the text of %s, attached and from each file tool", async (name, text, bytes = undefined) => {
    const { note, call } = await attach("main", name, bytes);
    expect(note).toContain(text);
    expect(await call("read_file", { file_path: `uploads/${name}` })).toContain(
      text.split(/[\n|]/)[1]?.trim() ?? text,
    );
    expect(await call("search_file_content", { pattern: "上海|张三" })).toContain(`uploads/${name}:`);
  });

  it.each([
    ["locked.pdf", "It is protected by a password. Save a copy without one."],
    ["scan.pdf", "It is a scan with no text in it, and the agent has no vision model to read it."],
    ["photo.png", "It is a picture, and the agent has no vision model to describe it.", PNG],
    ["memo.ogg", "It is a recording, and the agent has no transcription service to hear it.", VOICE],
  ])("gets one true note about %s", async (name, reason, bytes = undefined) => {
    const { note, call } = await attach("main", name, bytes);
    expect(note.replace(/^<attachment.*>\n/, "")).toBe(
      `[This file could not be read. ${reason}]\n</attachment>`,
    );
    expect(await call("read_file", { file_path: `uploads/${name}` })).toBe(
      `error: uploads/${name} could not be read. ${reason}`,
    );
  });

  it("reads on from where a long attachment stops", async () => {
    const lines = Array.from({ length: 3000 }, (_, n) => `line ${n}`);
    const { note, call } = await attach("main", "long.log", Buffer.from(lines.join("\n")));
    const [, last, offset] = /line (\d+)\n\[Only the start.* offset (\d+) /.exec(note)!;
    const next = await call("read_file", { file_path: "uploads/long.log", offset: Number(offset), limit: 1 });
    expect(next).toContain(`line ${Number(last) + 1}\n`);
  });

  it("fetches documents from the web", async () => {
    const fetched = (name: string) => world.ask(`call web_fetch {"url":"${site.url}/${name}"}`);
    expect(await fetched("budget.xlsx")).toContain("| 12.5% | ¥12,345.50 |");
    expect(await fetched("staff.csv")).toContain("| 张三 | 财务部 |");
    expect(await fetched("locked.pdf")).toMatch(/^error: .*password/);
  });
});

it("erases a file's text and saved copy with its sender, though a colleague quoted it", async () => {
  const chat = { chat: "oc_quoting", group: true };
  const file = {
    files: { key: fixture("handbook.docx") },
    ...typed("file", { file_key: "key", file_name: "mine.docx" }),
  };
  const parent_id = await world.feishuSay({ ...chat, user: "ou_leaver", ...file }, "acme/main");
  const colleague = (text: string, message = {}) =>
    world.feishuAsk({ ...chat, user: "ou_stayer", text, message }, "acme/main");
  await colleague("/new");
  await colleague("sum it up", { parent_id });
  expect(model.requests.at(-1)!.raw).toContain("Berlin");
  await world.api("DELETE", "/people/main:ou_leaver");
  expect(await colleague('call read_file {"file_path":"uploads/mine.docx"}')).toContain("File not found");
  expect(model.requests.at(-1)!.raw).not.toContain("Berlin");
});

describe("a model that can see", () => {
  it("gets a PDF itself, and its text if the provider refuses it", async () => {
    expect((await attach("seeing", "handbook.pdf")).raw).not.toContain("Berlin");
    model.script = ({ raw }) =>
      raw.includes('"base64"')
        ? { status: 400, error: { message: "This model does not support PDF input." } }
        : undefined;
    const { note } = await attach("seeing", "handbook.pdf");
    expect(note).toContain("| Berlin | 30 |");
    expect(note).not.toContain("not shown");
  });

  it("is not sent a locked PDF, and is shown a scan by read_file", async () => {
    const locked = await attach("seeing", "locked.pdf");
    expect(locked.note).toContain("password");
    expect(locked.raw).not.toContain('"base64"');
    await (await attach("seeing", "scan.pdf")).call("read_file", { file_path: "uploads/scan.pdf" });
    expect(JSON.stringify(model.requests.at(-1)!.body.messages.at(-1))).toContain("application/pdf");
  });
});

describe("with vision", () => {
  it("has a picture described once, however often it is read, and meters that", async () => {
    const before = eyes.requests.length;
    const { note, raw, call } = await attach("helped", "photo.png", PNG);
    expect(note).toContain("A whiteboard that says 42.");
    expect(raw).not.toMatch(/"base64"|not shown/);
    for (const tool of ["read_file", "read_visual_file"])
      expect(await call(tool, { file_path: "uploads/photo.png" })).toContain("says 42");
    expect(eyes.requests.length - before).toBe(1);
    expect(await purposes()).toContain("vision");
  });

  it("says when the vision model fails, and reads the scan once it is back", async () => {
    eyes.script = () => ({ status: 503 });
    const { note, call } = await attach("helped", "scan.pdf");
    expect(note).toContain("vision model failed. Trying again later may help.");
    eyes.script = ({ raw }) => (raw.includes("image/jpeg") ? "Staff handbook" : undefined);
    expect(await call("read_file", { file_path: "uploads/scan.pdf" })).toContain("[page 1]\nStaff handbook");
  });
});

describe("a voice message", () => {
  const speak = async (agent: string, content = {}) => {
    const say = { files: { key: VOICE }, ...typed("audio", { file_key: "key", duration: 900, ...content }) };
    const chat = `oc_${randomUUID()}`;
    await world.feishuSay({ chat, ...say }, `acme/${agent}`);
    await world.feishuAsk({ chat, text: chat }, `acme/${agent}`);
    return model.about(chat).at(-1)!.raw;
  };

  it("is transcribed and metered, or else the failure is told", async () => {
    services.transcript = "Book the big room.";
    expect(await speak("helped")).toContain("Book the big room.");
    expect(services.recordings).toEqual([{ name: "audio.ogg", bytes: VOICE }]);
    expect(await purposes()).toContain("transcription");
    services.down["/audio/transcriptions"] = 503;
    expect(await speak("helped")).toContain("transcription service failed");
  });

  it.each(["main", "helped"])("comes to %s as Feishu's own transcript, with no call", async (agent) => {
    const before = services.recordings.length;
    const raw = await speak(agent, { speech_to_text: "明天开会" });
    expect(raw).toContain("[voice message] 明天开会");
    expect(raw).not.toContain("could not be read");
    expect(services.recordings).toHaveLength(before);
  });
});
