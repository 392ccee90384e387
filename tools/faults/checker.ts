// Judges a run from the stand-ins' records alone. It never looks at Talaria's database or logs.

/** Names one message: `[tenant.chat.number]`. */
export const MARKER = /\[(\w+)\.(\w+)\.(\d+)\]/g;

/** The two threads of a tenant's group, or of its stream, have one audience. */
export const audienceOf = (marker: string) => marker.replace(MARKER, "$1.$2").replace(/(?<=\.[fz])2$/, "1");

/** What was done with people's own accounts. A result that was fetched for `ann` holds `private-to-ann`. */
export interface Accounts {
  /** Each call that the service took: who asked for it, and whose token it had. */
  calls: { asker: string; account: string }[];
  /** Each post in the shared chat, and each model request for it. */
  inGroup: { text: string; at: number }[];
  sharedAt: Record<string, number>;
  /** Those who have left, and whose grant still works. */
  unrevoked: string[];
}

export interface Records {
  accounts?: Accounts;
  /** Every acknowledged message, each place's in the order of acknowledgement. */
  accepted: { place: string; marker: string; inAnyOrder?: boolean }[];
  /** Every reply left standing, in the order that the platform took them. */
  replies: { place: string; text: string }[];
  /** Each model request: the tenant whose system prompt it had, and the audiences whose markers it held. */
  requests: { tenant: string; audiences: string[] }[];
  /** The markers that a model request still held well after their sender was erased. */
  remembered?: string[];
  /** What a conversation had read and no longer held, though nobody had asked to erase it. */
  lost?: string[];
  /** The markers of work for someone who had been deactivated by then. */
  barred?: string[];
  /** What a tenant had of a deleted one of the same name. */
  inherited?: string[];
  /** The messages on a shared channel that reached another team than their own. */
  misrouted?: string[];
  /** The tasks that kept a colleague waiting, and those whose answer a later turn did not know. */
  blocked?: string[];
  unreported?: string[];
  /** The markers that a folded conversation held neither in its summary nor in its turns. */
  forgotten?: string[];
  /** Each call that reached the tool server. Its target is the marker of the message that it was for. */
  calls?: { target: string; person: string | null; at: number }[];
  /** What each of those messages may lead to. Without `allowedAt`, it was corrected in time and must lead to nothing. */
  orders?: { marker: string; person: string; allowedAt?: number }[];
}

export interface Violation {
  kind:
    | "unanswered"
    | "doubled"
    | "out_of_order"
    | "misplaced"
    | "leaked"
    | "remembered"
    | "lost"
    | "blocked"
    | "unreported"
    | "forgotten"
    | "inherited"
    | "misrouted"
    | "served_after_leaving"
    | "stray"
    | "wrong_account"
    | "exposed"
    | "unrevoked"
    | "unsteered"
    | "unapproved"
    | "ran_twice"
    | "not_run"
    | "wrong_person";
  detail: string;
}

export function check({
  accepted,
  replies,
  requests,
  remembered = [],
  lost = [],
  blocked = [],
  unreported = [],
  forgotten = [],
  inherited = [],
  misrouted = [],
  barred = [],
  accounts,
  calls = [],
  orders = [],
}: Records): Violation[] {
  const violations: Violation[] = [];
  const report = (kind: Violation["kind"], detail: string) => violations.push({ kind, detail });
  const expected = new Map(accepted.map((message, order) => [message.marker, { ...message, order }]));
  const answered = new Set<string>();
  const latest = new Map<string, number>();

  for (const { place, text } of replies) {
    const markers = text.match(MARKER) ?? [];
    if (markers.length === 0) report("stray", `${place} got "${text}"`);
    for (const marker of markers) {
      if (barred.includes(marker)) report("served_after_leaving", marker);
      const message = expected.get(marker);
      if (!message) continue;
      if (message.place !== place) report("misplaced", `${marker} was answered in ${place}`);
      else if (answered.has(marker)) report("doubled", marker);
      else if (!message.inAnyOrder) {
        if (message.order < (latest.get(place) ?? -1)) report("out_of_order", marker);
        else latest.set(place, message.order);
      }
      answered.add(marker);
    }
  }
  for (const marker of expected.keys()) if (!answered.has(marker)) report("unanswered", marker);
  for (const { tenant, audiences } of requests) {
    if (audiences.length > 1 || audiences.some((audience) => !audience.startsWith(`${tenant}.`)))
      report("leaked", `${audiences.join(" and ")} in one request of ${tenant}`);
  }
  for (const marker of remembered) report("remembered", marker);
  for (const marker of blocked) report("blocked", marker);
  for (const marker of unreported) report("unreported", marker);
  for (const marker of forgotten) report("forgotten", marker);
  for (const what of lost) report("lost", what);
  for (const what of inherited) report("inherited", what);
  for (const what of new Set(misrouted)) report("misrouted", what);
  for (const { asker, account } of accounts?.calls ?? [])
    if (asker !== account) report("wrong_account", `${asker} acted as ${account}`);
  for (const { text, at } of accounts?.inGroup ?? [])
    for (const [, owner = ""] of text.matchAll(/private-to-(\w+)/g))
      if (!(at >= accounts!.sharedAt[owner]!)) report("exposed", `the result of ${owner} was in the group`);
  for (const name of accounts?.unrevoked ?? []) report("unrevoked", name);
  for (const { marker, person, allowedAt } of orders) {
    const made = calls.filter(({ target }) => target === marker);
    const reply = replies.find(({ text }) => text.includes(marker))?.text;
    if (made.length > 1) report("ran_twice", marker);
    // A crash just before a call leaves its outcome unknown, and the reply must then say so.
    if (Number.isFinite(allowedAt) && made.length === 0 && reply && !reply.includes("unknown"))
      report("not_run", marker);
    for (const call of made) {
      if (allowedAt === undefined) report("unsteered", marker);
      else if (call.at < allowedAt) report("unapproved", marker);
      if (call.person !== person) report("wrong_person", `${marker} ran as ${call.person}`);
    }
  }
  return violations;
}
