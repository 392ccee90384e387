import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { runtimeOf } from "../../support/runtime.ts";
import { markdownOf, skillsOf } from "../../support/skills.ts";
import { startWorld } from "../../support/world.ts";

const PDF =
  "\uFEFF---\r\nname: pdf\r\ndescription: Use when: a PDF is attached\r\nlicense: MIT\r\ntriggerKeywords:\r\n  - 表单\r\n---\r\n\r\nSee forms.md.\r\n";

const world = await startWorld(({ tenant, agent, dir }) => {
  const files = {
    "skills/pdf/SKILL.md": PDF,
    "skills/pdf/reference/forms.md": "Fill\r\nforms.",
    "skills/pdf/logo.png": Buffer.from([0x89, 0x50, 0xff]),
    "skills/pdf/.env": "hidden",
    "outside.txt": "outside",
    "tool.yaml":
      "name: read_file\ndescription: The long manual.\nskill_description: Short.\ninput_schema: {type: object}",
  };
  for (const [file, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, file)), { recursive: true });
    writeFileSync(join(dir, file), content);
  }
  symlinkSync(join(dir, "outside.txt"), join(dir, "skills/pdf/link.txt"));
  const agents = {
    main: agent(),
    ported: agent({
      skills: ["./skills"],
      tools: [{ name: "read_file", yaml_path: "./tool.yaml", as_skill: true }],
    }),
    filed: agent({ skills: ["./skills/pdf"], shell: "host" }),
    bare: agent({ tools: [] }),
  };
  return { tenants: { acme: tenant("acme", { agents }) } };
});
const { api, model } = world;
const { add } = skillsOf(world);
const runtime = runtimeOf(world);
const last = () => model.requests.at(-1)!;

describe("skills from the settings", () => {
  const read = (input: object) => runtime.call("LoadSkill", input, { agent: "ported" });

  it("are listed, hinted at and loaded, as is a tool's long description", async () => {
    await runtime.query("请帮我填表单", { agent: "ported" });
    expect(last().tools).toEqual(["read_file", "LoadSkill"]);
    expect(last().system).not.toContain("propose_skill");
    for (const text of [last().system, last().opening])
      expect(text).toContain("- pdf: Use when: a PDF is attached (keywords: 表单)");
    expect(await read({ skill_name: "pdf" })).toMatch(
      /^result: <skill name="pdf" folder="skills\/pdf">\nSee forms.md.\n<\/skill>\n.*\n- skills\/pdf\/logo.png\n- skills\/pdf\/reference\/forms.md$/,
    );
    expect(await read({ skill_name: "read_file" })).toContain("The long manual.");
    expect(await read({ skill_name: "nope" })).toContain("The skills are: pdf, read_file.");
  });

  it("give their support files and no other file", async () => {
    const file = (file: string) => read({ skill_name: "pdf", file });
    expect(await file("./reference\\forms.md")).toBe("result: Fill\nforms.");
    expect(await file("logo.png")).toBe("error: logo.png is not UTF-8 text.");
    for (const path of ["../../outside.txt", join(world.dir, "outside.txt"), "link.txt", ".env"])
      expect(await file(path)).toContain("has no support file");
  });

  it("give their support files to read_file and the shell, by the paths that they themselves use", async () => {
    const use = (name: string, input: object) =>
      runtime.call(name, input, { agent: "filed", user_id: "worker" });
    const file = (file_path: string) => use("read_file", { file_path });
    expect(await file("skills/pdf/reference/forms.md")).toContain("Fill");
    expect(await file("reference/forms.md")).toContain("File not found");
    await use("LoadSkill", { skill_name: "pdf" });
    expect(await file("./reference/forms.md")).toContain("Fill");
    for (const path of [".env", "skills/pdf/.env", "skills/pdf/link.txt"])
      expect(await file(path)).toContain("File not found");
    expect(
      await use("run_shell_command", { command: "cat reference/forms.md", dir_path: "skills/pdf" }),
    ).toContain("Fill");
    expect(await use("list_directory", {})).toBe("result: The folder is empty.");
    await use("run_shell_command", { command: "echo Mine > skills/pdf/reference/forms.md" });
    expect(await file("skills/pdf/reference/forms.md")).toContain("Mine");
    expect(await read({ skill_name: "pdf", file: "skills/pdf/reference/forms.md" })).toContain("Fill");
  });

  it("cannot be replaced, and are read again on reload", async () => {
    const filed = { agent: "filed", user_id: "reader" };
    expect(
      await runtime.call("propose_skill", { name: "pdf", skill_markdown: markdownOf("pdf") }, filed),
    ).toContain("read-only");
    expect((await api("POST", "/skills?agent=filed", { name: "pdf", prompt_template: "x" })).status).toBe(
      409,
    );
    const file = join(world.dir, "skills/pdf/SKILL.md");
    writeFileSync(file, "---\nname: pdf\n---\nBody.");
    await expect(world.reload()).rejects.toThrow(`${file}: The front matter needs a description.`);
    writeFileSync(file, markdownOf("pdf"));
    await world.reload();
    await runtime.query("hello", filed);
    expect(last().system).toContain("- pdf: Does pdf.");
  });

  it("mean nothing to an agent that cannot load them", async () => {
    await add("unseen", { skill_markdown: markdownOf("unseen"), agent: "bare" });
    await runtime.query("unseen please", { agent: "bare" });
    expect(last().raw).not.toMatch(/skill/i);
  });
});
