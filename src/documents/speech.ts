// Has the agent's `transcription` service put a recording into words.
import { parse } from "node:path";
import { meteredCall, type Spender } from "../kernel/tenants/metering.ts";
import { transcribe } from "../models/services.ts";
import { clean } from "../text/clean.ts";
import { type ReadDocument, UnreadableDocument } from "./document.ts";

export interface AudioFormat {
  extension: string;
  mediaType: string;
}

const SIGNATURES: [signature: RegExp, extension: string, mediaType: string][] = [
  [/^OggS\0/, "ogg", "audio/ogg"],
  [/^RIFF.{4}WAVE/s, "wav", "audio/wav"],
  [/^ID3[^ -~\t\r\n]|^\xff[\xe2\xe3\xf2\xf3\xfa\xfb]/, "mp3", "audio/mpeg"],
  [/^fLaC[\0\x80]/, "flac", "audio/flac"],
  [/^.{4}ftypM4A/s, "m4a", "audio/mp4"],
  [/^#!AMR/, "amr", "audio/amr"],
];

export function audioFormatOf(bytes: Uint8Array, name: string): AudioFormat | undefined {
  const start = Buffer.from(bytes.subarray(0, 12)).toString("latin1");
  // These containers may hold video, so only the name can say that one is a recording.
  if (/\.m4a$/i.test(name) && start.startsWith("ftyp", 4))
    return { extension: "m4a", mediaType: "audio/mp4" };
  if (/\.web[am]$/i.test(name) && start.startsWith("\x1aE\xdf\xa3"))
    return { extension: "webm", mediaType: "audio/webm" };
  const [, extension, mediaType] = SIGNATURES.find(([signature]) => signature.test(start)) ?? [];
  return extension && mediaType ? { extension, mediaType } : undefined;
}

export async function readSpeech(
  spender: Spender,
  bytes: Uint8Array,
  { extension, mediaType }: AudioFormat,
  { name, signal }: { name: string; signal: AbortSignal },
): Promise<ReadDocument> {
  const config = spender.agent.transcription;
  if (!config)
    throw new UnreadableDocument("It is a recording, and the agent has no transcription service to hear it.");
  const audio = { name: `${parse(name).name}.${extension}`, mediaType, bytes };
  const words = await meteredCall(spender, "transcription", config, signal, () =>
    transcribe(config, audio, signal),
  );
  if (!words) throw new UnreadableDocument("It is a recording in which no speech was heard.");
  return { format: "audio", parts: [{ markdown: clean(words) }], scannedPages: [] };
}
