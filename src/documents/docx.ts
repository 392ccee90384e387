import { zipSync } from "fflate";
import mammoth from "mammoth";
import type { DocumentPart } from "./document.ts";
import { htmlToMarkdown } from "./html.ts";
import type { Package } from "./office.ts";

/** A DOCX has no pages until it is laid out, so it is one part. */
export async function readDocx(files: Package): Promise<DocumentPart[]> {
  // Mammoth would unpack the original without a limit.
  const buffer = Buffer.from(zipSync(files, { level: 0 }));
  const { value } = await mammoth.convertToHtml(
    { buffer },
    {
      styleMap: ["p[style-name='Title'] => h1:fresh", "strike => del", "b => ", "i => "],
      includeEmbeddedStyleMap: false,
      convertImage: mammoth.images.imgElement(async () => ({ src: "" })),
    },
  );
  return [{ markdown: htmlToMarkdown(value) }];
}
