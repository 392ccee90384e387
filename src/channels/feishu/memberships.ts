// What Feishu's people belong to, and which chats are the organisation's own, for the readers of documents.
import pLimit from "p-limit";
import {
  type Channel,
  type ChannelContext,
  cached,
  Denied,
  type PlatformApi,
  RIGHTS_MS,
  z,
} from "../../sdk/index.ts";
import { messageOf } from "../../sdk/text.ts";

const CHATS_AT_ONCE = 8;

const user = z.object({
  user: z.object({
    user_id: z.string().nullish(),
    union_id: z.string().nullish(),
    department_ids: z.array(z.string()).nullish(),
  }),
});

export function feishuMemberships(
  api: PlatformApi,
  { now, log }: ChannelContext,
): Pick<Channel, "memberships" | "isInternal"> {
  const unresolved = (what: string, error: unknown): string[] => {
    log.warn(`Some documents may be withheld, as ${what} could not be read: ${messageOf(error)}`);
    return [];
  };
  /** A refusal is kept like any answer. After any other failure the next question asks again. */
  const lookUp = (
    what: string,
    load: (id: string) => Promise<string[]>,
  ): ((id: string) => Promise<string[]>) => {
    const find = cached(now, RIGHTS_MS, (id) =>
      load(id).catch((error: unknown) =>
        error instanceof Denied ? unresolved(`${what} ${id}`, error) : Promise.reject(error),
      ),
    );
    return (id) => find(id).catch((error: unknown) => unresolved(`${what} ${id}`, error));
  };

  const membersOf = lookUp("the members of", async (chatId) => {
    const call = {
      path: "/im/v1/chats/{}/members",
      ids: [chatId],
      query: { member_id_type: "open_id", page_size: "100" },
    };
    return (await api.all(call, "items", z.object({ member_id: z.string() }))).map(
      ({ member_id }) => member_id,
    );
  });
  /** A person's other ids and their departments. */
  const contactOf = lookUp("the departments of", async (openId) => {
    const query = { user_id_type: "open_id", department_id_type: "open_department_id" };
    const found = (await api.get({ path: "/contact/v3/users/{}", ids: [openId], query }, user)).user;
    return [found.user_id, found.union_id, ...(found.department_ids ?? [])].flatMap((id) => id || []);
  });
  const departmentsAbove = lookUp("the departments above", async (department_id) => {
    const query = { department_id, department_id_type: "open_department_id", page_size: "50" };
    const item = z.object({ open_department_id: z.string() });
    return (await api.all({ path: "/contact/v3/departments/parent", query }, "items", item)).map(
      ({ open_department_id }) => open_department_id,
    );
  });
  const groupsOf = lookUp("the user groups of", (member_id) => {
    const query = { member_id, member_id_type: "open_id", page_size: "1000" };
    return api.all({ path: "/contact/v3/group/member_belong", query }, "group_list", z.string());
  });
  // Feishu refuses to describe another organisation's chat, so a refusal vouches for nobody.
  const internalChats = lookUp("the kind of the chat", async (chatId) => {
    const shape = z.object({ external: z.boolean().nullish() });
    const { external } = await api.get({ path: "/im/v1/chats/{}", ids: [chatId] }, shape);
    return external ? [] : [chatId];
  });

  /** Feishu is asked only what these ids call for. */
  async function fromContacts(openId: string, ids: string[]): Promise<string[]> {
    if (ids.length === 0) return [];
    const own = await contactOf(openId);
    const left = ids.filter((id) => !own.includes(id));
    const departments = left.some((id) => id.startsWith("od-"))
      ? own.filter((id) => id.startsWith("od-"))
      : [];
    const mayBeGroups = left.some((id) => !/^(od-|on_)/.test(id));
    return [
      own,
      ...(await Promise.all([...departments.map(departmentsAbove), mayBeGroups ? groupsOf(openId) : []])),
    ].flat();
  }

  return {
    isInternal: async ([, chatId]) => (await internalChats(chatId)).length > 0,
    async memberships(openId, ids) {
      const chats = ids.filter((id) => id.startsWith("oc_"));
      const found = await Promise.all([
        fromContacts(
          openId,
          ids.filter((id) => !/^o[cu]_/.test(id)),
        ),
        pLimit(CHATS_AT_ONCE).map(chats, async (chatId) =>
          (await membersOf(chatId)).includes(openId) ? chatId : "",
        ),
      ]);
      const held = new Set(found.flat());
      return ids.filter((id) => held.has(id));
    },
  };
}

/** The id is nobody's, or is outside the app's contact range and so can match nobody. */
const NO_SUCH_ID = { 41012: "", 99992360: "", 42002: "", 42009: "", 42015: "" };

/** An organisation chooses its own ids for people and user groups, so only Feishu can tell one from a name. */
export async function isUnknown(api: PlatformApi, id: string): Promise<boolean> {
  if (/^(o[ucn]_|od-|0$)/.test(id)) return false;
  const lacks = (path: string, query: Record<string, string> = {}): Promise<boolean> =>
    api.get({ path, ids: [id], query, refusals: NO_SUCH_ID }, z.unknown()).then(
      () => false,
      (error: unknown) => error instanceof Denied && !error.lacksScope,
    );
  return (await lacks("/contact/v3/users/{}", { user_id_type: "user_id" })) && lacks("/contact/v3/group/{}");
}
