// Reads the operator's settings again: when asked, when another process was asked, and when a file changes.
import { randomUUID } from "node:crypto";
import pLimit from "p-limit";
import { SetupError } from "../config/error.ts";
import { type FilesRead, recordReads, stampOf } from "../config/files-read.ts";
import type { Config } from "../config/schema.ts";
import type { Applied } from "../kernel/tenants/registry.ts";
import type { Talaria } from "./talaria.ts";

const WATCH_MS = 500;
const RELOAD = "reload";

export interface SettingsSource {
  read(): Promise<Config>;
  /** The files that the settings in force came from. Without them, none is watched. */
  files?: FilesRead;
}

export interface Reloading {
  /** Reloads this process. It throws if the file as a whole cannot be used. */
  here(): Promise<Applied>;
  /** Also tells every other process to reload. The result is this one's. */
  everywhere(): Promise<Applied>;
  /** Starts to follow the files and the other processes. */
  follow(signal: AbortSignal): void;
}

export function reloading(talaria: Talaria, source: SettingsSource | undefined): Reloading {
  const { services, tenants } = talaria.kernel;
  const { log, signals, tasks } = services;
  const self = randomUUID();
  const oneAtATime = pLimit(1);
  let files = source?.files;

  const reload = async (): Promise<Applied> => {
    if (!source) throw new SetupError("This server was not started from a settings file.");
    const read: FilesRead = new Map();
    try {
      const result = await recordReads(read, async () => talaria.reload(await source.read()));
      log.info({ applied: result.applied.length, rejected: result.rejected.length }, "settings reloaded");
      return result;
    } catch (error) {
      log.error({ error }, "the settings were not reloaded; the old ones stay");
      // Any other failure, such as the database's, may pass. The files still count as changed, so it is tried again.
      if (!(error instanceof SetupError)) read.clear();
      throw error;
    } finally {
      if (files && read.size) files = read;
    }
  };
  const here = (): Promise<Applied> => oneAtATime(reload);
  const quietly = (): Promise<unknown> => here().catch(() => undefined);

  // Polling also works on network and container mounts, which send no events.
  let lastChange = "";
  const look = async (): Promise<void> => {
    if (!files || oneAtATime.activeCount || !tenants.deployment().server.watch_files) return;
    const change = [...files]
      .flatMap(([file, stamp]) => (stampOf(file) === stamp ? [] : stampOf(file)))
      .join();
    // A file that is still being written is left until it has been the same twice.
    const settled = change !== "" && change === lastChange;
    lastChange = settled ? "" : change;
    if (settled) await quietly();
  };

  return {
    here,
    everywhere() {
      signals.publish(RELOAD, self);
      return here();
    },
    follow(signal) {
      const stop = signals.subscribe(
        RELOAD,
        (sender) => sender === self || void tasks.run("reloading", quietly),
      );
      signal.addEventListener("abort", stop);
      if (files) tasks.repeat("watching the settings", WATCH_MS, signal, look);
    },
  };
}
