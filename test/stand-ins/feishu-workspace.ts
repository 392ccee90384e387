// Feishu's wikis, drive, documents, rights and contacts, with their paging, rates and refusals.
import type { Exchange } from "./http.ts";
import { rateWindows } from "./rates.ts";

export interface FeishuDocument {
  title: string;
  /** `docx` unless it says otherwise. */
  type?: string;
  markdown?: string;
  /** The blocks under the page, in order. One with a `parent_id` is under that block. */
  blocks?: any[];
  bytes?: Buffer;
  sheets?: { title: string; hidden?: boolean; rows?: unknown[][]; merges?: number[][]; base?: string }[];
  tables?: { name: string; fields: Record<string, number>; records: object[] }[];
  advanced?: boolean;
  /** In a wiki, its node's token is `wik` and its own. `parent` is a document's token there. */
  space?: string;
  folder?: string;
  parent?: string;
  locked?: boolean;
  link?: string;
  collaborators?: string[];
  owner?: string;
  /** The app is no collaborator. */
  hidden?: boolean;
}

const HOST = "https://acme.feishu.cn";
const PATHS = { docx: "docx", sheet: "sheets", bitable: "base", file: "file" };
const MEMBER_TYPES = { ou: "openid", oc: "openchat", od: "opendepartmentid" };
/** One of a space's groups is written as in `wiki_space_viewer:7`. */
const memberOf = (id: string) =>
  id.startsWith("wiki_space_")
    ? { member_type: "wikispaceid", type: id.split(":")[0], member_id: id.split(":")[1] }
    : { member_id: id, member_type: MEMBER_TYPES[id.slice(0, 2)] ?? "groupid" };

/** Says whether the calling app has a scope. Without a field's own scope, Feishu leaves the field out. */
type Has = (scope: string) => boolean;

class Refusal {
  constructor(
    readonly code: number,
    readonly status = 400,
  ) {}
}
const refuse = (code: number, status?: number): never => {
  throw new Refusal(code, status);
};

export function feishuWorkspace() {
  const documents = new Map<string, FeishuDocument & { type: string; token: string; edited: number }>();
  const over = rateWindows();
  let clock = 1_700_000_000;
  const workspace = {
    documents,
    spaces: new Map<string, { visibility: string; members: string[] }>(),
    /** The members of the chats that the bot is in. */
    chats: new Map<string, string[]>(),
    people: new Map<
      string,
      { departments?: string[]; groups?: string[]; user_id?: string; resigned?: boolean }
    >(),
    dissolved: new Set<string>(),
    /** Feishu refuses to list all that is below these departments at once. */
    huge: new Set<string>(),
    /** Each department's parent. */
    departments: new Map<string, string>(),
    /** The names of chats, people and departments, by id. */
    names: new Map<string, string>(),
    lacking: new Set<string>(),
    /** Each call, as `METHOD /path`. */
    calls: [] as string[],
    tooFast: 0,
    /** Adds or edits a document, and returns its link. Changing rights in `documents` moves no edit time. */
    put(token: string, fields: Partial<FeishuDocument>) {
      const document = {
        title: token,
        type: "docx",
        ...documents.get(token),
        ...fields,
        token,
        edited: ++clock,
      };
      documents.set(token, document);
      return document.space ? `${HOST}/wiki/wik${token}` : `${HOST}/${PATHS[document.type]}/${token}`;
    },
    /** Returns false for a call that is not one of these. */
    serve(
      { url, json, response }: Exchange,
      app: { app_id: string; pace?: boolean },
      route: string,
      body,
      has: Has,
    ) {
      const found = routes.find(([pattern]) => pattern.test(route));
      const [, id = "", more = ""] = found?.[0].exec(route)?.map(decodeURIComponent) ?? [];
      const byOpenId =
        route.includes("/contact/v3/users/") && url.searchParams.get("user_id_type") !== "user_id";
      if (!found || (byOpenId && id && !workspace.people.has(id))) return false;
      const [pattern, scope, [limit, windowMs], answer] = found;
      workspace.calls.push(route);
      try {
        if (workspace.lacking.has(scope)) refuse(99991672);
        if (app.pace !== false && over(`${app.app_id} ${pattern}`, limit, windowMs)) {
          workspace.tooFast++;
          refuse(99991400);
        }
        const data = answer(id, { ...Object.fromEntries(url.searchParams), ...body }, more, has);
        if (Buffer.isBuffer(data)) response.end(data);
        else json({ code: 0, msg: "success", data });
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        json({ code: error.code, msg: "Refused" }, error.status);
      }
      return true;
    },
  };

  const open = (token: string, type: string, missing: number, denied: number) => {
    const document = documents.get(type === "wiki" ? token.replace(/^wik/, "") : token);
    const fits = type === "wiki" ? token.startsWith("wik") && document?.space : document?.type === type;
    return !document || !fits ? refuse(missing) : document.hidden ? refuse(denied, 403) : document;
  };
  const visible = () => [...documents.values()].filter(({ hidden }) => !hidden);
  /** Pages hold at most three, since Feishu's may be shorter than asked for. */
  const page = (field: string, items: unknown[], query, most: number, next = "page_token") => {
    if (Number(query.page_size) > most) refuse(99992402);
    const from = Number(query.page_token ?? 0);
    return {
      [field]: items.slice(from, from + 3),
      has_more: from + 3 < items.length,
      [next]: String(from + 3),
    };
  };
  const nodeOf = ({ token, type, title, space, parent, edited, owner }) => ({
    ...{ space_id: space, node_token: `wik${token}`, obj_token: token, obj_type: type, title, owner },
    ...{
      node_type: "origin",
      obj_edit_time: String(edited),
      parent_node_token: parent ? `wik${parent}` : "",
    },
    has_child: visible().some((other) => other.parent === token),
  });
  const departmentOf = (id: string, has: Has) => ({
    open_department_id: id,
    ...(has("contact:department.base:readonly") && { name: workspace.names.get(id) }),
    ...(has("contact:department.organize:readonly") && {
      parent_department_id: workspace.departments.get(id) ?? "0",
    }),
  });
  const userOf = (id: string, has: Has) => ({
    open_id: id,
    ...(has("contact:user.base:readonly") && { name: workspace.names.get(id) }),
    department_ids: workspace.people.get(id)!.departments,
    status: { is_resigned: !!workspace.people.get(id)!.resigned },
  });
  const space = (id: string) => workspace.spaces.get(id) ?? refuse(131005);
  const table = (app: string, id: string) =>
    open(app, "bitable", 1254040, 1254302).tables![Number(id.slice(3))]!;

  const [std, slow, five, twenty] = [
    [50, 1000],
    [100, 60_000],
    [5, 1000],
    [20, 1000],
  ] as const;
  const routes: [
    RegExp,
    scope: string,
    rate: readonly [number, number],
    (id: string, query: any, more: string, has: Has) => object,
  ][] = [
    [
      /^GET \/wiki\/v2\/spaces\/get_node$/,
      "wiki",
      slow,
      (_, { token, obj_type = "wiki" }) => {
        const document = open(token, obj_type, 131005, 131006);
        return { node: document.space ? nodeOf(document as any) : refuse(131005) };
      },
    ],
    [
      /^GET \/wiki\/v2\/spaces\/(\w+)$/,
      "wiki",
      slow,
      (id) => ({ space: { visibility: space(id).visibility } }),
    ],
    [
      /^GET \/wiki\/v2\/spaces\/(\w+)\/members$/,
      "wiki",
      slow,
      (id, query) => page("members", space(id).members.map(memberOf), query, 50),
    ],
    [
      /^GET \/wiki\/v2\/spaces\/(\w+)\/nodes$/,
      "wiki",
      slow,
      (id, query) => {
        if (space(id) && !query.page_token && !query.parent_node_token)
          return { items: [], has_more: true, page_token: "0" };
        const nodes = visible()
          .filter((document) => document.space === id)
          .map((document) => nodeOf(document as any));
        return page(
          "items",
          nodes.filter((node) => node.parent_node_token === (query.parent_node_token ?? "")),
          query,
          50,
        );
      },
    ],
    [
      /^GET \/drive\/v1\/files$/,
      "drive",
      twenty,
      (_, query) => {
        open(query.folder_token, "folder", 1061003, 1061004);
        const files = visible()
          .filter(({ folder }) => folder === query.folder_token)
          .map(({ token, type, title, edited }) => ({
            ...{
              token,
              type,
              name: title,
              modified_time: String(edited),
              url: `${HOST}/${PATHS[type]}/${token}`,
            },
          }));
        return page("files", files, query, 200, "next_page_token");
      },
    ],
    [
      /^POST \/drive\/v1\/metas\/batch_query$/,
      "drive",
      std,
      (_, { request_docs }) => {
        const [metas, failed_list]: object[][] = [[], []];
        for (const { doc_token, doc_type } of request_docs) {
          const found = documents.get(doc_token);
          if (!found || found.hidden || found.type !== doc_type)
            failed_list!.push({ token: doc_token, code: !found ? 970005 : found.hidden ? 970003 : 970002 });
          else
            metas!.push({
              doc_token,
              title: found.title,
              owner_id: found.owner,
              latest_modify_time: String(found.edited),
              url: `${HOST}/${PATHS[doc_type]}/${doc_token}`,
            });
        }
        return { metas, failed_list };
      },
    ],
    [
      /^GET \/docs\/v1\/content$/,
      "markdown",
      five,
      (_, { doc_token }) => ({ content: open(doc_token, "docx", 2889914, 2889902).markdown }),
    ],
    [
      /^GET \/docx\/v1\/documents\/(\w+)\/raw_content$/,
      "docx",
      five,
      (id) => ({ content: open(id, "docx", 1770002, 1770032).markdown?.replace(/^#+ /gm, "") }),
    ],
    [
      /^GET \/docx\/v1\/documents\/(\w+)\/blocks$/,
      "docx",
      five,
      (id, query) => {
        const { blocks = [], title } = open(id, "docx", 1770002, 1770032);
        const own = blocks.map((block, index) => ({ block_id: `b${index}`, parent_id: id, ...block }));
        const all = [{ block_id: id, page: { elements: [{ text_run: { content: title } }] } }, ...own];
        const under = ({ block_id }) =>
          own.filter(({ parent_id }) => parent_id === block_id).map((child) => child.block_id);
        return page(
          "items",
          all.map((block) => ({ ...block, children: under(block) })),
          query,
          500,
        );
      },
    ],
    [
      /^GET \/sheets\/v2\/spreadsheets\/(\w+)\/metainfo$/,
      "sheets",
      std,
      (id) => ({
        sheets: open(id, "sheet", 1310214, 90213).sheets!.map(({ base }, index) => ({
          sheetId: `s${index}`,
          blockInfo: base && { blockToken: base },
        })),
      }),
    ],
    [
      /^GET \/drive\/v1\/files\/(\w+)\/download$/,
      "drive",
      five,
      (id) => open(id, "file", 1061003, 1061004).bytes!,
    ],
    [
      /^GET \/sheets\/v3\/spreadsheets\/(\w+)\/sheets\/query$/,
      "sheets",
      slow,
      (id) => ({
        sheets: open(id, "sheet", 1310214, 1310213).sheets!.map(({ title, hidden, base, merges }, index) => ({
          ...{ sheet_id: `s${index}`, title, hidden, resource_type: base ? "bitable" : "sheet" },
          grid_properties: base ? undefined : { row_count: 200, column_count: 30 },
          merges: merges?.map(([start_row_index, start_column_index, end_row_index, end_column_index]) => ({
            start_row_index,
            start_column_index,
            end_row_index,
            end_column_index,
          })),
        })),
      }),
    ],
    [
      /^GET \/sheets\/v2\/spreadsheets\/(\w+)\/values\/(.+)$/,
      "sheets",
      std,
      (id, query, range) => {
        const [, index, first, last] = /^s(\d+)!A(\d+):[A-Z]+(\d+)$/.exec(range) ?? refuse(90215);
        const rows = open(id, "sheet", 1310214, 90213).sheets![Number(index)]!.rows!.slice(
          Number(first) - 1,
          Number(last),
        );
        const shown = (cell) =>
          !(cell instanceof Date)
            ? cell
            : query.dateTimeRenderOption === "FormattedString"
              ? cell.toISOString().slice(0, 10)
              : 46_000;
        // A formula that reaches into another sheet has no value.
        const computed = (cell) =>
          /^=.*!/.test(cell) && query.valueRenderOption !== "Formula" ? null : shown(cell);
        return { valueRange: { values: rows.map((row) => row.map(computed)) } };
      },
    ],
    [
      /^GET \/bitable\/v1\/apps\/(\w+)$/,
      "bitable",
      twenty,
      (id) => ({
        app: { is_advanced: open(id, "bitable", 1254040, 1254302).advanced, time_zone: "Asia/Beijing" },
      }),
    ],
    [
      /^GET \/bitable\/v1\/apps\/(\w+)\/tables$/,
      "bitable",
      twenty,
      (id, query) =>
        page(
          "items",
          open(id, "bitable", 1254040, 1254302).tables!.map(({ name }, index) => ({
            name,
            table_id: `tbl${index}`,
          })),
          query,
          100,
        ),
    ],
    [
      /^GET \/bitable\/v1\/apps\/(\w+)\/tables\/(\w+)\/fields$/,
      "bitable",
      twenty,
      (id, query, tableId) =>
        page(
          "items",
          Object.entries(table(id, tableId).fields).map(([field_name, type]) => ({ field_name, type })),
          query,
          100,
        ),
    ],
    [
      /^POST \/bitable\/v1\/apps\/(\w+)\/tables\/(\w+)\/records\/search$/,
      "bitable",
      twenty,
      (id, query, tableId) =>
        page(
          "items",
          table(id, tableId).records.map((fields, index) => ({
            record_id: `rec${tableId.slice(3)}_${index}`,
            fields,
          })),
          query,
          500,
        ),
    ],
    [
      /^GET \/drive\/v1\/permissions\/(\w+)\/members$/,
      "permissions",
      std,
      (id, { type, perm_type }) => ({
        items:
          perm_type === "single_page" ? [] : open(id, type, 1063001, 1063002).collaborators?.map(memberOf),
      }),
    ],
    [
      /^GET \/drive\/v2\/permissions\/(\w+)\/public$/,
      "permissions",
      std,
      (id, { type }) => {
        const { link = "closed", locked = false } = open(id, type, 1063001, 1063002);
        return { permission_public: { link_share_entity: link, lock_switch: locked } };
      },
    ],
    [
      /^GET \/im\/v1\/chats\/(\w+)\/members$/,
      "members",
      std,
      (id, query) =>
        page(
          "items",
          (workspace.chats.get(id) ?? refuse(232011)).map((member_id) => ({
            member_id,
            name: workspace.names.get(member_id),
          })),
          query,
          100,
        ),
    ],
    [
      /^GET \/im\/v1\/chats$/,
      "members",
      std,
      (_, query) =>
        page(
          "items",
          [...workspace.chats.keys()].map((chat_id) => ({
            chat_id,
            name: workspace.names.get(chat_id),
            chat_status: workspace.dissolved.has(chat_id) ? "dissolved_save" : "normal",
          })),
          query,
          100,
        ),
    ],
    [
      /^GET \/contact\/v3\/scopes$/,
      "contacts",
      std,
      (_, query) => {
        const range = [
          ...[...workspace.people].flatMap(([id, { departments }]) => (departments?.length ? [] : id)),
          ...[...workspace.names.keys()].filter(
            (id) => id.startsWith("od-") && !workspace.departments.has(id),
          ),
        ];
        // People and departments share the pages.
        const { ids, ...paging } = page("ids", range, query, 100);
        const starting = (prefix: string) => (ids as string[]).filter((id) => id.startsWith(prefix));
        return { ...paging, user_ids: starting("ou_"), department_ids: starting("od-") };
      },
    ],
    [
      /^GET \/contact\/v3\/departments\/(od-\w+)$/,
      "contacts",
      std,
      (id, _, __, has) => ({ department: departmentOf(id, has) }),
    ],
    [
      /^GET \/contact\/v3\/departments\/(od-\w+)\/children$/,
      "contacts",
      std,
      (id, query, _, has) => {
        const deep = query.fetch_child === "true";
        if (deep && workspace.huge.has(id)) refuse(43010);
        const below = (above: string): string[] =>
          [...workspace.departments].flatMap(([child, parent]) =>
            parent === above ? [child, ...(deep ? below(child) : [])] : [],
          );
        return page(
          "items",
          below(id).map((child) => departmentOf(child, has)),
          query,
          50,
        );
      },
    ],
    [
      /^GET \/contact\/v3\/users\/find_by_department$/,
      "contacts",
      std,
      (_, query, __, has) => {
        const within = [...workspace.people].filter(([, { departments }]) =>
          departments?.includes(query.department_id),
        );
        return page(
          "items",
          within.map(([open_id]) => userOf(open_id, has)),
          query,
          50,
        );
      },
    ],
    [
      /^GET \/contact\/v3\/users\/(\w+)$/,
      "contacts",
      std,
      (id, query, __, has) => {
        const byUserId = [...workspace.people].find(([, { user_id }]) => user_id === id)?.[0];
        return { user: userOf(query.user_id_type === "user_id" ? (byUserId ?? refuse(41050)) : id, has) };
      },
    ],
    [
      /^GET \/contact\/v3\/departments\/parent$/,
      "contacts",
      std,
      (_, query) => {
        const above = (id: string): string[] =>
          workspace.departments.has(id)
            ? [workspace.departments.get(id)!, ...above(workspace.departments.get(id)!)]
            : [];
        return page(
          "items",
          above(query.department_id).map((open_department_id) => ({ open_department_id })),
          query,
          50,
        );
      },
    ],
    [
      /^GET \/contact\/v3\/group\/member_belong$/,
      "contacts",
      std,
      (_, query) => page("group_list", workspace.people.get(query.member_id)?.groups ?? [], query, 1000),
    ],
    [
      /^GET \/contact\/v3\/group\/(\w+)$/,
      "contacts",
      std,
      (id) =>
        [...workspace.people.values()].some(({ groups }) => groups?.includes(id))
          ? { group: { id } }
          : refuse(42002),
    ],
  ];
  return workspace;
}
