// How Talaria hands a reply to a channel, and how a send fails.

import type { JsonObject } from "../text/json.ts";
import type { Localized } from "../text/locale.ts";
import type { Answer } from "./receiving.ts";

export interface Outgoing {
  markdown: string;
  address: JsonObject;
  sessionKey: string;
  /** Set when this text ends a turn. */
  answers?: { turnId: string; messageId: string; status: Answer["status"] };
  /** What the model had written when its turn was stopped. A preview that showed it should keep it. */
  unfinished?: string;
  buttons?: Button[];
  /** The ids that a `[Name](mention:ID)` in the text may notify. Any other shows as its name alone. */
  mentions?: string[];
}

/** A click counts as the clicking person's own `command`. */
export interface Button {
  label: string;
  command: string;
  /** Names a field beside it, whose text is added to the command. A platform with no fields sends the command alone. */
  field?: string;
}

export interface Delivery {
  /** The same on every attempt. */
  key: string;
  address: JsonObject;
  payload: JsonObject;
  createdAt: Date;
  /** For a payload made by `amend`, the receipt of the message to rewrite. */
  amends?: string;
  /** Set when an earlier attempt may have landed. `after` is the conversation's previous receipt. */
  retry?: { after: string | undefined; attempt: number };
  /** Whether this is still the newest attempt. Ask before undoing anything, since a later one may have used it. */
  isCurrent(): Promise<boolean>;
}

export class SendError extends Error {
  override readonly name = "SendError";

  /** A plug-in may have its own copy of this package, and so of this class. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    return value instanceof Error && value.name === "SendError" && "advice" in value;
  }

  constructor(
    message: string,
    readonly advice: {
      /** Trying again cannot help. The refusal is taken to concern only this message or its chat. */
      final?: boolean;
      /** With `final`: every chat would be refused, as for a revoked key. The channel then shows as down. */
      channelDown?: boolean;
      /** What the chat is told after a final error, in place of the general notice. */
      notice?: Localized;
      /** How long the platform asks to wait. */
      waitMs?: number;
      /** Nothing was tried, because the platform's rate is spent. */
      deferred?: boolean;
    } = {},
  ) {
    super(message);
  }
}
