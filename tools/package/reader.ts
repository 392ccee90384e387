// A reader of the guides, who saves each file, merges each piece of YAML and runs each command of a step.
import { execFile } from "node:child_process";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { parse, stringify } from "yaml";
import { type Served, serveProcess } from "../../test/support/processes.ts";
import { until } from "../../test/support/wait.ts";

const isMap = (value) => value?.constructor === Object;

function merge(old, added) {
  if (!isMap(old) || !isMap(added)) return added;
  return {
    ...old,
    ...Object.fromEntries(Object.keys(added).map((key) => [key, merge(old[key], added[key])])),
  };
}

/** The fenced blocks under the heading that starts so, each with the file name that introduces it. */
function blocksOf(guide: string, heading: string | number) {
  const section = readFileSync(`docs/guides/${guide}.md`, "utf8")
    .split(/^## /m)
    .find((text) => text.startsWith(typeof heading === "number" ? `${heading}. ` : heading));
  if (!section) throw new Error(`The guide ${guide} has no step ${heading}.`);
  return [...section.matchAll(/(?:`([^`\n]+)`:\n\n)?```(\w+)\n(.*?)```/gs)].map(
    ([, file, language, text]) => ({
      file: file!,
      language,
      text: text!,
    }),
  );
}

/**
 * `own` has what this reader types in place of the guides' words: the stand-ins' addresses and secrets.
 * `scan` gets the link of a QR code that a command shows.
 */
export function readerIn(cwd: string, own: Record<string, string>, scan: (link: string) => void) {
  const program = join(cwd, "node_modules/.bin/talaria");
  const env = { PATH: process.env.PATH!, npm_config_offline: "true", npm_config_update_notifier: "false" };
  const servers = new Map<string, Served>();
  const server = () => [...servers.values()][0]!;
  const stop = async () => {
    await Promise.all([...servers.values()].map((each) => each.stop("SIGTERM")));
    servers.clear();
  };

  async function run(script: string) {
    const commands = script.replace(/^npx talaria serve.*\n/gm, "");
    const running = promisify(execFile)(
      "bash",
      ["-ec", `exec </dev/null\n${commands.replaceAll("http://127.0.0.1:8080", server()?.url)}`],
      { cwd, env, timeout: 180_000 },
    );
    createInterface(running.child.stdout!).on("line", (line) => /^http.*addons/.test(line) && scan(line));
    const { stdout } = await running.catch((error) =>
      Promise.reject(new Error(`${error.message}\n${error.stdout}`)),
    );
    const starts = [...script.matchAll(/^npx talaria serve([^#\n]*)/gm)].map(([, flags]) => flags!);
    if (starts.length) await stop();
    for (const flags of starts) {
      const args = [...flags.split(" ").filter(Boolean), "--port", "0"];
      servers.set(flags, await serveProcess(args, { cwd, program }));
    }
    return stdout;
  }

  async function addSettings(text: string) {
    const path = join(cwd, "talaria.yaml");
    const [old, added] = [parse(readFileSync(path, "utf8")), parse(text)];
    // A new plug-in joins the list, and needs a restart.
    if (added.plugins) {
      added.plugins.unshift(...(old.plugins ?? []));
      await stop();
    }
    const logged = server()?.output.stderr.length;
    writeFileSync(path, stringify(merge(old, added)));
    if (server())
      await until(() => /"rejected":0,.*settings reloaded/.test(server().output.stderr.slice(logged)));
  }

  /** Returns what the step's commands printed. */
  async function follow(guide: string, ...steps: (string | number)[]) {
    let printed = "";
    for (const { file, language, text } of steps.flatMap((step) => blocksOf(guide, step))) {
      const typed = Object.entries(own).reduce((all, [words, mine]) => all.replaceAll(words, mine), text);
      if (language === "sh") printed += await run(typed);
      if (language === "yaml") await addSettings(typed);
      if (language === "js") writeFileSync(join(cwd, file), typed);
      if (language === "dotenv") appendFileSync(join(cwd, ".env"), typed);
    }
    return printed;
  }
  return { follow, run, stop };
}
