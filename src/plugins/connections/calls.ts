// What happens to a call that needs a person's account: it moves to their DM, and there waits until they have signed in.

import { Interruption, isChat, type PendingCall, SignInNeeded, type Wait } from "../../sdk/index.ts";
import { messageOf } from "../../sdk/text.ts";
import { isAlreadyWaiting } from "../approvals/index.ts";
import { invite, isOpenTo, waitKinds } from "./links.ts";
import { moveToDm } from "./move.ts";
import { prompt } from "./prompts.ts";
import { expectToken, isOwnDm } from "./use.ts";

/** This outlasts a link, so that the work also goes on after a second one. */
const WAIT_SECONDS = 3600;

const askedFor = (): Set<string> => new Set();

async function waitsOf(call: PendingCall, name: string): Promise<(Wait | undefined)[]> {
  return call.resumed ? Promise.all(waitKinds(name).map((kind) => call.waited(kind))) : [];
}

/** Runs before approvals, so that nobody is asked about a call that could not run here. */
export async function admit(call: PendingCall): Promise<string | undefined> {
  const { turn, tool } = call;
  const name = tool.connector;
  if (name === undefined) return;
  const connector = turn.tenant.connectors.get(name);
  const { person } = turn.actor;
  if (!connector) throw new Error(`No plug-in has a connector named ${name}.`);
  if (!person || !isChat(turn.conversation) || !isOpenTo(connector, person))
    return prompt("nobody", { name });
  if (!(await isOwnDm(turn))) return moveToDm(call, person);
  if ((await waitsOf(call, name)).some((wait) => wait && wait.status !== "approved"))
    return prompt("not-connected", { name });
  await expectToken(turn, name);
}

/** Has a call whose token was missing or refused wait for a sign-in. */
export async function awaitSignIn(call: PendingCall, error: unknown): Promise<void> {
  const { turn, tool } = call;
  const { tenant, actor } = turn;
  const connector = tenant.connectors.get(tool.connector ?? "");
  if (!(error instanceof SignInNeeded) || !connector || !actor.person) return;
  const { name } = connector;
  const earlier = await waitsOf(call, name);
  const kind = waitKinds(name).find((_, index) => !earlier[index]);
  if (!kind) throw new Error(prompt("still-refused", { name }));
  if (turn.once(askedFor).has(name)) throw new Error(prompt("behind", { name }));
  turn.once(askedFor).add(name);
  try {
    for (const other of waitKinds(name))
      if (await isAlreadyWaiting(call, other)) throw new Error(prompt("already-waiting", { name }));
    const { text, buttons, save } = await invite(tenant, connector, actor.person, error).catch(
      (cause: unknown) => {
        tenant.log.error({ error: cause, connector: name }, "a sign-in could not be started");
        throw new Error(prompt("no-link", { name, reason: messageOf(cause) }), { cause });
      },
    );
    return call.wait({
      ...{ kind, seconds: WAIT_SECONDS, note: prompt("waiting", { name }) },
      announce: (tx, { post }) => save(tx, turn.place).then(() => post(turn.place, text, buttons)),
    });
  } catch (cause) {
    if (!(cause instanceof Interruption)) turn.once(askedFor).delete(name);
    throw cause;
  }
}
