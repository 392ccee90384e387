// How a plug-in calls a channel's platform, under that channel's credentials and pacing.

import type { z } from "zod";
import type { Rate } from "./channel.ts";
import type { DeviceFlow } from "./connections.ts";
import { Unavailable } from "./source.ts";

export interface PlatformCall {
  /** Under the API's root. Each `{}` stands for one of `ids` in turn, and a rate is counted for each such path. */
  path: string;
  ids?: readonly string[];
  query?: Record<string, string | undefined>;
  /** With one, the call is a POST. */
  body?: object;
  method?: "PATCH" | "DELETE";
  /** A person's token, in place of the bot's. If the platform refuses it, the call throws `SignInNeeded`. */
  token?: string;
  /** It is not safe to do twice, so it is repeated only if the platform asks to slow down. */
  once?: boolean;
  /** All processes share it. The default is the platform's usual rate. */
  rate?: Rate;
  /** The platform's error codes that mean no, each with advice for the operator or `""`. Other errors are retried. */
  refusals?: Record<number, string>;
  /** Each request adds one to it, pages and retries included. */
  meter?: { calls: number };
  signal?: AbortSignal;
}

/** It throws `Denied` for a refusal. A call may be repeated, unless it says `once`. */
export interface PlatformApi {
  /** The platform's address. */
  origin: string;
  /** Names the app there, as a connector's `address`. */
  app: string;
  /** How a person lets the app act for them. */
  signIn: DeviceFlow;
  /** Returns the answer's data. */
  get<T>(call: PlatformCall, shape: z.ZodType<T>): Promise<T>;
  /** Yields the items under `field` of every page. */
  pages<T>(call: PlatformCall, field: string, item: z.ZodType<T>): AsyncGenerator<T>;
  all<T>(call: PlatformCall, field: string, item: z.ZodType<T>): Promise<T[]>;
  download(call: PlatformCall, maxBytes: number): Promise<Buffer>;
}

/** The platform has said no to this object or, if `lacksScope`, to all of its kind. */
export class Denied extends Unavailable {
  override name = "Denied";

  static override [Symbol.hasInstance](value: unknown): boolean {
    return value instanceof Error && value.name === "Denied";
  }

  constructor(
    message: string,
    readonly lacksScope: boolean,
  ) {
    super(message);
  }
}
