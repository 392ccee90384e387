import { z } from "zod";
import { remember } from "../remember.ts";
import { type ZulipApi, ZulipError } from "./api.ts";
import { type ZulipUser, zulipUser } from "./parse.ts";

export interface People {
  me(): Promise<ZulipUser>;
  /** No field of a message says whether a bot sent it. */
  isHuman(userId: number): Promise<boolean>;
  /** Known once `isHuman` has looked the user up. */
  emailOf(userId: number): string | undefined;
}

export function zulipPeople(api: ZulipApi): People {
  const users = new Map<number, ZulipUser | null>();
  const me = remember(async () => zulipUser.parse(await api.call("GET", "/users/me")));
  const lookUp = async (userId: number): Promise<ZulipUser | null> => {
    if (userId === (await me()).user_id) return null;
    try {
      return z.object({ user: zulipUser }).parse(await api.call("GET", `/users/${userId}`)).user;
    } catch (error) {
      // System bots belong to no organisation, so they cannot be looked up.
      if (error instanceof ZulipError && error.code === "BAD_REQUEST") return null;
      throw error;
    }
  };
  return {
    me,
    async isHuman(userId) {
      if (!users.has(userId)) users.set(userId, await lookUp(userId));
      return users.get(userId)?.is_bot === false;
    },
    emailOf: (userId) => users.get(userId)?.email,
  };
}
