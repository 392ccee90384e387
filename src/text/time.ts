// Reads and writes times in a named zone. Nothing here depends on the host's own zone.
import { Temporal } from "temporal-polyfill";

export const DAY_MS = 86_400_000;

/** Each zone's format and its last result, since a turn asks for the same minute several times. */
const clocks = new Map<string, { format: Intl.DateTimeFormat; minute?: number; shown?: string }>();

/** `2026-12-25 16:53` in the named zone. */
export function localTime(at: Date, timeZone: string): string {
  const clock = clocks.get(timeZone) ?? {
    // Swedish writes dates in ISO order.
    format: new Intl.DateTimeFormat("sv-SE", { timeZone, dateStyle: "short", timeStyle: "short" }),
  };
  const minute = Math.floor(at.getTime() / 60_000);
  if (clock.minute === minute && clock.shown) return clock.shown;
  const shown = clock.format.format(at);
  clocks.set(timeZone, { format: clock.format, minute, shown });
  return shown;
}

export function localDay(at: Date, timeZone: string): string {
  return localTime(at, timeZone).slice(0, 10);
}

/** A local day or month. */
export interface Period {
  start: Date;
  /** The first day of the next one. */
  resetsOn: string;
  timeZone: string;
}

export function periodAt(at: Date, timeZone: string, unit: "day" | "month"): Period {
  const today = Temporal.PlainDate.from(localDay(at, timeZone));
  const first = unit === "day" ? today : today.with({ day: 1 });
  return {
    start: new Date(first.toZonedDateTime(timeZone).epochMilliseconds),
    resetsOn: first.add({ [`${unit}s`]: 1 }).toString(),
    timeZone,
  };
}

const WEEKDAYS = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

export function localWeekday(at: Date, timeZone: string): string | undefined {
  return WEEKDAYS[new Date(localDay(at, timeZone)).getUTCDay()];
}

const ISO = /^([12]\d{3}-\d\d-\d\d)[T ](\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)? ?(Z|[+-]\d\d(?::?\d\d)?)?$/i;

/**
 * The instant at which a zone's clocks show `wall`, which is given as if it were UTC.
 * A time that the clocks skip comes after the gap. One that they repeat is its first.
 */
export function fromWallClock(wall: number, timeZone: string): number {
  const clock = Temporal.Instant.fromEpochMilliseconds(wall).toZonedDateTimeISO("UTC").toPlainDateTime();
  return clock.toZonedDateTime(timeZone).epochMilliseconds;
}

/**
 * Parses an ISO date and time, which is in `timeZone` unless it has an offset. Returns nothing for a time that
 * does not exist.
 */
export function parseInstant(text: string, timeZone: string): Date | undefined {
  const [, day, hour = "", minute, second = "00", zone] = ISO.exec(text.trim()) ?? [];
  const local = `${day}T${hour.padStart(2, "0")}:${minute}:${second}`;
  try {
    const instant = zone
      ? Temporal.Instant.from(local + zone)
      : Temporal.PlainDateTime.from(local).toZonedDateTime(timeZone);
    return new Date(instant.epochMilliseconds);
  } catch {
    return undefined;
  }
}
