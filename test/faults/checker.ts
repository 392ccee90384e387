// Judges a run from the stand-ins' records alone. It never looks at Talaria's database or logs.

/** Names one message: `[tenant.chat.number]`. */
export const MARKER = /\[(\w+)\.(\w+)\.(\d+)\]/g;

export interface Records {
  /** Every acknowledged message, each place's in the order of acknowledgement. */
  accepted: { place: string; marker: string }[];
  /** Every reply left standing, in the order that the platform took them. */
  replies: { place: string; text: string }[];
  /** Each model request, with the tenant whose system prompt it had. */
  requests: { tenant: string; markedFor: string[] }[];
}

export interface Violation {
  kind: "unanswered" | "doubled" | "out_of_order" | "misplaced" | "leaked" | "stray";
  detail: string;
}

export function check({ accepted, replies, requests }: Records): Violation[] {
  const violations: Violation[] = [];
  const report = (kind: Violation["kind"], detail: string) => violations.push({ kind, detail });
  const expected = new Map(accepted.map(({ place, marker }, order) => [marker, { place, order }]));
  const answered = new Set<string>();
  const latest = new Map<string, number>();

  for (const { place, text } of replies) {
    const markers = text.match(MARKER) ?? [];
    if (markers.length === 0) report("stray", `${place} got "${text}"`);
    for (const marker of markers) {
      const message = expected.get(marker);
      if (!message) continue;
      if (message.place !== place) report("misplaced", `${marker} was answered in ${place}`);
      else if (answered.has(marker)) report("doubled", marker);
      else if (message.order < (latest.get(place) ?? -1)) report("out_of_order", marker);
      else latest.set(place, message.order);
      answered.add(marker);
    }
  }
  for (const marker of expected.keys()) if (!answered.has(marker)) report("unanswered", marker);
  for (const { tenant, markedFor } of requests) {
    for (const other of markedFor)
      if (other !== tenant) report("leaked", `${other} in a request of ${tenant}`);
  }
  return violations;
}
