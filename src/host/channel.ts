// Wraps a channel from outside. If it throws or hangs, only that send, request or turn fails, and names the plug-in.

import type { Channel, ChannelDefinition, ChatCapabilities, Preview } from "../sdk/channel.ts";
import type { Intake } from "../sdk/receiving.ts";
import { SendError } from "../sdk/sending.ts";
import { cleanDeep, messageOf } from "../text/clean.ts";
import type { JsonObject } from "../text/json.ts";
import type { Clock, Container } from "./container.ts";

const CALL_SECONDS = 120;
/** A hook may wait five minutes for an answer. */
const HOOK_SECONDS = 330;
/** The deadline of what a turn can do without, such as a name. */
const EXTRA_SECONDS = 5;
/**
 * If `render` throws, its error is stored under this key as the payload. The send then fails, and the operator
 * sees why.
 */
const UNRENDERED = "talaria/unrendered";

export function hostChannel(container: Container, definition: ChannelDefinition): ChannelDefinition {
  return {
    ...definition,
    open: async (settings, context) =>
      contained(
        container,
        await container.run("open", CALL_SECONDS, () => definition.open(settings, context)),
      ),
  };
}

/** PostgreSQL refuses NUL, so one such message would otherwise block a connection for good. */
function cleaning<Given extends Intake>(intake: Given): Given {
  return { ...intake, accept: (incoming) => intake.accept(cleanDeep(incoming)) };
}

/** A batch may be long, so a commit's deadline is only for the channel's own work between its messages. */
function untimed(intake: Intake, { excluding }: Clock): Intake {
  return {
    store: intake.store,
    accept: (incoming) => excluding(() => intake.accept(incoming)),
    withdraw: (ids) => excluding(() => intake.withdraw(ids)),
    withdrawThread: (thread) => excluding(() => intake.withdrawThread(thread)),
    kept: (which) => excluding(() => intake.kept(which)),
    deactivate: (userId) => excluding(() => intake.deactivate(userId)),
    activate: (userId) => excluding(() => intake.activate(userId)),
    carry: (...move) => excluding(() => intake.carry(...move)),
    revise: (ids, text) => excluding(() => intake.revise(ids, text)),
  };
}

/** A method bound to its object and to a deadline, or nothing if the channel lacks it. */
function timed<Args extends unknown[], Result>(
  container: Container,
  owner: object,
  method: ((...args: Args) => Promise<Result>) | undefined,
  seconds: number = CALL_SECONDS,
): ((...args: Args) => Promise<Result>) | undefined {
  return method && ((...args) => container.run(method.name, seconds, () => method.apply(owner, args)));
}

function rendered(container: Container, member: string, render: () => JsonObject[]): JsonObject[] {
  try {
    return container.runSync(member, render);
  } catch (error) {
    return [{ [UNRENDERED]: messageOf(error) }];
  }
}

function contained(container: Container, channel: Channel): Channel {
  const { listen, chat } = channel;
  const handle = timed(container, channel, channel.handle, HOOK_SECONDS);
  return {
    handle: handle && ((request, intake) => handle(request, cleaning(intake))),
    listen:
      listen &&
      ((lease) =>
        listen.call(channel, {
          ...lease,
          commit: (work) =>
            lease.commit((intake) =>
              container.inTransaction("a commit", (clock) => work(cleaning(untimed(intake, clock)))),
            ),
        })),
    render: (outgoing) => rendered(container, "render", () => [...channel.render(outgoing)]),
    async send(delivery) {
      const problem = delivery.payload[UNRENDERED];
      if (problem) throw new SendError(String(problem), { final: true });
      const receipt = await container.run("send", CALL_SECONDS, () => channel.send(delivery));
      return receipt === undefined || receipt === null ? null : String(receipt);
    },
    copies: timed(container, channel, channel.copies),
    retract: timed(container, channel, channel.retract),
    isInternal: timed(container, channel, channel.isInternal),
    memberships: timed(container, channel, channel.memberships),
    calls: timed(container, channel, channel.calls),
    api: channel.api,
    check: channel.check?.bind(channel),
    chat: chat && containedChat(container, chat),
  };
}

function containedChat(container: Container, chat: ChatCapabilities): ChatCapabilities {
  const { amend } = chat;
  const extra = <T>(work: () => T | Promise<T>): Promise<T | undefined> =>
    container.run("an extra", EXTRA_SECONDS, work).catch(() => undefined);
  return {
    acknowledge: timed(container, chat, chat.acknowledge),
    read: timed(container, chat, chat.read),
    upload: timed(container, chat, chat.upload),
    follow: timed(container, chat, chat.follow),
    locate: timed(container, chat, chat.locate),
    aliasesOf: timed(container, chat, chat.aliasesOf),
    isUnknown: timed(container, chat, chat.isUnknown),
    directory: timed(container, chat, chat.directory),
    members: timed(container, chat, chat.members),
    earlier: timed(container, chat, chat.earlier),
    mentions: chat.mentions,
    amend: amend && ((...given) => rendered(container, "amend", () => [amend.apply(chat, given)])[0] ?? {}),
    describe: async (address) => cleanDeep((await extra(() => chat.describe?.(address))) ?? {}),
    nameOf: (userId) => extra(() => chat.nameOf?.(userId)),
    preview:
      chat.preview &&
      ((turn) => {
        let preview: Preview | undefined;
        // `run` starts its work at once, so the preview exists by the first `show`.
        void extra(() => {
          preview = chat.preview?.(turn);
        });
        return {
          show: (text, tool) => void extra(() => preview?.show?.(text, tool)),
          end: (how) => extra(() => preview?.end(how)),
        };
      }),
  };
}
