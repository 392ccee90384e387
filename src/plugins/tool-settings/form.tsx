// The form that says where a service is, and how it is signed in to.

import { BadFields, type Visit } from "../../sdk/index.ts";
import { formFor, type Html, mergeForm } from "../../sdk/ui.ts";
import { ownHeaderName } from "../mcp/index.ts";
import { type Entry, entryIn, type Kind, prefixOf, targetOf } from "./services.ts";
import { t } from "./words.ts";

const OAUTH = ["client_id", "scopes", "issuer", "authorization_url", "token_url", "revocation_url"] as const;

type Done = { to: string; notice: string };

/** Returns what each field shows. A secret is never shown. */
function fieldsOf(kind: Kind, entry: Partial<Entry>): Record<string, string> {
  return {
    ...Object.fromEntries(kind.urls.map((key) => [key, entry[key] ?? ""])),
    ...Object.fromEntries(OAUTH.map((key) => [`oauth.${key}`, [entry.oauth?.[key] ?? []].flat().join(" ")])),
    auth: entry.auth ?? "",
    header: Object.keys(entry.headers ?? {})[0] ?? "Authorization",
  };
}

export function ServiceForm({
  visit,
  kind,
  to,
  entry,
}: {
  visit: Visit;
  kind: Kind;
  to: string;
  entry?: Entry;
}): Html {
  const { locale, tenant, refused } = visit;
  const { Form, Input, Select } = formFor(visit, to);
  const values = fieldsOf(kind, entry ?? {});
  const kept = (secret: unknown): string | undefined => (secret ? t(locale, "secretKept") : undefined);
  const hosts = t(locale, "hosts", { hosts: tenant.toolHosts.join(", ") });
  return (
    <Form>
      {!entry && <Input name="name" label={t(locale, "name")} hint={t(locale, "name.hint")} required />}
      {kind.urls.map((key) => (
        <Input name={key} label={t(locale, key)} hint={hosts} value={values[key]} required />
      ))}
      <Select
        name="auth"
        label={t(locale, "account")}
        value={values.auth}
        options={[
          ["", t(locale, "account.shared")],
          ["person", t(locale, "account.person")],
        ]}
      />
      <Input
        name="header"
        label={t(locale, "header")}
        hint={t(locale, "header.hint")}
        value={values.header}
      />
      <Input
        name="headers"
        type="password"
        label={t(locale, "key")}
        hint={t(locale, "key.hint")}
        placeholder={kept(entry?.headers)}
      />
      <details
        class="folded"
        open={!!entry?.oauth || Object.keys(refused?.problems ?? {}).some((name) => name.startsWith("oauth"))}
      >
        <summary>{t(locale, "oauth")}</summary>
        <p class="quiet">
          {t(locale, "oauth.hint", { url: `${tenant.server.publicUrl ?? "…"}/connect/callback` })}
        </p>
        <div class="fields">
          {OAUTH.map((key) => (
            <>
              <Input name={`oauth.${key}`} label={t(locale, `oauth.${key}`)} value={values[`oauth.${key}`]} />
              {key === "client_id" && (
                <Input
                  name="oauth.client_secret"
                  type="password"
                  label={t(locale, "oauth.client_secret")}
                  placeholder={kept(entry?.oauth?.client_secret)}
                />
              )}
            </>
          ))}
        </div>
      </details>
      <div class="actions">
        <button type="submit" class="primary">
          {t(locale, entry ? "save" : "add")}
        </button>
      </div>
    </Form>
  );
}

/** The settings would report a wrong name under `headers`, which is the key's field here. */
function checkHeader({ form, locale }: Visit): void {
  const header = form.header?.trim();
  if (header && !ownHeaderName.safeParse(header).success)
    throw new BadFields({ header: t(locale, "header.wrong") }, t(locale, "header.wrong"));
}

/** Returns the entry with the fields that the person changed. A blank secret keeps the one that is saved. */
function withFields(visit: Visit, kind: Kind, entry: Entry): Entry {
  const shown = fieldsOf(kind, entry);
  const changed = mergeForm(visit, shown);
  const text = (name: string): string | undefined =>
    (changed[name] ?? shown[name] ?? visit.form[name])?.trim() || undefined;
  const [auth, header] = [text("auth"), text("header")];
  const [[, oldKey] = [], ...others] = Object.entries(entry.headers ?? {});
  const key = text("headers") ?? (auth && header?.toLowerCase() === "authorization" ? undefined : oldKey);
  const headers = [...(header && key ? [[header, key]] : []), ...others];
  const client_secret =
    text("oauth.client_secret") ?? (text("oauth.client_id") && entry.oauth?.client_secret);
  const oauth = [
    ...OAUTH.map((name) => [name, text(`oauth.${name}`)]),
    ["client_secret", client_secret],
  ].filter(([, value]) => value);
  return {
    ...entry,
    ...Object.fromEntries(kind.urls.map((name) => [name, text(name)])),
    auth,
    headers: headers.length ? Object.fromEntries(headers) : undefined,
    oauth: auth && oauth.length ? Object.fromEntries(oauth) : undefined,
  };
}

export async function add(visit: Visit): Promise<Done> {
  checkHeader(visit);
  const { agent, kind, path, saved, save } = targetOf(visit);
  const name = visit.form.name?.trim() ?? "";
  const notice = await save(
    ({ entries, guarded }) => {
      if (
        [...entries, ...kind.of(agent).filter(({ own }) => !own)].some(
          (one) => one.name.toLowerCase() === name.toLowerCase(),
        )
      )
        throw new BadFields({ name: t(visit.locale, "name.taken") }, t(visit.locale, "name.taken"));
      return { guarded, entries: [...entries, withFields(visit, kind, { name })] };
    },
    (await saved()).entries.length,
  );
  return { to: `${path}/${name}`, notice };
}

export async function edit(visit: Visit): Promise<Done> {
  checkHeader(visit);
  const { kind, path, saved, save } = targetOf(visit);
  const { name } = visit.params;
  const notice = await save(
    (now) => {
      const entry = entryIn(now, name);
      return {
        ...now,
        entries: now.entries.map((one) => (one === entry ? withFields(visit, kind, one) : one)),
      };
    },
    (await saved()).entries.findIndex((one) => one.name === name),
  );
  return { to: `${path}/${name}`, notice };
}

/** Its rules of approval go with it, since a rule that matches nothing is refused. */
export async function remove(visit: Visit): Promise<Done> {
  const { kind, save } = targetOf(visit);
  const { name = "" } = visit.params;
  const notice = await save(({ entries, guarded }) => ({
    entries: entries.filter((one) => one.name !== name),
    guarded: guarded.filter(
      (rule) => !entries.some((one) => one.name === name) || !rule.startsWith(prefixOf(kind, name)),
    ),
  }));
  return { to: "/tools", notice };
}
