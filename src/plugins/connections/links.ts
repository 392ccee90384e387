// Starts a sign-in, and completes it. A link is posted only in its person's DM.

import { randomBytes, randomUUID } from "node:crypto";
import { and, desc, inArray, isNull } from "drizzle-orm";
import {
  type Button,
  type ChatContext,
  type Connector,
  type Place,
  type SignInNeeded,
  splitPerson,
  type Tenant,
  type TenantSettings,
} from "../../sdk/index.ts";
import { newCode, sha256 } from "../../sdk/text.ts";
import { askProvider } from "./provider.ts";
import { bindingOf } from "./sealed.ts";
import { adopt, findGrant, findSharedGrant, theirs } from "./store.ts";
import { connectionLinks } from "./tables.ts";
import { t } from "./words.ts";

export const LINK_SECONDS = 600;
const MAX_LINKS = 3;

/** A call waits for at most two sign-ins, such as the first and one for more scopes. Each has a kind of its own. */
export const waitKinds = (name: string): string[] => [`connection.${name}`, `reconnection.${name}`];

export interface Invitation {
  text: string;
  buttons?: Button[];
  /** Stores the link. Post `text` in the same transaction. */
  save(tx: Tenant, place: Place): Promise<unknown>;
}

/** Returns what the operator must set before anyone can connect. */
function setupProblem({ server }: TenantSettings, { name, device }: Connector): string | undefined {
  if (!server.keepsSecrets) return `Nobody can connect ${name} until the operator sets server.secret_key.`;
  if (!device && !server.publicUrl)
    return `Nobody can connect ${name} until the operator sets server.public_url.`;
  return undefined;
}

export function setupProblems(tenant: TenantSettings): string[] {
  return [...tenant.connectors.values()].flatMap((connector) => setupProblem(tenant, connector) ?? []);
}

export function isOpenTo({ channel }: Connector, person: string): boolean {
  return !channel || splitPerson(person).channel === channel;
}

/** Returns the actor's DM, under the agent that they are talking to. */
export function dmOf({ tenant, conversation }: ChatContext, person: string): Promise<Place> {
  const { channel, agent } = conversation;
  return tenant.conversations.locate({ channel, person: splitPerson(person).id }, agent);
}

/** Asks the provider for a way to sign in, so it belongs in no transaction. */
export async function invite(
  tenant: Tenant,
  connector: Connector,
  person: string,
  refusal?: SignInNeeded,
): Promise<Invitation> {
  const { name, device } = connector;
  const { locale } = tenant;
  const problem = setupProblem(tenant, connector);
  if (problem) throw new Error(problem);
  const id = randomUUID();
  const after = (seconds: number): Date => new Date(tenant.now().getTime() + seconds * 1000);
  const saving =
    (seconds: number, fields: Partial<typeof connectionLinks.$inferInsert>): Invitation["save"] =>
    async (tx, { conversationId, address }) => {
      // Each of Feishu's links is polled, so asking again and again must not spend the app's calls.
      const unused = and(theirs(connectionLinks, tx, person, name), isNull(connectionLinks.grantId));
      const older = tx.db
        .select({ id: connectionLinks.id })
        .from(connectionLinks)
        .where(unused)
        .orderBy(desc(connectionLinks.expiresAt))
        .offset(MAX_LINKS - 1);
      await tx.db.delete(connectionLinks).where(inArray(connectionLinks.id, older));
      await tx.db.insert(connectionLinks).values({
        ...{
          id,
          tenant: tx.name,
          person,
          name,
          binding: bindingOf(connector),
          place: { conversationId, address },
        },
        dueAt: after(fields.pollSeconds ?? seconds),
        expiresAt: after(seconds),
        ...fields,
      });
    };

  const had = await findGrant(tenant, connector, person);
  const elsewhere = had ? undefined : await findSharedGrant(tenant, connector, person);
  if (elsewhere) {
    const code = newCode();
    return {
      text: t(locale, "consent", { name, code, team: tenant.name }),
      buttons: [{ label: t(locale, "allow"), command: `/connect ${name} ${code}` }],
      save: saving(LINK_SECONDS, { code, grantId: elsewhere.id }),
    };
  }
  const asked = [...(had?.scopes ?? []), ...(refusal?.scopes ?? [])];
  const why = t(locale, refusal?.lacksScope ? "why.scopes" : had && refusal ? "why.lapsed" : "why.first", {
    name,
  });
  if (device) {
    const scopes = [...new Set([...(device.scopes ?? []), ...asked])];
    const { url, deviceCode, seconds, pollSeconds } = await askProvider((signal) =>
      device.begin(scopes, signal),
    );
    return {
      text: [why, url, t(locale, "link.device", { count: Math.max(1, Math.floor(seconds / 60)) })].join(
        "\n\n",
      ),
      save: saving(seconds, {
        sealed: tenant.secrets.seal(deviceCode, id),
        pollSeconds: Math.max(1, Math.ceil(pollSeconds)),
      }),
    };
  }
  const state = randomBytes(24).toString("hex");
  const { begin } = await import("./oauth.ts");
  const started = await askProvider((signal) => begin(tenant, connector, { state, asked }, signal));
  return {
    text: [why, `${tenant.server.publicUrl}/connect/${state}`, t(locale, "link.oauth")].join("\n\n"),
    save: saving(LINK_SECONDS, {
      digest: sha256(state),
      sealed: tenant.secrets.seal(JSON.stringify(started), id),
    }),
  };
}

/**
 * Gives the person their grant, and takes up the calls that waited for it. Returns whether any did. `told` is a
 * conversation that gets a reply of its own. The transaction must hold the lock across conversations.
 */
export async function complete(
  tx: Tenant,
  connector: Connector,
  person: string,
  grantId: string,
  told?: string,
): Promise<boolean> {
  const { name } = connector;
  const note = t(tx.locale, "connected", { name });
  let waited = false;
  for (const kind of waitKinds(name))
    for (const { id } of await tx.waits.list({ kind, person }))
      waited = (await tx.waits.settle(id, { outcome: "approved", by: person, note, told })) || waited;
  await adopt(tx, connector, person, grantId);
  return waited;
}
