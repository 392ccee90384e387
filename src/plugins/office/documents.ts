// Writes Markdown into a Feishu document of the asker's.

import { z } from "../../sdk/index.ts";
import { isRecord, withoutMiddle } from "../../sdk/text.ts";
import { afterwards, anything, defineOfficeTool, type Feishu, text, tokenOf } from "./feishu.ts";

const BLOCKS_A_CALL = 1000;
const [TEXT, IMAGE] = [2, 27];
const THREE_A_SECOND = { everyMs: 350, burst: 1 };
const SHOWN_CHARS = 6000;

const block = z.looseObject({
  block_id: z.string(),
  block_type: z.number(),
  children: z.array(z.string()).nullish(),
});
type Block = z.infer<typeof block>;
const converted = z.object({
  first_level_block_ids: z.array(z.string()).default([]),
  blocks: z.array(block).default([]),
  block_id_to_image_urls: z.array(z.object({ block_id: z.string(), image_url: z.string() })).nullish(),
});
const document = z.object({ document: z.object({ document_id: z.string(), title: text }) });

interface Batch {
  children_id: string[];
  descendants: Block[];
}

/** Returns the bodies of the calls that insert the text, each with whole top-level blocks. */
async function batchesOf(feishu: Feishu, content: string): Promise<Batch[]> {
  const found = await feishu.get(
    { path: "/docx/v1/documents/blocks/convert", body: { content_type: "markdown", content } },
    converted,
  );
  const writable = (one: Block): Block => {
    const { block_id, block_type, table } = one;
    // Feishu refuses the `merge_info` that it has just returned.
    if (isRecord(table) && isRecord(table.property))
      return { ...one, table: { ...table, property: { ...table.property, merge_info: undefined } } };
    if (block_type !== IMAGE) return one;
    // A picture would have to be fetched from wherever the model says, so its address stands in its place.
    const url = found.block_id_to_image_urls?.find((image) => image.block_id === block_id)?.image_url ?? "";
    return { block_id, block_type: TEXT, text: { elements: [{ text_run: { content: url } }] } };
  };
  const byId = new Map(found.blocks.map((one) => [one.block_id, writable(one)]));
  const tree = (id: string): Block[] => {
    const root = byId.get(id);
    return root ? [root, ...(root.children ?? []).flatMap(tree)] : [];
  };
  const batches: Batch[] = [];
  for (const id of found.first_level_block_ids) {
    const [blocks, last] = [tree(id), batches.at(-1)];
    if (blocks.length > BLOCKS_A_CALL)
      throw new Error("One table or list is too large for Feishu. Split it into smaller ones.");
    if (last && last.descendants.length + blocks.length <= BLOCKS_A_CALL) {
      last.children_id.push(id);
      last.descendants.push(...blocks);
    } else batches.push({ children_id: [id], descendants: blocks });
  }
  return batches;
}

export const writeDocument = defineOfficeTool({
  name: "write_document",
  description:
    "Writes Markdown as a new Feishu document of the user's, or adds it to the end of one. They confirm it on a card, so do not ask first.",
  input: z.object({
    title: z.string().trim().max(800).optional().describe("A new document's title."),
    markdown: z.string().regex(/\S/, "must not be blank").describe("The text, without the title."),
    document: z.string().optional().describe("The link of a document to add to."),
  }),
  changes: () => true,
  async plan({ title, markdown, document: link }, feishu) {
    const { say } = feishu;
    if (!title && !link) throw new Error("Give a title, or the document to add to.");
    const ids = link ? [await tokenOf(feishu, link, "docx")] : undefined;
    const existing = ids && (await feishu.get({ path: "/docx/v1/documents/{}", ids }, document)).document;
    const batches = await batchesOf(feishu, markdown);
    const omitted = say("omitted", { count: markdown.length - SHOWN_CHARS });
    return {
      confirmation: {
        action: say(existing ? "document.append" : "document.create"),
        details: [
          [say("title"), existing ? existing.title || existing.document_id : title],
          [
            say("text"),
            markdown.length > SHOWN_CHARS
              ? withoutMiddle(markdown, SHOWN_CHARS - 1000, 1000, omitted)
              : markdown,
          ],
        ],
      },
      async carryOut(key) {
        // Creating a document takes no idempotency key.
        const create = { path: "/docx/v1/documents", body: { title }, rate: THREE_A_SECOND, once: true };
        const { document_id: id } = existing ?? (await feishu.get(create, document)).document;
        const url = feishu.documentLink(id);
        for (const [index, body] of batches.entries()) {
          const call = {
            path: "/docx/v1/documents/{}/blocks/{}/descendant",
            ids: [id, id],
            query: { client_token: key(`blocks ${index}`) },
          };
          const write = async (): Promise<string> =>
            String(await feishu.get({ ...call, body, rate: THREE_A_SECOND }, anything));
          await (existing && index === 0
            ? write()
            : afterwards(`${url} exists, with ${index} of the text's ${batches.length} parts.`, write));
        }
        return `${existing ? "Added the text to" : "Created"} ${url}`;
      },
    };
  },
});
