// Events carry no names. The contact API has them, if the app has its scopes.
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { FeishuError } from "./api.ts";
import type { Feishu } from "./post.ts";

const KEEP_MS = 6 * 3600_000;
const REST_MS = 10 * 60_000;
/** A turn waits no longer for a name. One that comes later serves the next turn. */
const PATIENCE_MS = 1500;
const MAX_NAMES = 20_000;
/** This user is outside the app's range, which says nothing of the others. */
const OUT_OF_RANGE = [41050, 40004, 99992351, 99992361];

const found = z.object({ data: z.object({ user: z.object({ name: z.string() }) }) });

export interface Names {
  /** Makes no call. */
  known(openId: string): string | undefined;
  find(openId: string): Promise<string | undefined>;
}

interface Entry {
  until: number;
  name?: string;
  waited?: Promise<unknown>;
}

export function feishuNames({ api, log, now }: Feishu): Names {
  const entries = new Map<string, Entry>();
  let restUntil = 0;
  const fresh = (openId: string) => {
    const entry = entries.get(openId);
    return entry && entry.until > now().getTime() ? entry : undefined;
  };
  const lookUp = async (openId: string): Promise<string | undefined> => {
    try {
      const body = await api.call(
        "GET",
        `/contact/v3/users/${encodeURIComponent(openId)}?user_id_type=open_id`,
      );
      return found.parse(body).data.user.name;
    } catch (error) {
      if (error instanceof FeishuError && OUT_OF_RANGE.includes(error.code ?? 0)) return undefined;
      if (!restUntil)
        log.info({ error }, "speakers go by their ids: names need the scope contact:user.base:readonly");
      restUntil = now().getTime() + REST_MS;
      entries.delete(openId);
      return undefined;
    }
  };
  return {
    known: (openId) => fresh(openId)?.name,
    async find(openId) {
      if (!fresh(openId) && now().getTime() >= restUntil) {
        if (entries.size >= MAX_NAMES) entries.clear();
        const entry: Entry = { until: now().getTime() + KEEP_MS };
        const named = lookUp(openId).then((name) => Object.assign(entry, { name }));
        entry.waited = Promise.race([named, sleep(PATIENCE_MS, undefined, { ref: false })]);
        entries.set(openId, entry);
      }
      await fresh(openId)?.waited;
      return fresh(openId)?.name;
    },
  };
}
