// The pieces that pages are made of. JSX escapes every value, so users' text stays text.

import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { z } from "zod";
import type { Visit } from "../sdk/http.ts";
import { cut } from "../text/clean.ts";
import { notFound } from "../text/refusal.ts";
import { localTime } from "../text/time.ts";

export type Html = JSX.Element;

const compactFormat = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export function compact(count: number): string {
  return compactFormat.format(count);
}

export function duration(seconds: number): string {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  if (seconds < 3600) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}

export function When({ visit, at }: { visit: Visit; at: Date | null }): Html {
  if (!at) return <span class="quiet">never</span>;
  const ago = (visit.tenant.now().getTime() - at.getTime()) / 1000;
  const relative = ago < -1 ? `in ${duration(-ago)}` : ago < 60 ? "just now" : `${duration(ago)} ago`;
  return (
    <time
      datetime={at.toISOString()}
      title={`${localTime(at, visit.tenant.timezone)} ${visit.tenant.timezone}`}
    >
      {relative}
    </time>
  );
}

const TONES: Record<string, string[]> = {
  good: ["completed", "active", "connected", "approved", "core"],
  bad: ["failed", "retired", "down", "error", "removed"],
  warn: ["paused", "probation", "pending", "waiting", "archived"],
  info: ["running", "shared", "current"],
};

/** `label` sets the colour, and `text` is its translation. */
export function Badge({ label, text = label }: { label: string; text?: string }): Html {
  const tone = Object.keys(TONES).find((name) => TONES[name]?.includes(label)) ?? "plain";
  return <span class={`badge ${tone}`}>{text}</span>;
}

export function Card({ title, aside, children }: { title?: string; aside?: Child; children?: Child }): Html {
  return (
    <section class="card">
      {title && (
        <header>
          <h2>{title}</h2>
          {aside}
        </header>
      )}
      {children}
    </section>
  );
}

/** On a phone each row becomes a block, and each cell shows its heading. */
export function Table({ head, rows, empty }: { head: string[]; rows: Child[][]; empty: string }): Html {
  if (rows.length === 0) return <p class="empty">{empty}</p>;
  return (
    <table>
      <thead>
        <tr>{head.map((title) => (title ? <th>{title}</th> : <td />))}</tr>
      </thead>
      <tbody>
        {rows.map((cells) => (
          <tr>
            {cells.map((cell, index) => (
              <td data-label={head[index]}>
                <div>{cell}</div>
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** The cell that names a row and links to it. */
export function Headline({ href, title, note }: { href: string; title: string; note?: string }): Html {
  return (
    <div class="headline">
      <a href={href}>{title}</a>
      {note && <div class="quiet">{cut(note, 140)}</div>}
    </div>
  );
}

export function Form({
  visit,
  to,
  id,
  confirm,
  withFiles,
  children,
}: {
  visit: Pick<Visit, "base" | "path" | "csrf">;
  to: string;
  id?: string;
  confirm?: string;
  withFiles?: boolean;
  children?: Child;
}): Html {
  return (
    <form
      method="post"
      action={visit.base + to}
      id={id}
      data-confirm={confirm}
      enctype={withFiles ? "multipart/form-data" : undefined}
    >
      <input type="hidden" name="csrf" value={visit.csrf} />
      <input type="hidden" name="from" value={visit.path} />
      {children}
    </form>
  );
}

/** A button that posts. With `confirm`, it destroys something and asks first. */
export function Action({
  visit,
  to,
  label,
  confirm,
}: {
  visit: Pick<Visit, "base" | "path" | "csrf">;
  to: string;
  label: string;
  confirm?: string;
}): Html {
  return (
    <Form visit={visit} to={to} confirm={confirm}>
      <button type="submit" class={confirm ? "danger" : undefined}>
        {label}
      </button>
    </Form>
  );
}

export function Search({ value, placeholder }: { value: string | undefined; placeholder: string }): Html {
  return (
    <form method="get" class="search">
      <input type="search" name="q" value={value} placeholder={placeholder} aria-label={placeholder} />
      <button type="submit">Search</button>
    </form>
  );
}

export function Facts({ facts }: { facts: Record<string, Child> }): Html {
  return (
    <dl class="facts">
      {Object.entries(facts).map(([name, value]) => (
        <div>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** A session key or audience without the agent and platform, which the page shows anyway, and with UUIDs cut short. */
export function shortKey(key: string): string {
  return key
    .replace(/^agent:[^:]+:((?!api:)[^:]+:)?/, "")
    .replace(/\b([\da-f]{8})(-[\da-f]{4}){3}-[\da-f]{12}\b/g, "$1");
}

export function ConversationLink({ visit, id, name }: { visit: Visit; id: string; name: string }): Html {
  return <a href={`${visit.base}/conversations/${id}`}>{shortKey(name)}</a>;
}

export function Verdict({ visit, path }: { visit: Visit; path: string }): Html {
  return (
    <div class="actions">
      <Action visit={visit} to={`${path}/approve`} label="Approve" />
      <Action visit={visit} to={`${path}/deny`} label="Deny" />
    </div>
  );
}

/** The UUID in the page's path. Anything else there is 404. */
export function idIn({ params }: Visit, what: string): string {
  const id = z.guid().safeParse(params.id).data;
  if (!id) throw notFound(what);
  return id;
}
