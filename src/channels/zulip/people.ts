import { z } from "zod";
import { remember } from "../remember.ts";
import { type ZulipApi, ZulipError } from "./api.ts";
import { type ZulipUser, zulipUser } from "./parse.ts";

export interface People {
  me(): Promise<ZulipUser>;
  /** No field of a message says whether a bot sent it. */
  isHuman(userId: number): Promise<boolean>;
}

export function zulipPeople(api: ZulipApi): People {
  const humans = new Map<number, boolean>();
  const me = remember(async () => zulipUser.parse(await api.call("GET", "/users/me")));
  const lookUp = async (userId: number): Promise<boolean> => {
    if (userId === (await me()).user_id) return false;
    try {
      return !z.object({ user: zulipUser }).parse(await api.call("GET", `/users/${userId}`)).user.is_bot;
    } catch (error) {
      // System bots belong to no organisation, so they cannot be looked up.
      if (error instanceof ZulipError && error.code === "BAD_REQUEST") return false;
      throw error;
    }
  };
  return {
    me,
    async isHuman(userId) {
      const human = humans.get(userId) ?? (await lookUp(userId));
      humans.set(userId, human);
      return human;
    },
  };
}
