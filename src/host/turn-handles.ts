// The handles on a chat and on a turn. Each plug-in gets its own in every turn, so they must be cheap to make.

import { laterDetail } from "../kernel/chat.ts";
import { documentsAmong } from "../kernel/conversations/drawn-on.ts";
import { overheardBy } from "../kernel/runner/opening.ts";
import { closedAmong, readBy } from "../kernel/runner/withhold.ts";
import type { ChatContext, Message, Turn } from "../kernel/types.ts";
import type * as api from "../sdk/index.ts";
import { agentView } from "./agents.ts";
import { attachedTo, attacherFor } from "./attachments.ts";
import { conversationView } from "./conversations.ts";
import type { Handles } from "./handles.ts";

function messageView({ id, text, person, speaker, seq, detail }: Message): api.Message {
  return { id, text, person, speaker, seq, relayed: !!detail.relayed, extra: detail.extra ?? {} };
}

class ChatHandle implements api.ChatContext {
  readonly #context: ChatContext;
  tenant: api.Tenant;
  agent: api.Agent;
  conversation: api.Conversation;
  overhears: boolean;
  declare messages: api.Message[];
  declare actor: api.Actor;
  declare place: api.Place;

  /**
   * Messages may join a running turn, and the actor's name may arrive late, so these are read anew each time. They
   * are own properties, so that a spread copies them. Getters in a literal would keep each turn from being collected.
   */
  static readonly #LIVE: [string, PropertyDescriptor & ThisType<ChatHandle>][] = Object.entries({
    messages(this: ChatHandle): api.Message[] {
      return this.#context.messages.map(messageView);
    },
    actor(this: ChatHandle): api.Actor {
      const { actor, messages } = this.#context;
      const { person, name, admin } = actor;
      const { aliases = [], control } = messages.at(-1)?.detail ?? {};
      const mayTeach = messages.every(({ detail }) => detail.mayTeach !== false);
      return { person, name, admin, aliases, mayTeach, mayControl: admin || control !== "asker" };
    },
    place(this: ChatHandle): api.Place {
      const { conversation, messages } = this.#context;
      return { conversationId: conversation.id, address: messages.at(-1)?.detail.address ?? {} };
    },
  }).map(([name, get]) => [name, { get, enumerable: true }]);

  constructor(context: ChatContext, handles: Handles) {
    this.#context = context;
    this.tenant = handles.tenant(context.tenant);
    this.agent = agentView(context.tenant, context.agent);
    this.conversation = conversationView(context.conversation);
    this.overhears = !!context.messages.at(-1)?.detail.observe;
    for (const [name, getter] of ChatHandle.#LIVE) Object.defineProperty(this, name, getter);
  }

  mandate = (): api.Mandate => {
    const { person = null, name = null } = this.#context.actor;
    const { address, ...rights } = laterDetail(this.#context);
    const detail = JSON.stringify({ ...rights, address: address && { ...address, detached: true } });
    return { person, speaker: name, detail: JSON.parse(detail) };
  };
}

export function chatHandle(context: ChatContext, handles: Handles): api.ChatContext {
  return new ChatHandle(context, handles);
}

export function turnHandle(turn: Turn, plugin: api.Plugin, handles: Handles): api.Turn {
  const { id, signal, history, steps, resumed } = turn;
  let made: Map<() => unknown, unknown> | undefined;
  const members: Omit<api.Turn, keyof api.ChatContext> = {
    id,
    signal,
    history,
    steps,
    resumed,
    seenSeq: turn.conversation.observedSeq,
    continues: turn.messages[0]?.detail.resume?.turnId,
    once<T>(make: () => T) {
      made ??= new Map();
      if (!made.has(make)) made.set(make, make());
      return made.get(make) as T;
    },
    lastSystemPrompt: turn.conversation.prefix?.system ?? "",
    model: (purpose) => turn.model(purpose, turn.agent.llm_config),
    connection(name) {
      const keeper = turn.tenant.plugins.find(({ hooks }) => hooks?.connectionOf)?.hooks?.connectionOf;
      if (!keeper) throw new Error("No plug-in keeps people's connections.");
      return keeper(turn, name);
    },
    commit: (work) => handles.opened((writes) => turn.commit(writes), work),
    drawsOn: async () => documentsAmong(turn.tenant, await readBy(turn)),
    closedAmong: (sources) => closedAmong(turn, sources),
    attached: () => attachedTo(turn),
    attach: attacherFor(turn),
    overheard: async () => (await overheardBy(turn)).map(messageView),
    query(query) {
      if (!plugin.migrations) throw new Error("Only a plug-in with migrations may run SQL.");
      return turn.query(query);
    },
  };
  return Object.assign(chatHandle(turn, handles), members);
}
