// `talaria/testing`: what every channel must do, as cases for any test runner. See docs/reference/channel-plugins.md.
import type { ChannelDefinition } from "../channel.ts";
import { casesFor } from "./cases.ts";
import { type Platform, type Rig, type RigOptions, startRig } from "./rig.ts";

export type { Platform, SendFault, TestMessage } from "./rig.ts";

export interface ChannelContract {
  /** Run them one at a time. They share one server, which the first of them starts. */
  cases: { name: string; run(): Promise<void> }[];
  /** Stops the server and the platform. */
  close(): Promise<void>;
}

/** The cases run `channel` in a real server, between a scripted model and your stand-in for its platform. */
export function channelContract(
  channel: ChannelDefinition,
  startPlatform: () => Platform | Promise<Platform>,
  options: RigOptions = {},
): ChannelContract {
  let rig: Promise<Rig> | undefined;
  return {
    cases: casesFor(channel).map(([name, check]) => ({
      name,
      async run() {
        rig ??= startRig(channel, startPlatform, options);
        const started = await rig;
        await check(started, started.beginCase());
      },
    })),
    async close() {
      // A rig that failed to start has cleaned up, and its cases have reported why.
      await (await rig?.catch(() => undefined))?.close();
      rig = undefined;
    },
  };
}
