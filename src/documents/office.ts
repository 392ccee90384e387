// What DOCX, XLSX and PPTX share: a zip of XML parts that point to each other.
import { posix } from "node:path";
import { unzipSync } from "fflate";
import { SaxesParser } from "saxes";
import { MIB } from "../text/numbers.ts";
import { UnreadableDocument } from "./document.ts";

const MAX_UNPACKED_MIB = 200;

export type Package = Record<string, Uint8Array>;

/** Only the XML is unpacked, and never to more than the size that the zip declares. */
export function unpack(bytes: Uint8Array): Package {
  let total = 0;
  const files = unzipSync(bytes, {
    filter({ name, originalSize }) {
      if (!/\.(xml|rels)$/i.test(name)) return false;
      total += originalSize;
      if (total > MAX_UNPACKED_MIB * MIB)
        throw new UnreadableDocument(
          `It unpacks to over ${MAX_UNPACKED_MIB} MiB. Split it into smaller files.`,
        );
      return true;
    },
  });
  return Object.fromEntries(Object.entries(files).map(([name, file]) => [name.replaceAll("\\", "/"), file]));
}

export interface XmlNode {
  /** Without its namespace prefix, which each writer chooses. */
  name: string;
  attributes: Record<string, string>;
  children: XmlNode[];
  text: string;
}

/** Elements named in `streamed` are handed over as they close and are not kept, so a long sheet takes little memory. */
export function readXml(
  files: Package,
  path: string | undefined,
  streamed: Record<string, (node: XmlNode) => void> = {},
): XmlNode {
  const root: XmlNode = { name: "", attributes: {}, children: [], text: "" };
  if (path === undefined) return root;
  const bytes = files[path];
  if (!bytes) throw new Error(`${path} is missing`);
  const open = [root];
  const parser = new SaxesParser();
  const addText = (text: string): void => {
    (open.at(-1) ?? root).text += text;
  };
  parser.on(
    "opentag",
    ({ name, attributes }) =>
      void open.push({ name: name.slice(name.indexOf(":") + 1), attributes, children: [], text: "" }),
  );
  parser.on("text", addText);
  parser.on("cdata", addText);
  parser.on("closetag", () => {
    const node = open.pop() ?? root;
    if (Object.hasOwn(streamed, node.name)) streamed[node.name]?.(node);
    else open.at(-1)?.children.push(node);
  });
  parser.write(new TextDecoder().decode(bytes)).close();
  return root;
}

/** The outermost elements of these names under `node`, in order. */
export function findAll(node: XmlNode | undefined, ...names: string[]): XmlNode[] {
  return (node?.children ?? []).flatMap((child) =>
    names.includes(child.name) ? child : findAll(child, ...names),
  );
}

export interface Relation {
  id: string;
  /** The last word of its type, such as `slide`. */
  type: string;
  path: string;
}

export function relationsOf(files: Package, path: string): Relation[] {
  const { dir, base } = posix.parse(path);
  const list = posix.join(dir, "_rels", `${base}.rels`);
  return findAll(readXml(files, files[list] && list), "Relationship").map(
    ({ attributes: { Id = "", Type = "", Target = "" } }) => ({
      id: Id,
      type: posix.basename(Type),
      path: posix.resolve("/", dir, Target).slice(1),
    }),
  );
}

/** The part that a sheet or a slide's entry points to. */
export function targetOf({ attributes }: XmlNode, relations: Relation[]): Relation | undefined {
  const wanted = Object.entries(attributes).find(([name]) => name.endsWith(":id"))?.[1];
  return relations.find(({ id }) => id === wanted);
}
