export {
  type DocumentPart,
  MAX_DOCUMENT_BYTES,
  markdownTable,
  type ReadDocument,
  UnreadableDocument,
} from "./document.ts";
export { documentText, type ReadOptions, readDocument } from "./read.ts";
export { readWithVision } from "./vision.ts";
