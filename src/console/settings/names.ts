// Settings and their versions as a reader knows them: by the forms' labels, and by number and date.

import { definitionOf } from "../../config/channels.ts";
import {
  agentFields,
  channelFields,
  commonFields,
  type Field,
  tenantFields,
} from "../../config/own-fields.ts";
import { listVersions } from "../../kernel/tenants/settings.ts";
import type { Tenant } from "../../kernel/types.ts";
import type { SettingsChange } from "../../sdk/tenant.ts";
import { inLocale, type Locale } from "../../text/locale.ts";
import { listFileVersions } from "./file-versions.ts";
import { t } from "./words.ts";

/** This is more than the versions that are kept. */
export const ALL_VERSIONS = 1000;

function fieldsAt(tenant: Tenant, part: string, name: string): Field[] {
  if (part === "agents") return agentFields(tenant);
  const channel = tenant.channels.get(name);
  return channel ? channelFields(tenant, definitionOf(channel), false) : commonFields(tenant);
}

/** A setting that no form shows keeps its key. */
function settingName(tenant: Tenant, locale: Locale, path: string): string {
  const [part = "", name = "", ...rest] = path.split(".");
  const labelOf = (fields: Field[], key: string): string =>
    inLocale(fields.find((field) => `${key}.`.startsWith(`${field.key}.`))?.label ?? key, locale);
  if (part === "limits") return t(locale, "limits");
  if (part === "api_keys") return t(locale, "tab.keys");
  if (part !== "agents" && part !== "channels")
    return labelOf(tenantFields({ ...tenant, alerts: undefined }), path);
  if (!name) return t(locale, `tab.${part}`);
  // The form has no field for the model where the operator offers only one.
  const label =
    rest[0] === "model" ? t(locale, "model") : labelOf(fieldsAt(tenant, part, name), rest.join("."));
  const owner = t(locale, part === "agents" ? "agent" : "channel", { id: name });
  return rest.length ? `${owner} › ${label}` : owner;
}

export function settingNames(tenant: Tenant, locale: Locale, paths: string[]): string {
  return [...new Set(paths.map((path) => settingName(tenant, locale, path)))].join(t(locale, "comma"));
}

/** A `settingsVersion` is a digest of the operator's settings, followed by the number of the tenant's own. */
export async function describeVersions(
  tenant: Tenant,
  locale: Locale,
): Promise<(version: string | null) => SettingsChange> {
  if (!tenant.self_service) {
    const noted = await listFileVersions(tenant);
    return (version) => {
      const found = noted.find((one) => one.version === version);
      if (!found) return { name: t(locale, "version.unrecorded"), changed: "" };
      const name = t(locale, "version", { version: noted.indexOf(found) + 1 });
      return { name, at: found.at, changed: settingNames(tenant, locale, found.changed) };
    };
  }
  const saved = await listVersions(tenant, { limit: ALL_VERSIONS });
  const [inForce] = tenant.settingsVersion.split(".");
  return (version) => {
    if (version === null) return { name: t(locale, "version.unrecorded"), changed: "" };
    const [operators, own = "0"] = version.split(".");
    const found = saved.find((one) => String(one.version) === own);
    const changed = [
      found && settingNames(tenant, locale, found.changed),
      own === "0" && t(locale, "version.zero"),
      operators !== inForce && t(locale, "version.earlierFile"),
    ];
    return {
      name: t(locale, "version", { version: own }),
      at: found?.createdAt,
      changed: changed.filter(Boolean).join(" · "),
    };
  };
}
