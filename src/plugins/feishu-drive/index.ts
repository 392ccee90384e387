// Feishu's wikis, drive folders and links as a kind of knowledge source. It calls through the tenant's Feishu channel.

import {
  definePlugin,
  defineSource,
  httpUrl,
  type PlatformApi,
  type SourceCall,
  trimmedString,
  z,
} from "../../sdk/index.ts";
import { documentContent } from "./content.ts";
import { driveOf } from "./drive.ts";
import { type DocumentFinder, documentFinder } from "./list.ts";
import { documentReaders } from "./readers.ts";

export { cellText } from "./cells.ts";
export { linkTo } from "./drive.ts";

const settings = z
  .strictObject({
    feishu: trimmedString,
    wiki: trimmedString.optional(),
    folder: trimmedString.optional(),
    links: z.array(httpUrl).min(1).optional(),
  })
  .refine(
    ({ wiki, folder, links }) => [wiki, folder, links].filter(Boolean).length === 1,
    "must have one of wiki, folder and links",
  );
type Entry = z.infer<typeof settings>;

interface Library extends DocumentFinder {
  drive: PlatformApi;
  readers(key: string): Promise<string[]>;
}

/** An agent's links on one channel are one source, however many entries list them. */
function linksOf({ entry, siblings }: Pick<SourceCall<Entry>, "entry" | "siblings">): string[] {
  return entry.links
    ? siblings.flatMap(({ feishu, links = [] }) => (feishu === entry.feishu ? links : []))
    : [];
}

function feishuSource(): ReturnType<typeof defineSource> {
  // What Feishu has answered is cached for as long as its channel stays open, and apart for each meter.
  const libraries = new WeakMap<object, Library>();
  const libraryOf = ({ entry, tenant, live, meter }: SourceCall<Entry>): Library => {
    const api = tenant.channels.get(entry.feishu)?.api;
    if (!api) throw new Error(`The channel ${entry.feishu} is not open.`);
    const known = libraries.get(meter ?? api);
    if (known) return known;
    const [drive, now] = [driveOf(api, meter), live?.now ?? (() => new Date())];
    const library = { drive, ...documentFinder(drive, now), readers: documentReaders(drive, now) };
    libraries.set(meter ?? api, library);
    return library;
  };
  return defineSource({
    type: "feishu",
    settings,
    onChannel: true,
    monthlyCalls: 3000,
    identify(source) {
      const { feishu, wiki, folder } = source.entry;
      const place = wiki ? `wiki:${wiki}` : folder ? `folder:${folder}` : "links";
      return { key: `${feishu}:${place}`, rules: linksOf(source) };
    },
    list: (call) => libraryOf(call).list({ ...call.entry, links: linksOf(call) }, call.signal),
    read: (document, call) => documentContent(libraryOf(call).drive, document, call.signal),
    readers: async (key, call) =>
      (await libraryOf(call).readers(key)).map((id) => `${call.entry.feishu}:${id}`),
    edited: (known, call) => libraryOf(call).edited(known),
    deleted: (keys, call) => libraryOf(call).deleted(keys),
    find: (link, call) => libraryOf(call).find(link),
  });
}

export default definePlugin({ name: "feishu-drive", sources: [feishuSource()] });
