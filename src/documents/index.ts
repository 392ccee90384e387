export {
  LOCKED,
  MAX_DOCUMENT_BYTES,
  type ReadDocument,
  UnreadableDocument,
} from "./document.ts";
export { mediaFor, wordsFor, wordsOrMedia } from "./for-model.ts";
export { documentText, readDocument, readText } from "./read.ts";
export { audioFormatOf } from "./speech.ts";
export { readWithVision } from "./vision.ts";
