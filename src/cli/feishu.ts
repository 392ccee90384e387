// `talaria feishu setup` and `talaria feishu scopes`.
import { accessSync, constants, existsSync, writeFileSync } from "node:fs";
import { renderUnicodeCompact } from "uqr";
import { type Document, isMap, isSeq, parseDocument } from "yaml";
import { feishuApi } from "../channels/feishu/api.ts";
import { checkScopes } from "../channels/feishu/check.ts";
import { feishuSetup } from "../channels/feishu/index.ts";
import { scanApp } from "../channels/feishu/scan.ts";
import { wantedFor } from "../channels/feishu/scopes.ts";
import { DOMAINS, domain } from "../channels/feishu/settings.ts";
import { SetupError } from "../config/error.ts";
import { readEnvironment } from "../config/load.ts";
import { readTextFile } from "../config/source.ts";
import type { Scanned } from "../sdk/channel.ts";
import { messageOf } from "../text/clean.ts";
import { readDotenv, withVariables, writeDotenv } from "./dotenv.ts";
import { type ChannelChoice, type FoundChannel, findChannel } from "./feishu-channel.ts";

/** Prints what Feishu's console takes under Permissions & Scopes, Batch import. The rest goes to standard error. */
export function printScopes(choice: ChannelChoice): void {
  const { settings } = findChannel(choice);
  const { scopes, events, callbacks } = wantedFor(settings);
  console.log(JSON.stringify({ scopes: { tenant: scopes, user: settings.userScopes ?? [] } }, null, 2));
  console.error(`Events: ${events.join(", ")}\nCallbacks: ${callbacks.join(", ")}`);
}

export async function setUpFeishu(choice: ChannelChoice): Promise<void> {
  const channel = findChannel(choice);
  const { file, tenant, name, settings } = channel;
  // Feishu shows the secret only once, so whatever would keep it from being saved is found first.
  save(channel, undefined);
  const verb = settings.app_id ? `update the app ${settings.app_id}` : "make the app";
  const scanned = await scanApp(settings, {
    show(url, seconds) {
      // With colours the code is dark on light in any theme, which some scanners need.
      const code = renderUnicodeCompact(url, { border: 2 });
      const { isTTY, columns } = process.stdout;
      const width = code.indexOf("\n");
      if (isTTY && columns < width)
        console.log(`The QR code needs a window of ${width} columns, so use the link.`);
      else console.log(isTTY ? code.replace(/^.+$/gm, "\x1b[97;40m$&\x1b[0m") : code);
      console.log(
        `To ${verb}, scan this with Feishu or Lark within ${Math.round(seconds / 60)} minutes, or open:\n${url}`,
      );
    },
  });
  const notes = save(channel, scanned);
  console.log(
    [
      `The app ${scanned.settings.app_id} is now the channel ${tenant}/${name}, in ${file} and .env.`,
      ...notes,
    ].join("\n"),
  );

  // Feishu ignores a scope that it does not offer to the organisation, and says nothing.
  const app = { ...settings, app_id: "", app_secret: "", ...scanned.settings };
  const config = { ...app, domain: domain.parse(app.domain) };
  try {
    for await (const { level, text, fix = "" } of checkScopes(config, feishuApi(config)))
      if (level !== "ok") console.log(`Still to do: ${text}. ${fix}`);
  } catch (error) {
    console.log(`Its scopes could not be checked, so run talaria doctor: ${messageOf(error)}`);
  }
}

/** Returns what the operator should know. Without `scanned` it writes nothing, and only throws if it could not. */
function save(
  { file, tenant, name, path, isNew, settings }: FoundChannel,
  scanned: Scanned | undefined,
): string[] {
  const document = parseDocument(readTextFile(file));
  const owner = path
    .map((_, index) => document.getIn(path.slice(0, index + 1)))
    .filter((node) => node !== undefined);
  if (!owner.every(isMap) || (!isNew && owner.length < path.length))
    throw new SetupError(`${path.join(".")} is not written out in ${file}, so it cannot be changed there.`);
  accessSync(file, constants.W_OK);
  accessSync(existsSync(".env") ? ".env" : ".", constants.W_OK);
  if (!scanned) return [];

  const { app_id = "", app_secret = "", domain: brand } = scanned.settings;
  const known = Object.entries(DOMAINS).find(([, url]) => url === settings.domain)?.[0];
  if (isNew)
    document.setIn(
      path,
      document.createNode({
        type: "feishu",
        mode: "websocket",
        domain: known ?? settings.domain,
        allow: ["*"],
      }),
    );
  if (brand && brand !== known) document.setIn([...path, "domain"], brand);
  const variables = (["app_id", "app_secret"] as const).flatMap((key): [string, string][] => {
    const value = { app_id, app_secret }[key];
    if (settings[key] === value) return [];
    const variable = variableFor(document, path, key);
    document.setIn([...path, key], `\${env.${variable}}`);
    return [[variable, value]];
  });
  const notes = [addAdmin(document, path, settings.admins, scanned.admin)];
  for (const [variable] of variables)
    if (variable in process.env)
      notes.push(`${variable} is also set in the environment, which overrides .env. Unset it.`);
  if (settings.mode === "webhook")
    notes.push(
      `Feishu lets no scan choose webhook delivery. Under Events & Callbacks, set the request URL to this server's /hooks/${tenant}/${name}.`,
    );
  writeDotenv(withVariables(readDotenv(), variables));
  writeFileSync(file, document.toString({ lineWidth: 0 }));
  return notes;
}

/** The variable that the key already names, or else one that nothing uses. */
function variableFor(document: Document, path: string[], key: string): string {
  const own = /^\$\{\s*env\.(\w+)\s*\}$/.exec(String(document.getIn([...path, key])))?.[1];
  const usual = feishuSetup.variables[key] ?? key;
  const isTaken = readEnvironment()[usual] || String(document).includes(`env.${usual}`);
  return (
    own ??
    (isTaken
      ? [path[1], path[3] ?? [], usual]
          .flat()
          .join("_")
          .toUpperCase()
          .replace(/\W/g, "_")
          .replace(/^\d/, "_$&")
      : usual)
  );
}

function addAdmin(document: Document, path: string[], admins: string[], id: string | undefined): string {
  if (!id)
    return "Feishu did not say who scanned, so list your id under its admins. The console shows it once you have written to the bot.";
  const list = document.getIn([...path, "admins"]);
  if (admins.includes(id)) return `You (${id}) are one of its admins.`;
  // A list that came by an alias is another channel's too, so this one gets a copy.
  if (isSeq(list)) list.add(id);
  else document.setIn([...path, "admins"], [...admins, id]);
  return `You (${id}) are now one of its admins.`;
}
