// What is drawn on a page, from pdf.js's list of operations. Its own text would have lost what tells a hidden letter
// from a visible one, the order inside Arabic ligatures, and the lines of tables.
import { AnnotationMode, OPS, type PDFPageProxy } from "pdfjs-dist/legacy/build/pdf.mjs";
import { inFont } from "../marks.ts";
import { type Box, boxAround, contains, type Glyph, type Matrix, times, UNKNOWN } from "./geometry.ts";

/** A filled shape that is thinner than this is a line. */
const RULE_POINTS = 3;
/** Only the latest shapes are searched for what lies behind a white letter. */
const MAX_BACKDROPS = 2000;
const FILLS = [
  OPS.fill,
  OPS.eoFill,
  OPS.fillStroke,
  OPS.eoFillStroke,
  OPS.closeFillStroke,
  OPS.closeEOFillStroke,
];
const PICTURES = [OPS.paintImageXObject, OPS.paintInlineImageXObject, OPS.paintImageMaskXObject];
/** How many numbers follow a path's move, line, curve, quadratic curve and close. */
const PATH_OPERANDS = [2, 2, 6, 4, 0];
const IDENTITY: Matrix = [1, 0, 0, 1, 0, 0];
/** Journals' mathematical fonts name their signs by their places in TeX's, or after unrelated letters. */
const TEX_SIGNS = "−·×∗÷⋄±∓⊕⊖⊗⊘⊙○°•≍≡⊆⊇≤≥≼≽∼≈";
const TEX_LIGATURES = ["ff", "fi", "fl", "ffi", "ffl"];
const JOURNAL_SIGNS: Record<string, string> = { "¼": "=", þ: "+", ð: "(", Þ: ")" };

export interface Drawn {
  /** In the order that they were drawn, which is nearly always the reading order. */
  glyphs: Glyph[];
  rules: Box[];
  /** Shapes that are filled with a colour. */
  fills: Box[];
  pictures: Box[];
  steps: number;
}

interface Font {
  name?: string;
  fontMatrix?: Matrix;
  vertical?: boolean;
  isType3Font?: boolean;
  differences?: string[];
}

interface FontGlyph {
  unicode: string;
  width: number;
  isSpace: boolean;
  originalCharCode: number;
}

interface State {
  matrix: Matrix;
  clip: Box;
  line: Matrix;
  /** How far the text has come from the start of its line. */
  pen: [x: number, y: number];
  font: Font;
  /** What each of the font's codes has been found to say. */
  letters: Map<number, string>;
  size: number;
  leading: number;
  rise: number;
  stretch: number;
  charSpacing: number;
  wordSpacing: number;
  mode: number;
  isWhite: boolean;
  isClear: boolean;
}

/** Positions are as a reader sees the page, from its top left corner. */
export async function drawnOn(page: PDFPageProxy, isShown: (layer: unknown) => boolean): Promise<Drawn> {
  const { fnArray, argsArray } = await page.getOperatorList({ annotationMode: AnnotationMode.DISABLE });
  const { transform, width, height } = page.getViewport({ scale: 1 });
  const drawn: Drawn = { glyphs: [], rules: [], fills: [], pictures: [], steps: fnArray.length };
  const [saved, layers, backdrops, faint]: [State[], boolean[], Box[], Set<Glyph>] = [[], [], [], new Set()];
  let state: State = {
    ...{
      matrix: transform as Matrix,
      clip: { left: 0, top: 0, right: width, bottom: height },
      line: IDENTITY,
      pen: [0, 0],
    },
    ...{
      font: {},
      letters: new Map(),
      size: 0,
      leading: 0,
      rise: 0,
      stretch: 1,
      charSpacing: 0,
      wordSpacing: 0,
      mode: 0,
      isWhite: false,
      isClear: false,
    },
  };
  let [isClipping, isPlaced] = [false, false];
  const startLine = (line: Matrix): void => void Object.assign(state, { line, pen: [0, 0] });
  const move = (x: number, y: number): void => startLine(times(state.line, [1, 0, 0, 1, x, y]));
  const alphabets = new Map<string, State["letters"]>();
  const setFont = async ([id, size]: [string, number]): Promise<void> => {
    const font = await new Promise((resolve) => page.commonObjs.get(id, resolve));
    if (!alphabets.has(id)) alphabets.set(id, new Map());
    Object.assign(state, { font: font ?? {}, letters: alphabets.get(id), size });
  };
  const clipTo = (corners: ArrayLike<number>): void => {
    const [box, { clip }] = [boxAround(corners, state.matrix), state];
    state.clip = {
      left: Math.max(box.left, clip.left),
      top: Math.max(box.top, clip.top),
      right: Math.min(box.right, clip.right),
      bottom: Math.min(box.bottom, clip.bottom),
    };
  };
  // Pictures are not decoded, and pdf.js then leaves them out. What remains of one is a placement with nothing in it.
  const notePicture = (): void => {
    if (isPlaced) drawn.pictures.push(boxAround([0, 0, 1, 1], state.matrix));
    isPlaced = false;
  };
  for (const [index, operator] of fnArray.entries()) {
    const args = argsArray[index];
    if (operator === OPS.save || operator === OPS.paintFormXObjectBegin) {
      saved.push({ ...state });
      isPlaced = false;
      if (args?.[0]) state.matrix = times(state.matrix, args[0]);
      if (args?.[1]) clipTo(args[1]);
    } else if (operator === OPS.restore || operator === OPS.paintFormXObjectEnd) {
      notePicture();
      state = saved.pop() ?? state;
    } else if (operator === OPS.transform) {
      state.matrix = times(state.matrix, args);
      isPlaced = true;
    } else if (PICTURES.includes(operator)) notePicture();
    else if (operator === OPS.clip || operator === OPS.eoClip) isClipping = true;
    else if (operator === OPS.shadingFill) backdrops.push(state.clip);
    else if (operator === OPS.constructPath) {
      const [paint, [path], corners] = args;
      if (isClipping && corners) clipTo(corners);
      isClipping = false;
      if (paint === OPS.endPath || !corners || !path) continue;
      isPlaced = false;
      if (FILLS.includes(paint) && !state.isWhite) backdrops.push(boxAround(corners, state.matrix));
      if (FILLS.includes(paint)) drawn.fills.push(boxAround(corners, state.matrix));
      const isStroked = paint !== OPS.fill && paint !== OPS.eoFill;
      if (!layers.includes(false))
        for (const rule of rulesIn(path, state.matrix, isStroked)) drawn.rules.push(rule);
    } else if (operator === OPS.showText) {
      isPlaced = false;
      const isFaint = state.mode % 4 === 3 || (state.mode % 4 === 0 && state.isClear);
      for (const glyph of glyphsOf(args[0], state)) {
        if (layers.includes(false) || !contains(state.clip, glyph, glyph.size / 2)) continue;
        drawn.glyphs.push(glyph);
        const isOnWhite =
          state.isWhite &&
          state.mode === 0 &&
          backdrops.length < MAX_BACKDROPS &&
          !backdrops.some((box) => contains(box, glyph));
        if (isFaint || isOnWhite) faint.add(glyph);
      }
    } else if (operator === OPS.setFont) await setFont(args);
    else if (operator === OPS.setGState)
      for (const [key, value] of args[0]) {
        if (key === "Font") await setFont(value);
        if (key === "ca") state.isClear = value === 0;
      }
    else if (operator === OPS.beginText) startLine(IDENTITY);
    else if (operator === OPS.setTextMatrix) startLine(args.length === 1 ? args[0] : args);
    else if (operator === OPS.moveText) move(args[0], args[1]);
    else if (operator === OPS.nextLine) move(0, -state.leading);
    else if (operator === OPS.setLeadingMoveText) {
      state.leading = -args[1];
      move(args[0], args[1]);
    } else if (operator === OPS.setLeading) state.leading = args[0];
    else if (operator === OPS.setTextRise) state.rise = args[0];
    else if (operator === OPS.setHScale) state.stretch = args[0] / 100;
    else if (operator === OPS.setCharSpacing) state.charSpacing = args[0];
    else if (operator === OPS.setWordSpacing) state.wordSpacing = args[0];
    else if (operator === OPS.setTextRenderingMode) state.mode = args[0];
    else if (operator === OPS.setFillRGBColor || operator === OPS.setFillColorN)
      state.isWhite = args[0] === "#ffffff";
    else if (operator === OPS.beginMarkedContent || operator === OPS.beginMarkedContentProps)
      layers.push(args[0] !== "OC" || isShown(args[1]));
    else if (operator === OPS.endMarkedContent) layers.pop();
  }
  notePicture();
  // Invisible letters on a picture are what a scanner read in it, and white ones there can be seen.
  if (faint.size < 0.9 * drawn.glyphs.length)
    drawn.glyphs = drawn.glyphs.filter(
      (glyph) => !faint.has(glyph) || drawn.pictures.some((box) => contains(box, glyph)),
    );
  return drawn;
}

/** Moves the pen past them. A number among them is a step back, in thousandths of the font's size. */
function glyphsOf(items: (FontGlyph | number)[], state: State): Glyph[] {
  const { font, size, stretch, rise } = state;
  const [a, b, c, d, e, f] = times(state.matrix, state.line);
  const unit = font.fontMatrix?.[0] ?? 0.001;
  // A font that draws its own letters may have any scale, so their widths give its size.
  const widest = font.isType3Font
    ? Math.max(0, ...items.map((item) => (typeof item === "number" ? 0 : item.width * unit)))
    : 0;
  const scale = widest && (widest > 2 || widest < 0.15) ? widest * 1.6 : 1;
  const height = (Math.abs(size * (a * d - b * c)) / (Math.hypot(a, b) || 1)) * scale;
  const sign = Math.sign(size * stretch);
  const angle = font.vertical ? Math.atan2(-d, -c) : Math.atan2(b * sign, a * sign);
  const glyphs: Glyph[] = [];
  let [along, down] = state.pen;
  for (const item of items) {
    const isGap = typeof item === "number";
    const width = isGap ? (-item * size) / 1000 : font.vertical ? -size : item.width * unit * size;
    if (!isGap && height > 0) {
      const [x, y] = [a * along + c * (down + rise) + e, b * along + d * (down + rise) + f];
      glyphs.push({
        text: knownTextOf(item, state),
        x,
        y,
        angle,
        size: height,
        width: font.vertical ? height : Math.abs(width * stretch) * Math.hypot(a, b),
        order: 0,
      });
    }
    const step = width + (isGap ? 0 : state.charSpacing + (item.isSpace ? state.wordSpacing : 0));
    if (font.vertical) down += step;
    else along += step * stretch;
  }
  state.pen = [along, down];
  return glyphs;
}

function knownTextOf(glyph: FontGlyph, { font, letters }: State): string {
  const known = letters.get(glyph.originalCharCode);
  if (known !== undefined) return known;
  const text = textOf(glyph, font);
  letters.set(glyph.originalCharCode, text);
  return text;
}

function textOf({ unicode, originalCharCode }: FontGlyph, { name = "", differences }: Font): string {
  if (name.includes("Adv")) {
    const sign = TEX_SIGNS[Number(/^C(\d+)$/.exec(differences?.[originalCharCode] ?? "")?.[1])];
    const known = sign ?? (/Mth|P4C4E74/.test(name) ? JOURNAL_SIGNS[unicode] : undefined);
    if (known) return known;
  }
  const given = differences?.[originalCharCode] ?? "";
  if (/^f(_?[fil]){1,2}$/.test(given)) return given.replaceAll("_", "");
  // A font with no map to Unicode may name its letters by their places in TrueType's usual order.
  if (
    /^g\d+$/.test(given) &&
    /^g\d+$/.test(differences?.[3] ?? "") &&
    unicode.charCodeAt(0) === originalCharCode
  ) {
    const code = Number(given.slice(1)) + 29;
    return code >= 32 && code < 127 ? String.fromCharCode(code) : UNKNOWN;
  }
  // TeX's fonts keep their ligatures at the codes of control characters.
  const ligature =
    unicode < " " &&
    /(^|\+)(CM(R|BX|TI|SS|SL)|SF[A-Z]{2})\d/.test(name) &&
    TEX_LIGATURES[(originalCharCode % 16) - 11];
  if (ligature) return ligature;
  if (/wingdings/i.test(name)) return inFont(unicode, name);
  // Each font of ornaments has its own, and only Zapf's are known.
  if (/dingbat/i.test(name)) return inFont(unicode, name).replace(/[!-~]/, UNKNOWN);
  if (unicode >= " " && unicode <= "~") return unicode;
  return (
    inFont(
      unicode,
      /^[\uf020-\uf0ff]$/.test(unicode)
        ? /symbol/i.test(name) || unicode === "\uf0b7"
          ? "Symbol"
          : "Wingdings"
        : "",
    )
      // Fonts map letters to ligatures, to their joined shapes, or to a radical that looks the same. No search would find those.
      .replace(/[\u2e80-\u2fdf\ufb00-\ufdff\ufe70-\ufefc]/g, (char) => char.normalize("NFKC").trim())
      .replaceAll("\u00ad", "-")
      .replace(/\s/g, " ")
      .replace(/[\p{Cc}\p{Co}]/gu, UNKNOWN)
  );
}

/** The level and upright lines of a path: its strokes, or those of its filled parts that are thin. */
function rulesIn(path: ArrayLike<number>, matrix: Matrix, isStroked: boolean): Box[] {
  const boxes: Box[] = [];
  let points: number[] = [];
  const endPart = (): void => {
    if (!isStroked && points.length && points.length <= 16) boxes.push(boxAround(points, matrix));
    points = [];
  };
  for (let at = 0; at < path.length; at += 1 + (PATH_OPERANDS[path[at] ?? 4] ?? 0)) {
    const step = path[at] ?? 4;
    const end = at + (PATH_OPERANDS[step] ?? 0);
    const point = step === 4 ? points.slice(0, 2) : [path[end - 1] ?? 0, path[end] ?? 0];
    if (step === 0) endPart();
    if (isStroked && points.length && (step === 1 || step === 4))
      boxes.push(boxAround([...points.slice(-2), ...point], matrix));
    points.push(...point);
  }
  endPart();
  return boxes.filter(
    ({ left, top, right, bottom }) => right - left < RULE_POINTS !== bottom - top < RULE_POINTS,
  );
}
