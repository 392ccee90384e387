// The asker's own calendar.

import { Denied, type PlatformCall, z } from "../../sdk/index.ts";
import { DAY_MS } from "../../sdk/text.ts";
import {
  afterwards,
  anything,
  defineOfficeTool,
  type Feishu,
  instantOf,
  isDay,
  type Plan,
  spanText,
  text,
} from "./feishu.ts";
import { busyTimes, freeTimes, type Room, resolveRooms, type Span } from "./free-time.ts";
import { namesOf, type Person, peopleInput, resolvePeople } from "./people.ts";

const MAX_DAYS = 39;
const USUAL_MINUTES = 30;
const EVENT_DELETED = 193003;

const input = z.object({
  action: z
    .enum(["list", "free", "create", "move", "cancel"])
    .describe(
      "list: the user's events from start to end. free: when they and the attendees are busy, and all free. move also adds attendees and rooms.",
    ),
  start: z
    .string()
    .optional()
    .describe("Local time, such as 2026-03-05 14:30. For list and free, a day alone will do."),
  end: z.string().optional().describe("As start. A day alone includes that day."),
  minutes: z
    .int()
    .min(1)
    .max(1440)
    .optional()
    .describe("The meeting's length, in place of end. The default is 30."),
  summary: z.string().trim().max(1000).optional().describe("The event's title."),
  description: z.string().optional().describe("Its agenda."),
  attendees: peopleInput.optional().describe("Names or ids of the others."),
  rooms: z
    .array(z.string().trim().min(1))
    .max(5)
    .optional()
    .describe("Names or ids of rooms. With free, part of a name or a floor finds them."),
  event_id: z.string().trim().optional().describe("For move and cancel, from list."),
});
type Input = z.infer<typeof input>;

const time = z.object({ timestamp: text, date: text });
const event = z.object({
  event_id: z.string(),
  summary: text,
  start_time: time.nullish(),
  end_time: time.nullish(),
  status: text,
  app_link: text,
  recurrence: text,
  organizer_calendar_id: text,
  location: z.object({ name: text }).nullish(),
  attendees: z.array(z.object({ display_name: text })).nullish(),
});
type Event = z.infer<typeof event>;
const oneEvent = z.object({ event });
const primary = z.object({
  calendars: z.array(z.object({ calendar: z.object({ calendar_id: z.string() }) })).min(1),
});
const invited = z.object({ attendees: z.array(z.object({ room_id: text, rsvp_status: text })).nullish() });

export const calendar = defineOfficeTool({
  name: "calendar",
  description:
    "Works with the user's own Feishu calendar: lists events, finds a free time, and books, moves and cancels meetings. The user confirms each change on a card, so do not ask first.",
  input,
  changes: ({ action }) => action !== "list" && action !== "free",
  async plan(given, feishu) {
    if (given.action === "free") {
      const people = await resolvePeople(feishu, ["me", ...(given.attendees ?? [])]);
      return freeTimes(feishu, rangeOf(feishu, given), given.minutes ?? USUAL_MINUTES, people, given.rooms);
    }
    const { calendars } = await feishu.get({ path: "/calendar/v4/calendars/primary", body: {} }, primary);
    const calendarId = calendars[0]?.calendar.calendar_id ?? "";
    return { list, create, move, cancel }[given.action](given, feishu, calendarId);
  },
});

const eventCall = (calendarId: string, eventId: string, rest: string = ""): PlatformCall => ({
  path: `/calendar/v4/calendars/{}/events/{}${rest}`,
  ids: [calendarId, eventId],
});
const seconds = (at: Date): string => String(Math.floor(+at / 1000));

function rangeOf(feishu: Feishu, { start, end = start?.trim().slice(0, 10) }: Input): Span {
  const from = instantOf(feishu, "start", start);
  instantOf(feishu, "end", end);
  const next = end && isDay(end) ? new Date(Date.parse(end.trim()) + DAY_MS).toISOString().slice(0, 10) : end;
  const to = instantOf(feishu, "end", next);
  if (to <= from || +to - +from > MAX_DAYS * DAY_MS)
    throw new Error(`end must come after start, by at most ${MAX_DAYS} days.`);
  return [from, to];
}

function meetingTime(feishu: Feishu, { start, end, minutes }: Input, usualMs: number): Span {
  if ([start, end].some((given) => given && isDay(given)))
    throw new Error("Give the time of day too, such as 2026-03-05 14:30.");
  const from = instantOf(feishu, "start", start);
  const to = end ? instantOf(feishu, "end", end) : new Date(+from + (minutes ? minutes * 60_000 : usualMs));
  if (to <= from) throw new Error("end must come after start.");
  return [from, to];
}

function timesFor({ timezone }: Feishu, [start, end]: Span): object {
  return {
    start_time: { timestamp: seconds(start), timezone },
    end_time: { timestamp: seconds(end), timezone },
  };
}

function spanOf({ start_time, end_time }: Event): Span | undefined {
  const [start, end] = [start_time?.timestamp, end_time?.timestamp];
  return start && end ? [new Date(Number(start) * 1000), new Date(Number(end) * 1000)] : undefined;
}

const withZone = (feishu: Feishu, span: Span): string => `${spanText(feishu, ...span)} ${feishu.timezone}`;

function whenOf(feishu: Feishu, found: Event): string {
  const span = spanOf(found);
  return span ? withZone(feishu, span) : feishu.say("allDay", { day: found.start_time?.date ?? "" });
}

async function list(given: Input, feishu: Feishu, calendarId: string): Promise<Plan> {
  if (given.attendees?.length)
    throw new Error("list shows only the user's own events. Use free to see when others are busy.");
  const [start_time, end_time] = rangeOf(feishu, given).map(seconds);
  const { items } = await feishu.get(
    {
      path: "/calendar/v4/calendars/{}/events/instance_view",
      ids: [calendarId],
      query: { start_time, end_time },
    },
    z.object({ items: z.array(event).nullish() }),
  );
  const lines = (items ?? [])
    .filter(({ status }) => status !== "cancelled")
    .map((one) => {
      const others = one.attendees?.flatMap(({ display_name }) => display_name ?? []).slice(0, 20);
      const facts = [
        whenOf(feishu, one),
        one.summary,
        one.location?.name,
        others?.length && `with ${others.join(", ")}`,
      ];
      return [...facts.filter(Boolean), `event_id ${one.event_id}`].join("; ");
    });
  return lines.sort().join("\n") || "The user has no events then.";
}

/** Feishu takes a room that is not free, and declines it later. */
async function guestsFor(
  feishu: Feishu,
  given: Input,
  span: Span | undefined,
): Promise<{ people: Person[]; rooms: Room[] }> {
  const [people, rooms] = [
    await resolvePeople(feishu, given.attendees),
    await resolveRooms(feishu, given.rooms),
  ];
  for (const { id, name } of rooms)
    if (span && (await busyTimes(feishu, { room_id: id }, span)).length)
      throw new Error(`The room ${name} is taken at that time.`);
  return { people, rooms };
}

function invite(
  feishu: Feishu,
  call: PlatformCall,
  done: string,
  { people, rooms }: { people: Person[]; rooms: Room[] },
): Promise<string> {
  return afterwards(done, async () => {
    if (people.length + rooms.length === 0) return done;
    // The organiser is no attendee unless they are added too.
    const users = [...new Set([feishu.self, ...people.map(({ id }) => id)])];
    const attendees = [
      ...users.map((user_id) => ({ type: "user", user_id })),
      ...rooms.map(({ id }) => ({ type: "resource", room_id: id })),
    ];
    const answer = await feishu.get({ ...call, body: { attendees, need_notification: true } }, invited);
    const booked = rooms.map(({ id, name }) => {
      const status = answer.attendees?.find(({ room_id }) => room_id === id)?.rsvp_status;
      if (status === "decline") return `The room ${name} declined.`;
      return status === "accept"
        ? `The room ${name} is booked.`
        : `The room ${name} was asked for, and Feishu has yet to confirm it.`;
    });
    return [done, people.length && `Invited: ${namesOf(people)}.`, ...booked].filter(Boolean).join(" ");
  });
}

async function create(given: Input, feishu: Feishu, calendarId: string): Promise<Plan> {
  const { summary, description } = given;
  const { say } = feishu;
  if (!summary) throw new Error("Give the event a summary.");
  const span = meetingTime(feishu, given, USUAL_MINUTES * 60_000);
  const guests = await guestsFor(feishu, given, span);
  return {
    confirmation: {
      action: say("event.create"),
      details: [
        [say("title"), summary],
        [say("time"), withZone(feishu, span)],
        [say("attendees"), namesOf(guests.people)],
        [say("rooms"), namesOf(guests.rooms)],
        [say("description"), description],
      ],
    },
    async carryOut(key) {
      const body = { summary, description, attendee_ability: "can_see_others", ...timesFor(feishu, span) };
      const call = {
        path: "/calendar/v4/calendars/{}/events",
        ids: [calendarId],
        query: { idempotency_key: key("event") },
        body,
      };
      const { event_id, app_link } = (await feishu.get(call, oneEvent)).event;
      const done = `Booked "${summary}" for ${withZone(feishu, span)} (${[`event_id ${event_id}`, app_link].filter(Boolean).join(", ")} ).`;
      return invite(feishu, eventCall(calendarId, event_id, "/attendees"), done, guests);
    },
  };
}

/** Feishu answers an attendee's change with success, and changes only that attendee's copy. */
async function ownEvent({ event_id }: Input, feishu: Feishu, calendarId: string): Promise<Event> {
  if (!event_id || !/^[\w@-][\w@.-]*$/.test(event_id)) throw new Error("Give the event_id, from list.");
  const { event: found } = await feishu.get(eventCall(calendarId, event_id), oneEvent);
  if (found.status === "cancelled") throw new Error("That event has been cancelled.");
  if ((found.organizer_calendar_id ?? calendarId) !== calendarId)
    throw new Error("Someone else organised that event, so only they can move or cancel it.");
  return found;
}

function factsOf(feishu: Feishu, found: Event): [string, string | undefined][] {
  const { say } = feishu;
  return [
    [say("title"), found.summary ?? undefined],
    [say("time"), whenOf(feishu, found)],
    [say("repeats"), found.recurrence ? say("everyOccurrence") : undefined],
  ];
}

async function move(given: Input, feishu: Feishu, calendarId: string): Promise<Plan> {
  const { summary, description } = given;
  const { say } = feishu;
  const found = await ownEvent(given, feishu, calendarId);
  const old = spanOf(found);
  const start = given.start ?? (given.end || given.minutes ? old?.[0].toISOString() : undefined);
  const span = start
    ? meetingTime(feishu, { ...given, start }, old ? +old[1] - +old[0] : USUAL_MINUTES * 60_000)
    : undefined;
  const guests = await guestsFor(feishu, given, span ?? old);
  const edits = span || summary || description;
  if (!edits && guests.people.length + guests.rooms.length === 0)
    throw new Error("Give the new start, or whom to add.");
  return {
    confirmation: {
      action: say("event.move"),
      details: [
        ...factsOf(feishu, found),
        [say("newTime"), span && withZone(feishu, span)],
        [say("newTitle"), summary],
        [say("description"), description],
        [say("attendees"), namesOf(guests.people)],
        [say("rooms"), namesOf(guests.rooms)],
      ],
    },
    async carryOut() {
      const body = {
        summary: summary || undefined,
        description: description || undefined,
        need_notification: true,
        ...(span && timesFor(feishu, span)),
      };
      if (edits)
        await feishu.get({ ...eventCall(calendarId, found.event_id), method: "PATCH", body }, anything);
      const done = `"${summary || found.summary}" is at ${span ? withZone(feishu, span) : whenOf(feishu, found)}.`;
      return invite(feishu, eventCall(calendarId, found.event_id, "/attendees"), done, guests);
    },
  };
}

async function cancel(given: Input, feishu: Feishu, calendarId: string): Promise<Plan> {
  const found = await ownEvent(given, feishu, calendarId);
  return {
    confirmation: { action: feishu.say("event.cancel"), details: factsOf(feishu, found) },
    async carryOut() {
      const call = {
        ...eventCall(calendarId, found.event_id),
        query: { need_notification: "true" },
        refusals: { [EVENT_DELETED]: "" },
      };
      // A second attempt finds it gone if the first one's answer was lost.
      await feishu.get({ ...call, method: "DELETE" }, anything).catch((error: unknown) => {
        if (!(error instanceof Denied && error.message.includes(String(EVENT_DELETED)))) throw error;
      });
      return `Cancelled "${found.summary}" at ${whenOf(feishu, found)}.`;
    },
  };
}
