// Lists a tenant's channels, and connects, edits, tests and removes them. It knows no type of channel by name.

import { z } from "zod";
import { definitionOf, sharedApp } from "../../config/channels.ts";
import { channelFields, shortName } from "../../config/own-fields.ts";
import type { OwnConfig } from "../../config/own-settings.ts";
import { valueAt, withValue } from "../../config/values.ts";
import type { Kernel } from "../../kernel/kernel.ts";
import { testChannel, wrongIds } from "../../kernel/tenants/channel-check.ts";
import { composeDraft } from "../../kernel/tenants/compose.ts";
import { channelDefinitions } from "../../kernel/tenants/open.ts";
import { type CurrentSettings, draftFrom, readSettings } from "../../kernel/tenants/settings.ts";
import type { Page, Visit } from "../../kernel/types.ts";
import type { ChannelDefinition, Finding } from "../../sdk/channel.ts";
import type { View } from "../../sdk/http.ts";
import { inLocale } from "../../text/locale.ts";
import { BadFields, notFound, Refusal } from "../../text/refusal.ts";
import { translate } from "../../text/translate.ts";
import { formFor, parseForm } from "../form.tsx";
import { Action, Card, Form, Headline, type Html, Table } from "../parts.tsx";
import { formFields, SettingsForm, saveForm, settingsView, withFields } from "./edit.tsx";
import { NewScan, ScanAgain, scanPages } from "./scan.tsx";
import { t } from "./words.ts";

/** No channel has this name, so the pickers of a new one offer nobody from the others. */
const NOT_YET_OPEN = "-";

const TONES = { ok: "good", skip: "plain", warn: "warn", fail: "bad" };

export function channelPages(kernel: Kernel): Page[] {
  const definitions = channelDefinitions(kernel.plugins);
  const titleOf = ({ form, type }: ChannelDefinition, { locale }: Visit): string =>
    inLocale(form?.title ?? type, locale);

  const offered = (type: unknown): ChannelDefinition => {
    const definition = definitions.find((known) => known.type === type && known.form);
    if (!definition) throw notFound("channel");
    return definition;
  };

  /** It reads the saved settings and not the running ones, so that a channel which cannot start can be mended. */
  const definitionFor = ({ origin, own }: CurrentSettings, name: string): ChannelDefinition => {
    const type = valueAt(own.settings.channels, [name, "type"]);
    const operators = origin.base.channels.get(name);
    return operators && !type ? definitionOf(operators) : offered(type);
  };

  async function list(visit: Visit): Promise<View> {
    const { locale, base, tenant } = visit;
    const current = await readSettings(kernel, tenant.name);
    const operators = current.origin.base.channels;
    const names = new Set([...operators.keys(), ...Object.keys(current.own.settings.channels ?? {})]);
    return settingsView(
      kernel,
      visit,
      "channels",
      <>
        <Card title={t(locale, "tab.channels")}>
          <Table
            head={[t(locale, "name"), t(locale, "channel.type"), t(locale, "setUpBy")]}
            empty={t(locale, "channels.none")}
            rows={[...names].map((name) => [
              <Headline href={`${base}/settings/channels/${name}`} title={name} />,
              titleOf(definitionFor(current, name), visit),
              t(
                locale,
                sharedApp(tenant.channels.get(name))
                  ? "routes.shared"
                  : operators.has(name)
                    ? "operator"
                    : "admins",
              ),
            ])}
          />
        </Card>
        <Card title={t(locale, "connect.new")}>
          <div class="choices">
            {definitions
              .filter(({ form }) => form)
              .map((definition) => (
                <a class="button" href={`${base}/settings/connect/${definition.type}`}>
                  {titleOf(definition, visit)}
                </a>
              ))}
          </div>
        </Card>
      </>,
    );
  }

  function Despite({ visit, to }: { visit: Visit; to: string }): Html {
    const { Checkbox } = formFor(visit, to);
    return (
      <div>
        <Checkbox name="despite" label={t(visit.locale, "test.despite")} checked={false} />
      </div>
    );
  }

  async function connectForm(visit: Visit): Promise<View> {
    const { locale, tenant, params } = visit;
    const definition = offered(params.type);
    const { version, origin } = await readSettings(kernel, tenant.name);
    const to = `/settings/connect/${definition.type}`;
    const { Input } = formFor(visit, to);
    const { steps = [], fields = {} } = definition.form ?? {};
    const initial = Object.entries(fields).reduce<unknown>(
      (own, [key, field]) => withValue(own, key.split("."), field.initial),
      undefined,
    );
    const name = tenant.channels.has(definition.type) ? "" : definition.type;
    const scans = !!definition.form?.scan;
    const byHand = (
      <Card title={scans ? t(locale, "scan.byHand") : undefined}>
        <ol class="steps">
          {steps.map((step) => (
            <li>{inLocale(step, locale)}</li>
          ))}
        </ol>
        <SettingsForm
          {...{ visit, to, version }}
          own={initial}
          channel={NOT_YET_OPEN}
          fields={formFields(channelFields(origin.base, definition, false), undefined)}
          submit={t(locale, "connect.submit")}
          before={
            <Input
              name="name"
              label={t(locale, "channel.name")}
              hint={t(locale, "channel.name.hint")}
              value={name}
              required
            />
          }
        >
          {!definition.forPrograms && <p class="quiet">{t(locale, "connect.pickLater")}</p>}
          {visit.refused && !definition.forPrograms && <Despite visit={visit} to={to} />}
        </SettingsForm>
      </Card>
    );
    return settingsView(
      kernel,
      visit,
      "channels",
      [scans && <NewScan {...{ visit, definition, name }} />, byHand],
      t(locale, "connect", { title: titleOf(definition, visit) }),
    );
  }

  async function editForm(visit: Visit, findings?: Finding[]): Promise<View> {
    const {
      locale,
      tenant,
      params: { name = "" },
    } = visit;
    const current = await readSettings(kernel, tenant.name);
    const { version, origin } = current;
    const definition = definitionFor(current, name);
    const own = valueAt(current.own.settings.channels, [name]);
    const operators = valueAt(own, ["type"]) ? undefined : origin.base.channels.get(name);
    const to = `/settings/channels/${name}`;
    const here = { ...visit, path: to };
    const fields = formFields(channelFields(origin.base, definition, !!operators), operators);
    const opened = tenant.open.get(name);
    const hook = `${tenant.deployment.server.public_url ?? ""}/hooks/${tenant.name}/${name}`;
    const body = (
      <>
        {findings && <Findings visit={visit} findings={findings} />}
        <Card
          title={titleOf(definition, visit)}
          aside={opened?.check && <Action visit={here} to={`${to}/test`} label={t(locale, "test")} />}
        >
          {opened?.handle && !opened.listen && (
            <p>
              {t(locale, "hook")} <code>{hook}</code>
            </p>
          )}
          {operators && (
            <p class="quiet">
              {t(locale, sharedApp(operators) ? "channel.shared" : "channel.operators", {
                name: tenant.name,
              })}
            </p>
          )}
          {fields.length > 0 && (
            <SettingsForm {...{ to, version, fields, own }} channel={name} visit={here}>
              {visit.refused && !operators && !definition.forPrograms && <Despite visit={visit} to={to} />}
            </SettingsForm>
          )}
        </Card>
        {!operators && definition.form?.scan && <ScanAgain visit={here} name={name} />}
        {!operators && (
          <Card title={t(locale, "disconnect")}>
            <p class="quiet">{t(locale, "disconnect.lead")}</p>
            <Form visit={here} to={`${to}/remove`} confirm={t(locale, "disconnect.confirm", { name })}>
              <input type="hidden" name="version" value={version} />
              <button type="submit" class="danger">
                {t(locale, "disconnect")}
              </button>
            </Form>
          </Card>
        )}
      </>
    );
    return settingsView(kernel, visit, "channels", body, name);
  }

  /** A channel of the tenant's own is saved only if its credentials pass, unless the admin says otherwise. */
  async function save(
    visit: Visit,
    name: string,
    added?: ChannelDefinition,
  ): Promise<{ to: string; notice: string }> {
    const { locale, form, tenant } = visit;
    const at = ["channels", name];
    let passed = "";
    const change = (current: CurrentSettings): OwnConfig => {
      const { base } = current.origin;
      const old = valueAt(current.own.settings, at);
      if (added && (base.channels.has(name) || old))
        throw new BadFields({ [`${at.join(".")}.name`]: "is already in use" });
      const own = added ? { type: added.type } : old;
      const operators = valueAt(own, ["type"]) ? undefined : base.channels.get(name);
      const fields = formFields(
        channelFields(base, added ?? definitionFor(current, name), !!operators),
        operators,
      );
      return draftFrom(
        kernel,
        current,
        withValue(current.own.settings, at, withFields(own, fields, visit, !!added)) ?? {},
      );
    };
    const check = async ({ origin }: CurrentSettings, next: OwnConfig): Promise<void> => {
      const draft = await composeDraft(origin.base, definitions, tenant.deployment, next);
      const [config, before] = [draft.channels.get(name), tenant.channels.get(name)];
      // An id that was there already is left to the test, so that it blocks no other change.
      const wrong = [...(config ? wrongIds(config) : [])].filter(
        ({ key, id }) => !before?.[key].includes(id),
      );
      if (wrong.length)
        throw new BadFields(
          Object.fromEntries(
            wrong.map(({ key, text, fix = "" }) => [[...at, key].join("."), `${text}\n${fix}`]),
          ),
        );
      if (form.despite || !draft.ownChannels.includes(name)) return;
      const findings = await testChannel(draft, tenant.deployment, name);
      const failures = findings
        .filter(({ level }) => level === "fail")
        .map(({ text, fix }) => translate(locale, [text, fix].filter(Boolean).join("\n")));
      if (failures.length)
        throw new Refusal(400, "bad_request", [t(locale, "test.failed"), ...failures].join("\n\n"));
      const warnings = findings.filter(({ level }) => level === "warn").length;
      if (findings.length) passed = t(locale, warnings ? "test.warned" : "test.passed", { warnings });
    };
    const saved = await saveForm(kernel, visit, at, change, { check });
    return { to: `/settings/channels/${name}`, notice: `${saved} ${passed}`.trim() };
  }

  return [
    ...scanPages(kernel),
    { path: "/settings/channels", role: "editor", get: list },
    {
      path: "/settings/connect/:type",
      role: "editor",
      get: connectForm,
      post(visit) {
        const name = z
          .string()
          .trim()
          .refine((text) => shortName.safeParse(text).success, t(visit.locale, "problem.name"));
        return save(visit, parseForm(visit, z.object({ name })).name, offered(visit.params.type));
      },
    },
    {
      path: "/settings/channels/:name",
      role: "editor",
      get: (visit) => editForm(visit),
      post: (visit) => save(visit, visit.params.name ?? ""),
    },
    {
      path: "/settings/channels/:name/test",
      role: "editor",
      post: async (visit) =>
        editForm(visit, await testChannel(visit.tenant, visit.tenant.deployment, visit.params.name ?? "")),
    },
    {
      path: "/settings/channels/:name/remove",
      role: "editor",
      async post(visit) {
        const at = ["channels", visit.params.name ?? ""];
        const notice = await saveForm(kernel, visit, at, (current) =>
          draftFrom(kernel, current, withValue(current.own.settings, at, undefined) ?? {}),
        );
        return { to: "/settings/channels", notice };
      },
    },
  ];
}

function Findings({ visit: { locale }, findings }: { visit: Visit; findings: Finding[] }): Html {
  return (
    <Card title={t(locale, "test.result")}>
      {findings.map(({ level, text, fix }) => (
        <div class="finding">
          <span class={`badge ${TONES[level]}`}>{t(locale, `finding.${level}`)}</span>
          <div>
            <p>{translate(locale, text)}</p>
            {fix && <p class="quiet">{translate(locale, fix)}</p>}
          </div>
        </div>
      ))}
    </Card>
  );
}
