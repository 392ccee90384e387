// Finds a Feishu channel in the settings file. They need not load, since its app may not exist yet.

import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { Uses } from "../channels/feishu/scopes.ts";
import { draftSettings } from "../channels/feishu/settings.ts";
import { SetupError } from "../config/error.ts";
import { name as channelName } from "../config/fields.ts";
import { DEFAULT_FILE, readEnvironment } from "../config/load.ts";
import { SHARED } from "../config/shared.ts";
import { readSource } from "../config/source.ts";
import { valueAt } from "../config/values.ts";
import { userScopesFor } from "../plugins/office/index.ts";
import { isRecord } from "../text/json.ts";
import { expectShape } from "../text/shape.ts";

export interface ChannelChoice {
  config?: string;
  tenant?: string;
  channel?: string;
  shared?: boolean;
}

export interface FoundChannel {
  file: string;
  tenant: string;
  name: string;
  /** Where the file has it. */
  path: string[];
  /** The file does not have it yet. */
  isNew: boolean;
  settings: Uses & { domain: string; mode: string; app_id?: string; app_secret?: string };
}

const entriesOf = (value: unknown): [string, unknown][] => (isRecord(value) ? Object.entries(value) : []);

export function findChannel({ config: file = DEFAULT_FILE, ...choice }: ChannelChoice): FoundChannel {
  if (!existsSync(file)) throw new SetupError(`${file} does not exist. Run talaria init first.`);
  const env = readEnvironment();
  const { value, dir } = readSource(file, env);
  const tenants = entriesOf(valueAt(value, ["tenants"]));
  const sharedChannels = valueAt(value, ["shared_channels"]);
  const isShared =
    choice.shared ||
    (!choice.tenant &&
      entriesOf(sharedChannels).some(
        ([name, channel]) => name === (choice.channel ?? name) && valueAt(channel, ["type"]) === "feishu",
      ));
  const [tenant, written] = isShared
    ? [SHARED, { channels: sharedChannels }]
    : (only(
        tenants.filter(([name]) => name === (choice.tenant ?? name)),
        "--tenant",
        tenants,
      ) ?? []);
  if (!tenant)
    throw new SetupError(`${file} has no such tenant. It has: ${tenants.map(([name]) => name).join(", ")}.`);
  const channels = entriesOf(valueAt(written, ["channels"]));
  const feishus = channels.filter(([, channel]) => valueAt(channel, ["type"]) === "feishu");
  const [name = choice.channel ?? "feishu", own] =
    only(
      feishus.filter(([key]) => key === (choice.channel ?? key)),
      "--channel",
      feishus,
    ) ?? [];
  if (!own && channels.some(([key]) => key === name))
    throw new SetupError(`The channel ${name} is not a Feishu channel. Name another with --channel.`);
  const [problem] = channelName.safeParse(name).error?.issues ?? [];
  if (problem) throw new SetupError(`${name} does not fit: ${problem.message}.`);
  const settings = expectShape(
    draftSettings,
    own ?? { mode: "websocket", domain: env.FEISHU_DOMAIN || undefined },
  );

  const users = isShared
    ? [...tenants, ...entriesOf(valueAt(value, ["templates"]))].map(([, one]) => one)
    : [written];
  const owners = [valueAt(value, ["defaults"]), ...users];
  const agents = owners.flatMap((owner) => entriesOf(valueAt(owner, ["agents"])));
  const inFiles = agents.flatMap(([, agent]) => {
    const path = valueAt(agent, ["file"]);
    return typeof path === "string" ? [readSource(resolve(dir, path), env).value] : [];
  });
  const all = [owners, inFiles];
  const uses = { sources: sourcesOn(name, all), userScopes: userScopesFor(officesIn(all), name) };
  const path = isShared ? ["shared_channels", name] : ["tenants", tenant, "channels", name];
  return { file, tenant, name, path, isNew: !own, settings: { ...settings, ...uses } };
}

function only<Entry extends [string, unknown]>(
  found: Entry[],
  option: string,
  all: Entry[],
): Entry | undefined {
  if (found.length > 1)
    throw new SetupError(`Choose one with ${option}: ${all.map(([name]) => name).join(", ")}.`);
  return found[0];
}

/** The kinds of the knowledge sources that name this channel, wherever they stand. */
function sourcesOn(channel: string, value: unknown): string[] {
  if (isRecord(value) && value.feishu === channel)
    return ["wiki", "folder", "links"].filter((kind) => kind in value);
  return typeof value === "object" && value
    ? Object.values(value).flatMap((item) => sourcesOn(channel, item))
    : [];
}

function officesIn(value: unknown): unknown[] {
  if (typeof value !== "object" || !value) return [];
  return Object.entries(value).flatMap(([key, item]) => [
    ...(key === "office" ? [item] : []),
    ...officesIn(item),
  ]);
}
