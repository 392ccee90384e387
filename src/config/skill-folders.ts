// The read-only skills that an agent's `skills` key names.
import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { basename, join, sep } from "node:path";
import { BadInput } from "../text/refusal.ts";
import { SetupError } from "./error.ts";
import { parseSkill, type SkillFile } from "./skill-file.ts";
import { readTextFile } from "./source.ts";

export interface FolderSkill extends SkillFile {
  folder: string;
  /** Its support files, by path from the folder. No other file can be read through it. */
  files: string[];
}

const MAX_DEPTH = 6;

/** Each path is a skill's folder, or a folder of those. */
export function loadSkillFolders(
  paths: string[],
  describe: (index: number, problem: string) => string,
  warn: (index: number, problem: string) => void,
): FolderSkill[] {
  const skills = new Map<string, FolderSkill>();
  for (const [index, path] of paths.entries()) {
    const refuse = (problem: string): never => {
      throw new SetupError(describe(index, problem));
    };
    if (!isFolder(path)) refuse(`${path} is not a folder`);
    const found = skillFileIn(path)
      ? readFolder(path)
      : readCollection(path, (problem) => warn(index, problem));
    if (found.length === 0) refuse(`${path} holds no SKILL.md, and nor does any folder directly in it`);
    for (const skill of found) {
      const { folder } = skills.get(skill.name) ?? skill;
      if (folder !== skill.folder) refuse(`${folder} and ${skill.folder} are both named ${skill.name}`);
      skills.set(skill.name, skill);
    }
  }
  return [...skills.values()];
}

function isFolder(path: string): boolean {
  return existsSync(path) && statSync(path).isDirectory();
}

function namesIn(folder: string): string[] {
  return readdirSync(folder)
    .filter((name) => !name.startsWith(".") && name !== "node_modules" && name !== "__pycache__")
    .sort();
}

function skillFileIn(folder: string): string | undefined {
  return namesIn(folder).find((name) => name.toLowerCase() === "skill.md");
}

/** A collection is often someone else's, so one broken skill in it does not cost the others. */
function readCollection(path: string, warn: (problem: string) => void): FolderSkill[] {
  const broken: SetupError[] = [];
  const folders = namesIn(path).map((name) => join(path, name));
  const found = folders.filter(isFolder).flatMap((folder) => {
    try {
      return readFolder(folder);
    } catch (error) {
      if (!(error instanceof SetupError)) throw error;
      broken.push(error);
      return [];
    }
  });
  if (found.length === 0 && broken[0]) throw broken[0];
  for (const { message } of broken) warn(`leaves a skill out. ${message}`);
  return found;
}

/** Returns the folder's skill, or none if it holds no `SKILL.md`. */
function readFolder(folder: string): FolderSkill[] {
  const name = skillFileIn(folder);
  if (!name) return [];
  const files = filesIn(realpathSync(folder), "", MAX_DEPTH).filter((file) => file !== name);
  try {
    return [{ ...parseSkill(readTextFile(join(folder, name)), basename(folder)), folder, files }];
  } catch (error) {
    throw error instanceof BadInput ? new SetupError(`${join(folder, name)}: ${error.message}`) : error;
  }
}

/** Links that lead out of `root` are left out. */
function filesIn(root: string, below: string, depth: number): string[] {
  return namesIn(join(root, below)).flatMap((name) => {
    const path = join(root, below, name);
    if (!existsSync(path) || !realpathSync(path).startsWith(root + sep)) return [];
    if (!isFolder(path)) return below + name;
    return depth > 0 ? filesIn(root, `${below}${name}/`, depth - 1) : [];
  });
}
