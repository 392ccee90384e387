// Reads times in a named zone. Nothing here depends on the host's own zone.
import { DAY_MS, localTime } from "./locale.ts";

const ISO = /^([12]\d{3}-\d\d-\d\d)[T ](\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)? ?(Z|[+-]\d\d(?::?\d\d)?)?$/i;

/**
 * The instant at which a zone's clocks show `wall`, which is given as if it were UTC.
 * A time that the clocks skip comes after the gap. One that they repeat is its first.
 */
export function fromWallClock(wall: number, timeZone: string): number {
  const offsetAt = (ms: number): number =>
    Date.parse(`${localTime(new Date(ms), timeZone).replace(" ", "T")}Z`) -
      Math.floor(ms / 60_000) * 60_000 || 0;
  const [before, after] = [offsetAt(wall - DAY_MS), offsetAt(wall + DAY_MS)];
  return wall - ([before, after].find((offset) => offsetAt(wall - offset) === offset) ?? before);
}

/** An ISO date and time, which is in `timeZone` unless it has an offset. Nothing, if there is no such time. */
export function parseInstant(text: string, timeZone: string): Date | undefined {
  const [, day, hour = "", minute, second = "00", zone] = ISO.exec(text.trim()) ?? [];
  const local = `${day}T${hour.padStart(2, "0")}:${minute}:${second}`;
  const wall = new Date(`${local}Z`);
  const given = zone ? new Date(local + (zone.length === 3 ? `${zone}:00` : zone.toUpperCase())) : wall;
  if (Number.isNaN(given.getTime()) || !wall.toISOString().startsWith(local)) return undefined;
  return zone ? given : new Date(fromWallClock(wall.getTime(), timeZone));
}
