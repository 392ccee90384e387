import { z } from "zod";
import { remember } from "../remember.ts";
import { isRefusal, type ZulipApi } from "./api.ts";
import { type ZulipMessage, type ZulipUser, zulipUser } from "./parse.ts";

export interface People {
  me(): Promise<ZulipUser>;
  /** No field of a message says whether a bot sent it. Its sender's address decides if Zulip will not tell. */
  isHuman(userId: number, message?: ZulipMessage): Promise<boolean>;
  /** Known once `isHuman` has looked the user up. */
  emailOf(userId: number): string | undefined;
}

/** Every bot's address has this form, but for the e-mail gateway's. */
const BOT_ADDRESS = /-bot@|^emailgateway@/i;
/** The server's own bots, such as the e-mail gateway, belong to this organisation. */
const SYSTEM_REALM = "zulipinternal";

export function zulipPeople(api: ZulipApi): People {
  const users = new Map<number, ZulipUser | undefined>();
  const me = remember(async () => zulipUser.parse(await api.call("GET", "/users/me")));
  const lookUp = async (userId: number): Promise<ZulipUser | undefined> => {
    try {
      return z.object({ user: zulipUser }).parse(await api.call("GET", `/users/${userId}`)).user;
    } catch (error) {
      // System bots belong to no organisation, and a guest's bot may see only some people.
      if (!isRefusal(error)) throw error;
      return undefined;
    }
  };
  return {
    me,
    async isHuman(userId, message) {
      if (message?.sender_realm_str === SYSTEM_REALM || userId === (await me()).user_id) return false;
      if (!users.has(userId)) users.set(userId, await lookUp(userId));
      const user = users.get(userId);
      return user ? !user.is_bot : !!message && !BOT_ADDRESS.test(message.sender_email);
    },
    emailOf: (userId) => users.get(userId)?.email,
  };
}
