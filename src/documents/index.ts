export {
  type DocumentPart,
  LOCKED,
  MAX_DOCUMENT_BYTES,
  markdownTable,
  type ReadDocument,
  UnreadableDocument,
} from "./document.ts";
export { mediaFor, wordsFor, wordsOrMedia } from "./for-model.ts";
export { documentText, type ReadOptions, readDocument, readText } from "./read.ts";
export { audioFormatOf } from "./speech.ts";
export { readWithVision } from "./vision.ts";
