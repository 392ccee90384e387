// How one plug-in lets others add to it, without importing them.

import type { SQL, SQLWrapper } from "drizzle-orm";
import type { Locale } from "../text/locale.ts";
import type { Markup, Visit } from "./http.ts";
import type { Tenant } from "./tenant.ts";

export interface Extension<Value = unknown> {
  point: string;
  value: Value;
}

export interface ExtensionPoint<Value> {
  name: string;
  /** Makes an entry for a plug-in's `extensions`. */
  add(value: Value): Extension<Value>;
}

/**
 * Names a place where other plug-ins may add something. Its owner reads them with `tenant.extensions`.
 *
 * @example
 * export const digestLines = defineExtensionPoint<(tenant: Tenant) => Promise<string>>("digest.lines");
 * // In another plug-in:
 * definePlugin({ name: "tickets", extensions: [digestLines.add(countTickets)] });
 */
export function defineExtensionPoint<Value>(name: string): ExtensionPoint<Value> {
  return { name, add: (value) => ({ point: name, value }) };
}

/** A plug-in whose rows go when their sources are erased lets others count them here, to say so beforehand. */
export const dependents = defineExtensionPoint<{
  name: string;
  count(tenant: Pick<Tenant, "name" | "db">, sources: string[]): Promise<number>;
  /** Returns the sentence that ends the console's question before an erasure. */
  warning(locale: Locale, count: number): string;
}>("erasure.dependents");

/** Each is a condition on a turn's id, which opens that turn to editors though its conversation is private. */
export const openTurns = defineExtensionPoint<(turnId: SQLWrapper) => SQL>("sight.turns");

/** Each is a kind of source, such as `document`, whose text an editor may read in a turn that is open to them. */
export const openSources = defineExtensionPoint<string>("sight.sources");

/** A badly rated turn, as a form that corrects it needs it. */
export interface Correction {
  turnId: string;
  agent: string;
  question: string;
  /** The newest reason, if one was given. */
  comment: string | undefined;
}

/** Each is a form that the console shows beside every badly rated turn. */
export const corrections =
  defineExtensionPoint<(visit: Visit, correction: Correction) => Markup>("feedback.corrections");

/** Returns what some plug-ins add to a point. A plug-in has `tenant.extensions` for this. */
export function extensionsOf<Value>(
  plugins: readonly { extensions?: Extension[] }[],
  point: ExtensionPoint<Value>,
): Value[] {
  return plugins.flatMap(({ extensions = [] }) =>
    extensions.flatMap((added) => (added.point === point.name ? [added.value as Value] : [])),
  );
}
