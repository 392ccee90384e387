// When people and rooms are busy, and when all of them are free.

import { z } from "../../sdk/index.ts";
import { DAY_MS, localDay } from "../../sdk/text.ts";
import { type Feishu, instantOf, spanText } from "./feishu.ts";
import { namesOf, type Person } from "./people.ts";

const WORKDAY = ["09:00", "18:00"];
const SHOWN = 20;

export type Span = [start: Date, end: Date];
export type Room = Person;

const rooms = z.object({ rooms: z.array(z.object({ room_id: z.string(), name: z.string() })).nullish() });
const busy = z.object({
  freebusy_list: z.array(z.object({ start_time: z.coerce.date(), end_time: z.coerce.date() })).nullish(),
});

export async function searchRooms(feishu: Feishu, keyword: string): Promise<Room[]> {
  const found = await feishu.get(
    { path: "/vc/v1/rooms/search", body: { keyword, search_level_name: true, page_size: 20 } },
    rooms,
  );
  return (found.rooms ?? []).map(({ room_id, name }) => ({ id: room_id, name }));
}

export async function resolveRooms(feishu: Feishu, given: string[] = []): Promise<Room[]> {
  const resolved: Room[] = [];
  for (const wanted of given) {
    const found = /^omm_\w+$/.test(wanted)
      ? [{ id: wanted, name: wanted }]
      : await searchRooms(feishu, wanted);
    const exact = found.filter(({ name }) => name.toLowerCase() === wanted.toLowerCase());
    const [room, another] = exact.length ? exact : found;
    if (!room) throw new Error(`The user can book no room named ${wanted}.`);
    if (another)
      throw new Error(
        `Several rooms fit ${wanted}: ${found.map(({ id, name }) => `${name} (${id})`).join(", ")}.`,
      );
    resolved.push(room);
  }
  return resolved;
}

export async function busyTimes(
  feishu: Feishu,
  whose: { user_id: string } | { room_id: string },
  [start, end]: Span,
): Promise<Span[]> {
  const [time_min, time_max] = [start, end].map((at) => at.toISOString().replace(/\.\d+Z$/, "+00:00"));
  const found = await feishu.get(
    { path: "/calendar/v4/freebusy/list", body: { time_min, time_max, ...whose } },
    busy,
  );
  return (found.freebusy_list ?? [])
    .map(({ start_time, end_time }): Span => [start_time, end_time])
    .filter(([from, to]) => from < end && to > start);
}

/** Returns the parts of `within` that last `minutes` and overlap nothing that is taken. */
function gapsIn([start, end]: Span, taken: Span[], minutes: number): Span[] {
  const gaps: Span[] = [];
  let from = start;
  for (const [next, until] of [...taken.toSorted(([a], [b]) => +a - +b), [end, end] as Span]) {
    const to = next < end ? next : end;
    if (+to - +from >= minutes * 60_000) gaps.push([from, to]);
    if (until > from) from = until;
  }
  return gaps;
}

/** A range of a day or more would otherwise offer the nights. */
function hoursIn(feishu: Feishu, [start, end]: Span): Span[] {
  if (+end - +start < DAY_MS * 0.9) return [[start, end]];
  const days = new Set<string>();
  for (let at = +start; at < +end + DAY_MS / 2; at += DAY_MS / 2)
    days.add(localDay(new Date(at), feishu.timezone));
  return [...days].map((day): Span => {
    const [from = 0, to = 0] = WORKDAY.map((time) => +instantOf(feishu, "start", `${day} ${time}`));
    return [new Date(Math.max(from, +start)), new Date(Math.min(to, +end))];
  });
}

export async function freeTimes(
  feishu: Feishu,
  range: Span,
  minutes: number,
  people: Person[],
  wanted: string[] = [],
): Promise<string> {
  const listed = (spans: Span[]): string =>
    spans
      .slice(0, SHOWN)
      .map((span) => spanText(feishu, ...span))
      .join(", ") + (spans.length > SHOWN ? ", and more" : "") || "never";
  const taken = await Promise.all(people.map(({ id }) => busyTimes(feishu, { user_id: id }, range)));
  const free = (more: Span[]): string =>
    listed(hoursIn(feishu, range).flatMap((hours) => gapsIn(hours, [...taken.flat(), ...more], minutes)));
  const lines = [
    `Times are in ${feishu.timezone}. Free for ${minutes} minutes or more (${namesOf(people)}): ${free([])}`,
    ...people.map(({ name }, index) => `${name} is busy: ${listed(taken[index] ?? [])}`),
  ];
  for (const keyword of wanted) {
    const found = /^omm_\w+$/.test(keyword)
      ? await resolveRooms(feishu, [keyword])
      : await searchRooms(feishu, keyword);
    if (found.length === 0) lines.push(`The user can book no room named ${keyword}.`);
    for (const { id, name } of found)
      lines.push(
        `The room ${name} (${id}) is free with them: ${free(await busyTimes(feishu, { room_id: id }, range))}`,
      );
  }
  return lines.join("\n");
}
