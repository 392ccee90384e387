// `/connect` and `/disconnect`.

import { and, eq, gt } from "drizzle-orm";
import {
  type Command,
  type CommandContext,
  type Connector,
  isChat,
  sourceOf,
  type Tenant,
} from "../../sdk/index.ts";
import { messageOf, readCode, translate } from "../../sdk/text.ts";
import { complete, dmOf, invite, isOpenTo } from "./links.ts";
import { bindingOf } from "./sealed.ts";
import { type Listed, listConnections, release, remove } from "./store.ts";
import { connectionLinks, connections } from "./tables.ts";
import { t } from "./words.ts";

const MAX_LISTED = 200;

export const connectCommands: Command[] = [
  { name: "connect", help: t.inEveryLocale("help.connect"), followsUp: true, run: connect },
  {
    name: "disconnect",
    help: t.inEveryLocale("help.disconnect"),
    immediate: true,
    followsUp: true,
    run: disconnect,
  },
];

const wordsIn = (args: string): string[] => args.normalize("NFKC").replaceAll("`", " ").trim().split(/\s+/);

/** Returns the name that was meant, in whatever case it was typed. */
function among(names: string[], typed: string): string | undefined {
  return (
    names.find((name) => name === typed) ?? names.find((name) => name.toLowerCase() === typed.toLowerCase())
  );
}

function connectionsOf(tenant: Tenant, person: string): Promise<Listed[]> {
  return listConnections(tenant, eq(connections.person, person), MAX_LISTED);
}

function namesFor({ connectors }: Tenant, person: string): string[] {
  return [...connectors.values()].flatMap((connector) => (isOpenTo(connector, person) ? connector.name : []));
}

async function overview(tenant: Tenant, person: string): Promise<string> {
  const { locale } = tenant;
  const held = await connectionsOf(tenant, person);
  const lines = [...new Set([...namesFor(tenant, person), ...held.map(({ name }) => name)])].map((name) => {
    const found = held.find((one) => one.name === name);
    return `- \`${name}\`: ${t(locale, found ? (found.lapsed ? "state.lapsed" : "state.connected") : "state.none")}`;
  });
  return lines.length ? `${lines.join("\n")}\n\n${t(locale, "usage")}` : t(locale, "nothing");
}

async function connect(context: CommandContext): Promise<Awaited<ReturnType<Command["run"]>>> {
  const { tenant, conversation, actor, args, cite } = context;
  const { locale } = tenant;
  const { person } = actor;
  if (!person || !isChat(conversation)) return t(locale, "chatOnly");
  cite(sourceOf.person(person));
  const [typed = "", ...rest] = wordsIn(args);
  if (!typed) return overview(tenant, person);
  const connector = tenant.connectors.get(among(namesFor(tenant, person), typed) ?? "");
  if (!connector) return `${t(locale, "unknown")}\n\n${await overview(tenant, person)}`;
  if (rest.length)
    return (tx) => claim({ ...context, tenant: tx }, connector, person, readCode(rest.join("")));
  try {
    const place = conversation.kind === "dm" ? context.place : await dmOf(context, person);
    const { text, buttons, save } = await invite(tenant, connector, person);
    return async (tx) => {
      await save(tx, place);
      if (conversation.kind === "dm" && !buttons) return text;
      await tx.send(place, text, { buttons, sources: [sourceOf.person(person)] });
      return conversation.kind === "dm" ? "" : t(locale, "sentToDm");
    };
  } catch (error) {
    tenant.log.error({ error, connector: connector.name }, "a sign-in could not be started");
    return t(locale, "noLink", {
      name: connector.name,
      reason: translate(locale, messageOf(error)).replaceAll("`", "'"),
    });
  }
}

async function claim(
  { tenant: tx, conversation }: CommandContext,
  connector: Connector,
  person: string,
  code: string,
): Promise<string> {
  const { name } = connector;
  const { tenant, binding, expiresAt } = connectionLinks;
  const [link] = await tx.db
    .select()
    .from(connectionLinks)
    .where(
      and(
        eq(tenant, tx.name),
        eq(connectionLinks.name, name),
        eq(connectionLinks.code, code),
        eq(binding, bindingOf(connector)),
        gt(expiresAt, tx.now()),
      ),
    );
  if (link?.grantId && link.person === person) {
    await complete(tx, connector, person, link.grantId, conversation.id);
    return t(tx.locale, "connected", { name });
  }
  // The link's owner may have read it here, and could take the account of whoever signed in.
  if (link?.grantId && conversation.kind !== "dm") {
    await tx.db.delete(connectionLinks).where(eq(connectionLinks.id, link.id));
    await release(tx, [link.grantId]);
  }
  return t(tx.locale, "badCode", { name });
}

async function disconnect({ tenant, actor: { person = "" }, args }: CommandContext): Promise<string> {
  const { locale } = tenant;
  const [typed = ""] = wordsIn(args);
  const held = await connectionsOf(tenant, person);
  const name = among([...held.map((one) => one.name), ...namesFor(tenant, person)], typed);
  if (!name) return [...(typed ? [t(locale, "unknown")] : []), await overview(tenant, person)].join("\n\n");
  const ended = await remove(tenant, person, name);
  for (const id of ended) await tenant.audit(person, "connection.delete", id);
  return t(locale, ended.length ? "disconnected" : "notConnected", { name });
}
