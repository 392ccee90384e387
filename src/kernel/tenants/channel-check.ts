// The checks that `doctor` and the console give every channel. What is particular to a platform comes from the channel itself.

import { drizzle } from "drizzle-orm/postgres-js";
import { type ChannelConfig, definitionOf, sharedApp } from "../../config/channels.ts";
import type { Deployment, TenantConfig } from "../../config/schema.ts";
import type { Db } from "../../db/database.ts";
import type { AddressGuard, Channel, Finding } from "../../sdk/channel.ts";
import { createLogging } from "../../telemetry/log.ts";
import { messageOf } from "../../text/clean.ts";
import { localTime } from "../../text/time.ts";
import { channelStore } from "../ingress/channel-store.ts";
import { withinSeconds } from "../tasks.ts";
import { channelHealth } from "./health.ts";
import { guardFor } from "./open.ts";

const CHECK_SECONDS = 90;

const { log } = createLogging("silent");

interface WrongId extends Pick<Finding, "text" | "fix"> {
  key: "allow" | "admins";
  id: string;
}

export function* wrongIds(config: ChannelConfig): Generator<WrongId> {
  const { person, chat, hint: fix } = definitionOf(config).ids ?? {};
  const lists: [key: WrongId["key"], ids: string[], forms: (RegExp | undefined)[]][] = [
    ["allow", config.allow.filter((id) => id !== "*"), [person, chat]],
    ["admins", config.admins, [person]],
  ];
  for (const [key, ids, forms] of lists) {
    for (const id of ids) {
      const text = `${JSON.stringify(id)} in ${key} can never match`;
      if (id === "*") yield { key, id, text, fix: `Only allow takes "*". List each id in ${key}.` };
      else if (forms.every((form) => form && id.search(form) < 0)) yield { key, id, text, fix };
    }
  }
}

/** Finds the ids in a tenant's channels that no message can ever carry. It makes no call. */
export function* checkChannelIds(tenant: TenantConfig): Generator<Finding> {
  for (const [name, config] of tenant.channels) {
    const subject = `channel ${tenant.name}/${name}`;
    for (const { text, fix } of wrongIds(config)) yield { level: "fail", subject, text, fix };
    const { channel = "", chat: chatId } = config.deliver_to ?? {};
    const target = tenant.channels.get(channel);
    const ids = target && definitionOf(target).ids;
    if (ids && chatId && chatId.search(ids.chat) < 0)
      yield {
        level: "fail",
        subject,
        text: `${JSON.stringify(chatId)} in deliver_to is not a chat's id`,
        fix: ids.hint,
      };
  }
}

export async function* checkChannel(
  tenant: TenantConfig,
  name: string,
  config: ChannelConfig,
  db: Db | undefined,
): AsyncGenerator<Finding> {
  const subject = `channel ${tenant.name}/${name}`;
  const hookPath = `/hooks/${tenant.name}/${name}`;
  const { forPrograms, whySilent } = definitionOf(config);
  const findings = await ownFindings(tenant, name, config, db);
  if (findings.length === 0 && forPrograms)
    yield { level: "ok", subject, text: `takes calls at ${hookPath}` };
  for (const finding of findings) yield { ...finding, subject };
  if (forPrograms || findings.some(({ level }) => level === "fail")) return;

  const health = db && (await channelHealth(db, [tenant])).find(({ channel }) => channel === name);
  const at = health?.lastMessageAt;
  if (at)
    return yield {
      level: "ok",
      subject,
      text: `the last message arrived at ${localTime(at, tenant.timezone)}`,
    };
  yield {
    level: db ? "warn" : "skip",
    subject,
    text: db ? "no message has arrived yet" : "whether messages arrive is shown in the console",
    fix: whySilent && `If the bot stays silent: ${whySilent(config, hookPath)}`,
  };
}

/** Checks one channel's ids and credentials. Its settings need not be saved yet, so it gets no store. */
export async function testChannel(
  tenant: TenantConfig,
  deployment: Deployment,
  name: string,
): Promise<Finding[]> {
  const config = tenant.channels.get(name);
  if (!config || sharedApp(config)) return [];
  const ids = [...checkChannelIds(tenant)].filter(
    ({ subject }) => subject === `channel ${tenant.name}/${name}`,
  );
  return [
    ...(await ownFindings(tenant, name, config, undefined, await guardFor(tenant, deployment, name))),
    ...ids,
  ];
}

export async function openForCheck(
  tenant: TenantConfig,
  name: string,
  config: ChannelConfig,
  db: Db | undefined,
  guard?: AddressGuard,
): Promise<Channel> {
  // The database may be out of reach, so a check's calls are not paced through it.
  const store = { ...channelStore(db ?? drizzle.mock(), tenant.name, name), reserve: async () => 0 };
  return definitionOf(config).open(
    { ...sharedApp(config), ...config },
    {
      log,
      store,
      guard,
      locale: tenant.locale,
      now: () => new Date(),
    },
  );
}

/** A channel that throws or hangs fails its own check, and keeps what it found before that. */
async function ownFindings(
  tenant: TenantConfig,
  name: string,
  config: ChannelConfig,
  db: Db | undefined,
  guard?: AddressGuard,
): Promise<Finding[]> {
  const findings: Finding[] = [];
  const collect = async (): Promise<void> => {
    const channel = await openForCheck(tenant, name, config, db, guard);
    for await (const finding of channel.check?.() ?? []) findings.push(finding);
  };
  try {
    await withinSeconds(CHECK_SECONDS, `its check took more than ${CHECK_SECONDS} seconds`, collect);
    return findings;
  } catch (error) {
    const fix = `Check the settings of this ${config.type} channel, and that its server can be reached.`;
    return [...findings, { level: "fail", text: messageOf(error), fix }];
  }
}
