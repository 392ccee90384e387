// Assembles tool calls from their pieces. `index` and `id` may each be missing, constant or repeated.
import type { JsonObject } from "../text/json.ts";
import { type Call, parseArguments } from "./model.ts";

export interface CallPiece {
  index?: number | null;
  id?: string | null;
  type?: string | null;
  function?: { name?: string | null; arguments?: string | object | null } | null;
}

export interface CallDraft {
  index?: number | null;
  id: string;
  name: string;
  pieces: string[];
  /** Fields that the server added to the call, such as Gemini's `extra_content`. */
  attached: JsonObject;
}

export function addCallPiece(calls: CallDraft[], piece: CallPiece): void {
  const { index, id, type: _, function: called, ...attached } = piece;
  const { name, arguments: given } = called ?? {};
  const json = typeof given === "string" ? given : given ? JSON.stringify(given) : "";
  const atIndex = calls.filter((open) => typeof index !== "number" || open.index === index);
  let call = atIndex.findLast((open) => id && open.id === id) ?? atIndex.at(-1);
  if (!call || opensAnother(call, id, name, json)) {
    call = { index, id: "", name: "", pieces: [], attached: {} };
    calls.push(call);
  }
  call.id ||= id ?? "";
  call.name ||= name ?? "";
  if (json) call.pieces.push(json);
  for (const [key, value] of Object.entries(attached as JsonObject))
    if (value !== null) call.attached[key] = value;
}

function opensAnother(call: CallDraft, id: CallPiece["id"], name: CallPiece["id"], json: string): boolean {
  // Some servers give every piece of the arguments a fresh id.
  if (id && call.id && id !== call.id) return Boolean(name) || !json;
  if (!name || !call.name) return false;
  if (name !== call.name) return true;
  // Without ids, the same name again is a second call only once the first has all its arguments.
  return !call.id && call.pieces.length > 0 && !parseArguments(call.pieces.join("")).malformed;
}

export function closeCall({ id, name, pieces }: CallDraft): Call {
  const readings = [pieces.join("")];
  const [last = "", before] = [pieces.at(-1), pieces.slice(0, -1)];
  // A placeholder may come first. The last piece may repeat all the others, or each may hold the one before.
  if (pieces[0] === "{}") readings.push(pieces.slice(1).join(""));
  if (before.length && (last.startsWith(before.join("")) || last.startsWith(before.at(-1) ?? "")))
    readings.push(last);
  const parsed = readings.map(parseArguments).find(({ malformed }) => !malformed);
  return { type: "call", id, name, ...(parsed ?? { input: {}, malformed: true }) };
}
