// The list of a tenant's channels, and the forms that connect and edit one.

import { sharedApp } from "../../config/channels.ts";
import { channelFields } from "../../config/own-fields.ts";
import { valueAt, withValue } from "../../config/values.ts";
import type { Kernel } from "../../kernel/kernel.ts";
import { channelDefinitions } from "../../kernel/tenants/open.ts";
import { readSettings } from "../../kernel/tenants/settings.ts";
import type { Visit } from "../../kernel/types.ts";
import type { ChannelDefinition, Finding } from "../../sdk/channel.ts";
import type { View } from "../../sdk/http.ts";
import { inLocale } from "../../text/locale.ts";
import { translate } from "../../text/translate.ts";
import { formFor } from "../form.tsx";
import { Action, Card, Form, Headline, type Html, Table } from "../parts.tsx";
import { definitionFor, offered } from "./channel-types.ts";
import { formFields, SettingsForm, settingsView } from "./edit.tsx";
import { NewScan, ScanAgain } from "./scan.tsx";
import { t } from "./words.ts";

/** No channel has this name, so the pickers of a new one offer nobody from the others. */
const NOT_YET_OPEN = "-";

const TONES = { ok: "good", skip: "plain", warn: "warn", fail: "bad" };

const titleOf = ({ form, type }: ChannelDefinition, { locale }: Visit): string =>
  inLocale(form?.title ?? type, locale);

export async function channelList(kernel: Kernel, visit: Visit): Promise<View> {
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
            titleOf(definitionFor(kernel, current, name), visit),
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
          {channelDefinitions(kernel.plugins)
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

export async function connectForm(kernel: Kernel, visit: Visit): Promise<View> {
  const { locale, tenant, params } = visit;
  const definition = offered(kernel, params.type);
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

export async function editForm(kernel: Kernel, visit: Visit, findings?: Finding[]): Promise<View> {
  const {
    locale,
    tenant,
    params: { name = "" },
  } = visit;
  const current = await readSettings(kernel, tenant.name);
  const { version, origin } = current;
  const definition = definitionFor(kernel, current, name);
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
