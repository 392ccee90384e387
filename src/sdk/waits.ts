// A call that waits for someone: an approver, the asker, or a person who knows the answer.

import type { JsonObject } from "../text/json.ts";
import type { Button } from "./sending.ts";
import type { Tenant } from "./tenant.ts";
import type { ConversationKey, Place } from "./turn.ts";

export type WaitOutcome = "approved" | "denied" | "withdrawn" | "expired";

export interface Wait extends Pick<ConversationKey, "agent" | "channel" | "sessionKey"> {
  id: string;
  kind: string;
  /** A short name for people to type, as in `/approve CODE`. */
  code: string;
  conversationId: string;
  turnId: string;
  tool: string;
  input: JsonObject;
  /** Whose call it is. */
  person: string | null;
  speaker: string | null;
  /** What they had said. */
  asked: string;
  /** The other conversations that it was posted in. */
  postedIn: string[];
  status: "pending" | WaitOutcome;
  decidedBy: string | null;
  /** The words that came with the decision. */
  reason: string | null;
  createdAt: Date;
  expiresAt: Date;
}

export interface WaitRequest<Settings = unknown> {
  /** Tells this plug-in's waits from others', such as `approval`. */
  kind: string;
  /** After this long it is settled as `expired`. */
  seconds: number;
  /** What the model is told meanwhile. */
  note?: string;
  /** Tells people of it, in the transaction that stores it. */
  announce(tx: Tenant<Settings>, wait: NewWait): Promise<unknown>;
}

export interface NewWait extends Pick<Wait, "id" | "code" | "asked"> {
  /** Posts a request. When the wait ends, its buttons give way to the outcome. */
  post(place: Place, markdown: string, buttons?: Button[]): Promise<void>;
}

export interface Decision {
  outcome: WaitOutcome;
  /** Who decided, for the audit log. */
  by: string;
  /** Their name, for the chat. */
  name?: string;
  reason?: string;
  /** What its requests then show, in place of who decided. */
  note?: string;
  /** The id of a conversation that gets a reply of its own, and so needs no notice. */
  told?: string;
}

/** Talaria ends a wait by itself on `/stop`, at its deadline, and when its person leaves or is erased. */
export interface Waits {
  /** Returns the waits of a kind that are pending, oldest first, or with `settled` the latest 20 that are not. */
  list(filter: {
    kind: string;
    code?: string;
    person?: string;
    conversationId?: string;
    settled?: boolean;
  }): Promise<Wait[]>;
  /** Ends a wait and takes its call up again. Only the first decision counts, and any other returns false. */
  settle(id: string, decision: Decision): Promise<boolean>;
}
