// Connects a channel, or adds to its account, by a QR code. The process that starts a scan also saves its result, and
// the store says how far it is, so that any process can show the page.

import { randomUUID } from "node:crypto";
import { raw } from "hono/html";
import { renderSVG } from "uqr";
import { z } from "zod";
import { agentFamily } from "../../config/agent.ts";
import { shortName } from "../../config/own-fields.ts";
import type { OwnConfig } from "../../config/own-settings.ts";
import { valueAt, withValue } from "../../config/values.ts";
import { channelStore } from "../../kernel/ingress/channel-store.ts";
import type { Kernel } from "../../kernel/kernel.ts";
import { channelDefinitions } from "../../kernel/tenants/open.ts";
import { type CurrentSettings, draftFrom, readSettings } from "../../kernel/tenants/settings.ts";
import type { Page, Visit } from "../../kernel/types.ts";
import type { ChannelDefinition, Scanned } from "../../sdk/channel.ts";
import { userScopes } from "../../sdk/connections.ts";
import { extensionsOf } from "../../sdk/extension.ts";
import type { View } from "../../sdk/http.ts";
import { messageOf } from "../../text/clean.ts";
import type { JsonObject } from "../../text/json.ts";
import { inLocale } from "../../text/locale.ts";
import { BadFields, BadInput, notFound } from "../../text/refusal.ts";
import { translate } from "../../text/translate.ts";
import { formFor, parseForm } from "../form.tsx";
import { Action, Card, type Html } from "../parts.tsx";
import { besideFields, saveForm, settingsView } from "./edit.tsx";
import { t } from "./words.ts";

const KEEP_SECONDS = 3600;
/** No channel can have this name, so its store is free for the scans. */
const STORE = "-scans";

const progress = z.object({
  caller: z.string(),
  name: z.string(),
  /** The page that it was started from. */
  from: z.string(),
  url: z.string(),
  until: z.number(),
  saved: z.boolean().optional(),
  problem: z.string().optional(),
});
type Progress = z.infer<typeof progress>;

/** A platform's address is the only thing that a scan cannot find out. */
const addressesOf = ({ form }: ChannelDefinition) =>
  Object.entries(form?.fields ?? {}).filter(([, { kind }]) => kind === "url");

/** The card that starts a scan for a new channel. */
export function NewScan({
  visit,
  definition,
  name,
}: {
  visit: Visit;
  definition: ChannelDefinition;
  name: string;
}): Html {
  const { locale } = visit;
  const { Form, Input } = formFor(visit, `/settings/connect/${definition.type}/scan`);
  return (
    <Card title={t(locale, "scan.title")}>
      <p class="quiet">{t(locale, "scan.lead")}</p>
      <Form>
        <Input name="scan.name" label={t(locale, "scan.name")} value={name} required />
        {addressesOf(definition).map(([key, { label = key, hint, initial, options = {} }]) => (
          <Input
            name={`scan.${key}`}
            label={inLocale(label, locale)}
            hint={hint && inLocale(hint, locale)}
            value={String(initial ?? "")}
            suggestions={Object.keys(options)}
          />
        ))}
        <div class="actions">
          <button type="submit" class="primary">
            {t(locale, "scan.show")}
          </button>
        </div>
      </Form>
    </Card>
  );
}

export function ScanAgain({ visit, name }: { visit: Visit; name: string }): Html {
  return (
    <Card title={t(visit.locale, "scan.again")}>
      <p class="quiet">{t(visit.locale, "scan.again.lead")}</p>
      <Action visit={visit} to={`/settings/channels/${name}/scan`} label={t(visit.locale, "scan.show")} />
    </Card>
  );
}

export function scanPages(kernel: Kernel): Page[] {
  const definitions = channelDefinitions(kernel.plugins);
  const storeOf = ({ tenant }: Visit) => channelStore(tenant.db, tenant.name, STORE);
  const scannable = (type: unknown): ChannelDefinition => {
    const definition = definitions.find((known) => known.type === type && known.form?.scan);
    if (!definition) throw notFound("channel");
    return definition;
  };

  /** `begun` has the keys that the scan starts from: a new channel's few, or all of an existing one's. */
  async function start(visit: Visit, name: string, begun: JsonObject, from: string): Promise<string> {
    const { tenant, caller } = visit;
    const { server, network } = tenant.deployment;
    // The platform shows the secret only once, so whatever would keep it from being saved is found first.
    if (!server.secret_key)
      throw new BadInput("A secret cannot be stored until the operator sets server.secret_key.");
    const at = ["channels", name];
    const first = await readSettings(kernel, tenant.name);
    const existed = valueAt(first.own.settings, at) !== undefined;
    const change = (current: CurrentSettings, { settings, admin }: Scanned): OwnConfig => {
      const now = valueAt(current.own.settings, at) as JsonObject | undefined;
      if (!!now !== existed)
        throw new BadInput("The channel was added or removed during the scan, so nothing was saved.");
      const own = now ?? begun;
      const admins = [...new Set([own.admins ?? [], admin ?? []].flat())];
      return draftFrom(kernel, current, withValue(current.own.settings, at, { ...own, ...settings, admins }));
    };
    try {
      change(first, { settings: {} });
    } catch (error) {
      throw error instanceof BadFields ? besideFields(error, at, visit) : error;
    }

    const id = randomUUID();
    const guard = (await import("../../network/guard.ts")).addressGuard(network.allow_private);
    const note = (state: Progress): Promise<void> => storeOf(visit).set(id, state, KEEP_SECONDS);
    return new Promise((resolve, reject) => {
      let shown: Promise<Progress> | undefined;
      const show = (url: string, seconds: number): void => {
        const state = { caller, name, from, url, until: Date.now() + seconds * 1000 };
        shown = note(state).then(() => state);
        shown.then(() => resolve(`/settings/scans/${id}`), reject);
      };
      const finish = async (): Promise<void> => {
        const agents = [...tenant.agents.values()].flatMap(agentFamily);
        const scopes = extensionsOf(tenant.plugins, userScopes).flatMap((of) => of(agents, name));
        const scanned = await scannable(begun.type).form?.scan?.(begun, {
          show,
          guard,
          signal: kernel.stopping,
          userScopes: scopes,
        });
        if (scanned)
          await saveForm(kernel, { ...visit, form: {} }, at, (current) => change(current, scanned));
      };
      void kernel.services.tasks.run("a scan", async () => {
        const outcome: Partial<Progress> = await finish().then(
          () => ({ saved: true }),
          (error: unknown) => ({ problem: messageOf(error) }),
        );
        return shown ? note({ ...(await shown), ...outcome }) : reject(new BadInput(outcome.problem ?? ""));
      });
    });
  }

  async function follow(visit: Visit): Promise<View> {
    const { locale, base, params, caller } = visit;
    const state = progress.safeParse(await storeOf(visit).get(params.id ?? "")).data;
    // Whoever scans the code becomes the channel's admin.
    if (state?.caller !== caller) throw notFound("page");
    const { name, from, url, until, saved } = state;
    const problem =
      state.problem ?? (Date.now() > until ? "The QR code has expired, so nothing has changed." : undefined);
    const body = saved ? (
      <>
        <p class="outcome good">{t(locale, "scan.done", { name })}</p>
        <a class="button" href={`${base}/settings/channels/${name}`}>
          {t(locale, "scan.open")}
        </a>
      </>
    ) : problem ? (
      <>
        <p class="outcome bad text">{translate(locale, problem)}</p>
        <a class="button" href={base + from}>
          {t(locale, "scan.back")}
        </a>
      </>
    ) : (
      <>
        <p>{t(locale, "scan.now")}</p>
        <div class="qr" role="img" aria-label={t(locale, "scan.code")}>
          {raw(renderSVG(url, { border: 4 }))}
        </div>
        {/^https?:/.test(url) && (
          <a href={url} target="_blank" rel="noreferrer">
            {t(locale, "scan.link")}
          </a>
        )}
      </>
    );
    return {
      ...settingsView(kernel, visit, "channels", <Card>{body}</Card>, t(locale, "scan.title")),
      live: !saved && !problem,
    };
  }

  return [
    {
      path: "/settings/connect/:type/scan",
      role: "editor",
      async post(visit) {
        const definition = scannable(visit.params.type);
        const valid = z
          .string()
          .trim()
          .refine((text) => shortName.safeParse(text).success, t(visit.locale, "problem.name"));
        const name = parseForm(visit, z.object({ "scan.name": valid }))["scan.name"];
        const { origin, own } = await readSettings(kernel, visit.tenant.name);
        if (origin.base.channels.has(name) || valueAt(own.settings.channels, [name]))
          throw new BadFields(
            { "scan.name": t(visit.locale, "scan.taken") },
            t(visit.locale, "notSaved.fields"),
          );
        const addresses = addressesOf(definition).map(([key]) => [
          key,
          visit.form[`scan.${key}`]?.trim() || undefined,
        ]);
        const begun = { type: definition.type, allow: ["*"], ...Object.fromEntries(addresses) };
        return start(visit, name, begun, `/settings/connect/${definition.type}`);
      },
    },
    {
      path: "/settings/channels/:name/scan",
      role: "editor",
      async post(visit) {
        const { name = "" } = visit.params;
        const own = valueAt((await readSettings(kernel, visit.tenant.name)).own.settings.channels, [name]);
        scannable(valueAt(own, ["type"]));
        return start(visit, name, own as JsonObject, `/settings/channels/${name}`);
      },
    },
    { path: "/settings/scans/:id", role: "editor", get: follow },
  ];
}
