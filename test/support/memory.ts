// Ways to make a world's agent remember, and to see what reaches its model.
import { randomUUID } from "node:crypto";
import { expect } from "vitest";
import type { FeishuSay } from "../stand-ins/feishu-events.ts";
import type { World } from "./world.ts";

/** Where someone speaks. `to` is `tenant/channel`. */
export type Spot = FeishuSay & { to?: string };

export const dm = (user: string, to?: string): Spot => ({ user, to });
export const group = (chat: string, user = "ou_alice", thread?: string): Spot => ({
  chat,
  user,
  thread,
  group: true,
});
export const groupKey = (chat: string) => `agent:main:feishu:lark:group:${chat}`;
export const dmKey = (user: string) => `agent:main:feishu:lark:dm:oc_dm_${user}`;

export function memoryKit(world: World) {
  const say = ({ to, ...spot }: Spot, text: string) => world.feishuAsk({ ...spot, text }, to);
  /** One turn. Returns its last request. The model's words hold nothing of the user's. */
  const turn = async (spot: Spot, text: string, call?: { name: string; input: object }) => {
    const [mark, before] = [randomUUID().replaceAll("-", ""), world.model.script];
    world.model.script = async (seen) => {
      const move = await before(seen);
      if (move || !seen.text.includes(mark)) return move;
      return call && seen.results.length === 0 ? { calls: [call] } : "Fine.";
    };
    await say(spot, `${text} ${mark}`);
    world.model.script = before;
    return world.model.requests.findLast((seen) => seen.text.includes(mark))!;
  };
  const call = async (spot: Spot, name: string, input: object) =>
    (await turn(spot, "go", { name, input })).results[0]!;
  return {
    say,
    call,
    /** The request that a message leads to. */
    seen: (spot: Spot, text = "hello") => turn(spot, text),
    async save(spot: Spot, content: string, target = "memory") {
      const result = await call(spot, "memory", { action: "add", target, content });
      expect(result.isError, result.text).toBe(false);
    },
    /** Adds a note through the API. */
    async post(fields: object, key?: string) {
      const { status, body } = await world.api("POST", "/memories", fields, key);
      expect(status, JSON.stringify(body)).toBe(201);
      return body;
    },
    list: async (query: Record<string, string>, key?: string): Promise<any[]> =>
      (await world.api("GET", `/memories?${new URLSearchParams(query)}`, undefined, key)).body.items,
    async search(audience: string, q: string, more = {}, key?: string): Promise<any[]> {
      const { status, body } = await world.api(
        "GET",
        `/search?${new URLSearchParams({ audience, q, ...more })}`,
        undefined,
        key,
      );
      expect(status, JSON.stringify(body)).toBe(200);
      return body.items;
    },
    /** The tables in which any row holds this word. */
    async tablesHolding(word: string) {
      const tables = await world.sql(
        "select tablename from pg_tables where schemaname = 'talaria' order by 1",
      );
      const holding = [];
      for (const { tablename } of tables) {
        const found = await world.sql(
          `select from talaria.${tablename} t where t::text ilike '%${word}%' limit 1`,
        );
        if (found.length) holding.push(tablename);
      }
      return holding;
    },
  };
}
