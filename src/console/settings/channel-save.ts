// Checks and saves what a channel's form posted.

import { channelFields } from "../../config/own-fields.ts";
import type { OwnConfig } from "../../config/own-settings.ts";
import { valueAt, withValue } from "../../config/values.ts";
import type { Kernel } from "../../kernel/kernel.ts";
import { testChannel, wrongIds } from "../../kernel/tenants/channel-check.ts";
import { composeDraft } from "../../kernel/tenants/compose.ts";
import { channelDefinitions } from "../../kernel/tenants/open.ts";
import { type CurrentSettings, draftFrom } from "../../kernel/tenants/settings.ts";
import type { Visit } from "../../kernel/types.ts";
import type { ChannelDefinition } from "../../sdk/channel.ts";
import { BadFields, Refusal } from "../../text/refusal.ts";
import { translate } from "../../text/translate.ts";
import { definitionFor } from "./channel-types.ts";
import { formFields, saveForm, withFields } from "./edit.tsx";
import { t } from "./words.ts";

/** A channel of the tenant's own is saved only if its credentials pass, unless the admin says otherwise. */
export async function saveChannel(
  kernel: Kernel,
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
      channelFields(base, added ?? definitionFor(kernel, current, name), !!operators),
      operators,
    );
    return draftFrom(
      kernel,
      current,
      withValue(current.own.settings, at, withFields(own, fields, visit, !!added)) ?? {},
    );
  };
  const check = async ({ origin }: CurrentSettings, next: OwnConfig): Promise<void> => {
    const draft = await composeDraft(
      origin.base,
      channelDefinitions(kernel.plugins),
      tenant.deployment,
      next,
    );
    const [config, before] = [draft.channels.get(name), tenant.channels.get(name)];
    // An id that was there already is left to the test, so that it blocks no other change.
    const wrong = [...(config ? wrongIds(config) : [])].filter(({ key, id }) => !before?.[key].includes(id));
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
