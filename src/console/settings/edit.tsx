// What the forms of the Settings pages share: fields that are described once, and one way to save them.

import { isDeepStrictEqual } from "node:util";
import type { Child } from "hono/jsx";
import type { Field } from "../../config/own-fields.ts";
import { changedPaths, type OwnConfig } from "../../config/own-settings.ts";
import { valueAt, withValue } from "../../config/values.ts";
import type { Kernel } from "../../kernel/kernel.ts";
import {
  type CurrentSettings,
  listVersions,
  readSettings,
  saveSettings,
} from "../../kernel/tenants/settings.ts";
import type { Visit } from "../../kernel/types.ts";
import type { Destination } from "../../sdk/channel.ts";
import type { View } from "../../sdk/http.ts";
import { splitPerson } from "../../sdk/turn.ts";
import { inLocale } from "../../text/locale.ts";
import { BadFields, Refusal } from "../../text/refusal.ts";
import { translate } from "../../text/translate.ts";
import { formFor } from "../form.tsx";
import { hasMarks, isEdited, itemsIn, mergeForm, WAS } from "../merge.ts";
import type { Html } from "../parts.tsx";
import { settingNames } from "./names.ts";
import { t, translateProblem } from "./words.ts";

export interface FormField extends Field {
  /** What applies while the tenant sets nothing. A value equal to it is not saved, so it goes on following the operator. */
  inherited?: unknown;
  /** The operator's value, for a hint to show. */
  operators?: unknown;
}

/** Picks the fields that a form shows. `settings` is the operator's part of the settings, if there is one. */
export function formFields(fields: Field[], settings: unknown): FormField[] {
  return fields.flatMap((field) => {
    const { key, label, kind, tighten, usual, services } = field;
    const operators = valueAt(settings, key.split(".")) ?? usual;
    // A flag that a tenant cannot loosen is offered only while there is something to tighten.
    if (!label || services || (kind === "flag" && tighten && tighten(operators, !operators) === operators))
      return [];
    return { ...field, operators, inherited: kind === "list" && tighten ? [] : operators };
  });
}

const MAX_TRIES = 5;

const nameOf = (key: string): string => `set.${key}`;

function needsAttention({ refused }: Visit, name: string): boolean {
  return (
    !!refused &&
    (name in refused.problems || (WAS + name in refused.values && isEdited(refused.values, name)))
  );
}

/** Returns a setting as its field holds it. */
function textOf(kind: Field["kind"], value: unknown): string {
  if (kind === "flag") return value === true ? "on" : "";
  if (kind !== "chat" || !value) return [value ?? ""].flat().join("\n");
  const { channel, chat, stream } = value as Destination;
  return `${channel}:${chat ?? `stream:${stream}`}`;
}

function settingFrom({ kind }: Field, text: string, old: unknown): unknown {
  if (kind === "flag") return text !== "";
  if (kind === "list") return itemsIn(text);
  if (kind === "secret") return text || old;
  if (kind !== "chat" || !text)
    return kind === "number" && /^\d+$/.test(text) ? Number(text) : text || undefined;
  const { channel, id } = splitPerson(text);
  const stream = /^stream:(\d+)$/.exec(id)?.[1];
  return stream
    ? { channel, stream: Number(stream), topic: valueAt(old, ["topic"]) ?? "Talaria" }
    : { channel, chat: id };
}

interface SettingsFormProps {
  visit: Visit;
  to: string;
  version: number;
  fields: FormField[];
  /** The tenant's own settings for this form. */
  own: unknown;
  /** The channel whose people and chats the pickers offer. Without it, they offer every channel's. */
  channel?: string;
  submit?: string;
  before?: Child;
  /** These buttons follow the one that saves, so that Enter still saves. */
  buttons?: Child;
  children?: Child;
}

export function SettingsForm({
  visit,
  to,
  version,
  fields,
  own,
  channel,
  submit,
  before,
  buttons,
  children,
}: SettingsFormProps): Html {
  const { Form, Input, TextArea, Select, Checkbox, Picker } = formFor(visit, to);
  const control = ({
    key,
    label = "",
    hint,
    kind,
    pick,
    options,
    suggestions,
    inherited,
    operators,
  }: FormField): Html => {
    const { locale } = visit;
    const set = [operators ?? []].flat().join(", ") || t(locale, "none");
    const value = valueAt(own, key.split(".")) ?? inherited;
    const props = {
      name: nameOf(key),
      label: inLocale(label, locale),
      hint: hint && inLocale(hint, locale).replace("{operators}", () => set),
      value: textOf(kind, value),
    };
    if (kind === "flag") return <Checkbox {...props} checked={value === true} />;
    if (kind === "secret")
      return (
        <Input {...props} type="password" placeholder={value ? t(visit.locale, "secret.kept") : undefined} />
      );
    if (kind === "chat") return <Picker {...props} of={["chat"]} one />;
    if (pick) return <Picker {...props} of={pick} channel={channel} />;
    if (kind === "prose") return <TextArea {...props} rows={10} />;
    if (kind === "list") return <TextArea {...props} rows={3} list />;
    if (!options)
      return <Input {...props} type={kind === "number" ? kind : "text"} suggestions={suggestions} />;
    // A URL's options are only the usual ones.
    if (kind === "url") return <Input {...props} suggestions={Object.keys(options)} />;
    return (
      <Select
        {...props}
        options={Object.entries(options).map(([option, text]) => [option, inLocale(text, locale)])}
      />
    );
  };
  const advanced = fields.filter((field) => field.advanced);
  return (
    <Form>
      <input type="hidden" name="version" value={version} />
      {before}
      {fields.filter((field) => !field.advanced).map(control)}
      {advanced.length > 0 && (
        <details
          class="folded"
          open={visit.refused?.to === to && advanced.some(({ key }) => needsAttention(visit, nameOf(key)))}
        >
          <summary>{t(visit.locale, "more")}</summary>
          <div class="fields">{advanced.map(control)}</div>
        </details>
      )}
      {children}
      <div class="actions">
        <button type="submit" class="primary">
          {submit ?? t(visit.locale, "save")}
        </button>
        {buttons}
      </div>
    </Form>
  );
}

/** Returns `own` with the fields that the person changed. In a form for something new, that is all of them. */
export function withFields(own: unknown, fields: FormField[], visit: Visit, isNew: boolean = false): unknown {
  const saved = ({ key, inherited }: FormField): unknown => valueAt(own, key.split(".")) ?? inherited;
  const texts = Object.fromEntries(
    fields.map((field) => [nameOf(field.key), textOf(field.kind, saved(field))]),
  );
  const changes = isNew ? visit.form : mergeForm(visit, texts);
  return fields.reduce((result, field) => {
    const text = changes[nameOf(field.key)];
    if (text === undefined && !isNew) return result;
    const value = settingFrom(field, text?.trim() ?? "", saved(field));
    return withValue(
      result,
      field.key.split("."),
      isDeepStrictEqual(value, field.inherited) ? undefined : value,
    );
  }, own);
}

/**
 * Saves what `change` makes of the newest settings. A form that cannot be merged, such as a restore, is refused if they
 * are no longer at its `version`. `at` is the form's part of them. Returns the notice to show.
 */
export async function saveForm(
  kernel: Kernel,
  visit: Visit,
  at: string[],
  change: (current: CurrentSettings) => OwnConfig | Promise<OwnConfig>,
  {
    check,
    restoredFrom,
  }: { check?(current: CurrentSettings, next: OwnConfig): Promise<void>; restoredFrom?: number } = {},
): Promise<string> {
  const { tenant, locale, form } = visit;
  const attempt = async (): Promise<string> => {
    const current = await readSettings(kernel, tenant.name);
    const next = await change(current);
    const stale = "version" in form && !hasMarks(form) && form.version !== String(current.version);
    if (changedPaths(current.own, next).length === 0 && !kernel.tenants.problems().has(tenant.name))
      return t(locale, stale ? "saved" : "unchanged", { version: current.version });
    if (stale) {
      const [{ author = "", changed = [] } = {}] = await listVersions(tenant, { limit: 1 });
      throw new Refusal(
        409,
        "stale_form",
        t(locale, "conflict", { author, changed: settingNames(tenant, locale, changed) }),
      );
    }
    await check?.(current, next);
    const { version } = await saveSettings(kernel, current, next, visit, restoredFrom);
    return t(locale, "saved", { version });
  };
  for (let tries = 1; ; tries++) {
    try {
      return await attempt();
    } catch (error) {
      if (error instanceof BadFields) throw besideFields(error, at, visit);
      // Another save landed between reading and writing.
      if (!(error instanceof Refusal && error.code === "conflict") || tries === MAX_TRIES) throw error;
    }
  }
}

/** Files each problem under its field. One that has no field in the form is named in the message. */
export function besideFields(
  { fields }: BadFields,
  at: string[],
  { tenant, locale, form }: Visit,
): BadFields {
  const beside: Record<string, string> = {};
  const elsewhere: string[] = [];
  for (const [path, problem] of Object.entries(fields)) {
    const keys = path.split(".");
    const under = at.every((part, index) => keys[index] === part) ? keys.slice(at.length) : [];
    // A problem within a list or a chat belongs to the field of the whole.
    const name = [under, under.slice(0, -1)]
      .flatMap((key) => [nameOf(key.join(".")), `scan.${key.join(".")}`, key.join(".")])
      // A page's own check names its field directly.
      .concat(path)
      .find((field) => field in form || WAS + field in form);
    if (name) beside[name] = translateProblem(locale, problem);
    else elsewhere.push(`${settingNames(tenant, locale, [path])}: ${translateProblem(locale, problem)}`);
  }
  return new BadFields(
    beside,
    [t(locale, Object.keys(beside).length ? "notSaved.fields" : "notSaved"), ...elsewhere].join("\n"),
  );
}

const TABS = ["", "channels", "keys", "history"] as const;

/** Frames one of the Settings pages with the tabs that lead to the others. */
export function settingsView(
  kernel: Kernel,
  visit: Visit,
  tab: (typeof TABS)[number],
  body: Child,
  title?: string,
): View {
  const { locale, base, tenant } = visit;
  const problem = kernel.tenants.problems().get(tenant.name);
  return {
    title,
    lead: t(locale, "lead"),
    body: (
      <>
        <nav class="tabs" aria-label={t(locale, "settings")}>
          {TABS.filter((name) => name !== "keys" || visit.role === "admin").map((name) => (
            <a
              href={`${base}/settings${name && `/${name}`}`}
              aria-current={name === tab ? "page" : undefined}
            >
              {t(locale, `tab.${name || "agents"}`)}
            </a>
          ))}
        </nav>
        {problem && (
          <p class="outcome bad text">{t(locale, "notInForce", { problem: translate(locale, problem) })}</p>
        )}
        {body}
      </>
    ),
  };
}
