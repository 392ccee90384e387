// Searches what the asker can open in Feishu, with Feishu's own search.

import { z } from "../../sdk/index.ts";
import { cut, localTime } from "../../sdk/text.ts";
import { defineOfficeTool, type Feishu, text, tokenOf } from "./feishu.ts";

const SHOWN = 10;

const documents = z.object({
  res_units: z
    .array(
      z.object({
        title_highlighted: text,
        summary_highlighted: text,
        result_meta: z.object({ url: text, owner_name: text, update_time: z.number().nullish() }).nullish(),
      }),
    )
    .nullish(),
});
const messages = z.object({
  items: z
    .array(
      z.object({ display_info: text, meta_data: z.object({ create_time: text, from_id: text }).nullish() }),
    )
    .nullish(),
});

const plain = (marked: string | null | undefined): string =>
  cut((marked ?? "").replace(/<\/?(h|hb|em)>/g, "").replace(/\s+/g, " "), 500);

/** Feishu gives seconds, milliseconds or a date's text, by the API. */
function timeText({ timezone }: Feishu, given: string | number | null | undefined): string | undefined {
  const count = Number(given);
  const at = new Date(count ? count * (count < 1e11 ? 1000 : 1) : String(given));
  return given && !Number.isNaN(+at) ? localTime(at, timezone) : undefined;
}

async function inDocuments(feishu: Feishu, query: string): Promise<string[]> {
  const body = { query, doc_filter: {}, wiki_filter: {}, page_size: SHOWN };
  const found = await feishu.get({ path: "/search/v2/doc_wiki/search", body }, documents);
  return (found.res_units ?? []).map(({ title_highlighted, summary_highlighted, result_meta: meta }) =>
    [
      plain(title_highlighted),
      meta?.url,
      meta?.owner_name,
      timeText(feishu, meta?.update_time),
      plain(summary_highlighted),
    ]
      .filter(Boolean)
      .join("; "),
  );
}

async function inMessages(feishu: Feishu, query: string): Promise<string[]> {
  const found = await feishu.get(
    { path: "/im/v1/messages/search", query: { page_size: String(SHOWN) }, body: { query } },
    messages,
  );
  return (found.items ?? []).map(({ display_info, meta_data: meta }) =>
    [timeText(feishu, meta?.create_time), meta?.from_id && `from ${meta.from_id}`, plain(display_info)]
      .filter(Boolean)
      .join("; "),
  );
}

export const searchOffice = defineOfficeTool({
  name: "search_office",
  description:
    "Searches the Feishu documents and messages that the user can open, or reads one of those documents.",
  input: z.object({
    query: z.string().trim().max(50).optional().describe("A few words."),
    in: z.enum(["documents", "messages"]).optional().describe("The default is both."),
    read: z.string().optional().describe("A document's link, to get its text in place of a search."),
  }),
  async plan({ query, in: only, read }, feishu) {
    if (read) {
      const call = { path: "/docx/v1/documents/{}/raw_content", ids: [await tokenOf(feishu, read, "docx")] };
      return (await feishu.get(call, z.object({ content: text }))).content || "The document is empty.";
    }
    if (!query) throw new Error("Give a query, or a link to read.");
    const sections: string[] = [];
    for (const [name, find] of Object.entries({ documents: inDocuments, messages: inMessages }))
      if ((only ?? name) === name)
        sections.push(`In ${name}:\n${(await find(feishu, query)).join("\n") || "Nothing matches."}`);
    return sections.join("\n\n");
  },
});
