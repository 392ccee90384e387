export type Locale = "en" | "zh";

/** One of the bot's own notices, in every language that it speaks. */
export type Notice = Record<Locale, string>;

export const DAY_MS = 86_400_000;

const formats = new Map<string, Intl.DateTimeFormat>();

/** `2026-12-25 16:53` in the named zone. */
export function localTime(at: Date, timeZone: string): string {
  let format = formats.get(timeZone);
  if (!format) {
    // Swedish writes dates in ISO order.
    format = new Intl.DateTimeFormat("sv-SE", { timeZone, dateStyle: "short", timeStyle: "short" });
    formats.set(timeZone, format);
  }
  return format.format(at);
}

export function localDay(at: Date, timeZone: string): string {
  return localTime(at, timeZone).slice(0, 10);
}

const weekdays = new Intl.DateTimeFormat("en", { timeZone: "UTC", weekday: "long" });

export function localWeekday(at: Date, timeZone: string): string {
  return weekdays.format(new Date(localDay(at, timeZone)));
}
