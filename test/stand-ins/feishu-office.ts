// The Feishu APIs that take a person's token: the directory, search, calendars, tasks, documents and Bases.
import type { feishuSignIn } from "./feishu-sign-in.ts";
import type { Exchange } from "./http.ts";

interface Call {
  user: string;
  ids: string[];
  query: Record<string, string>;
  body: any;
}

class Refused {
  constructor(
    readonly code: number,
    readonly msg: string,
  ) {}
}

function expect(holds: unknown, code: number, msg: string): asserts holds {
  if (!holds) throw new Refused(code, msg);
}

const UUID = /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/;
const CELL_TYPES = {
  1: (value) => typeof value === "string",
  2: (value) => typeof value === "number",
  3: (value) => typeof value === "string",
  4: (value) => Array.isArray(value),
  5: (value) => Number.isInteger(value) && value > 1e11,
  7: (value) => typeof value === "boolean",
  11: (value) => Array.isArray(value) && value.every(({ id }) => id?.startsWith("ou_")),
};

export function feishuOffice(signIn: ReturnType<typeof feishuSignIn>) {
  const byKey = new Map<string, object>();
  const office = {
    people: new Map<
      string,
      { name: string; job_title?: string; leader_user_id?: string; department_ids?: string[] }
    >(),
    departments: new Map<string, string>(),
    rooms: new Map<string, string>(),
    events: [] as any[],
    tasks: [] as any[],
    documents: new Map<string, { title: string; owner: string; blocks: any[] }>(),
    messages: [] as { text: string; from: string; readers: string[] }[],
    bases: new Map<
      string,
      { editors: string[]; name: string; fields: Record<string, number>; records: any[] }
    >(),
    /** The documents and Bases behind wiki links. */
    wiki: new Map<string, { obj_token: string; obj_type: string }>(),
    calls: [] as { user: string; route: string }[],
    /** Sees each call. It may return an error code, or `lose` to carry the call out and drop the answer. */
    intercept: undefined as ((route: string) => number | "lose" | undefined) | undefined,
    textOf: (id: string) =>
      office.documents
        .get(id)!
        .blocks.flatMap((block) => (block.text ?? block.heading1)?.elements[0].text_run.content ?? [])
        .join("\n"),
    /** Returns whether the request carried a person's token. */
    serve({ headers, url, json, response }: Exchange, route: string, body: unknown): boolean {
      const token = headers.authorization?.replace("Bearer ", "") ?? "";
      if (!token.startsWith("u-")) return false;
      try {
        const grant = signIn.grantOf(token);
        expect(typeof grant !== "number", grant as number, "Invalid access token for authorization.");
        const [pattern, scope, handle] = routes.find(([one]) => patternOf(one).test(route)) ?? [];
        expect(pattern && handle, 99991668, "user access token not support");
        expect(!scope || grant.scopes.includes(scope), 99991679, `Unauthorized. Required: [${scope}]`);
        const fault = office.intercept?.(route);
        expect(typeof fault !== "number", fault as number, "Scripted failure");
        office.calls.push({ user: grant.user, route });
        const ids = patternOf(pattern).exec(route)!.slice(1).map(decodeURIComponent);
        const query = Object.fromEntries(url.searchParams);
        const key = query.idempotency_key ?? query.client_token ?? (body as any).client_token;
        const data = byKey.get(key) ?? handle({ user: grant.user, ids, query, body });
        if (key) byKey.set(key, data);
        if (fault === "lose") response.destroy();
        else json({ code: 0, msg: "success", data });
      } catch (error) {
        if (!(error instanceof Refused)) throw error;
        json({ ...error }, 400);
      }
      return true;
    },
  };
  const patternOf = (route: string) => new RegExp(`^${route.replaceAll("{}", "([^/]+)")}$`);

  const calendarOf = (user: string) => `feishu.cn_${user}@group.calendar.feishu.cn`;
  const attends = (event, id: string) =>
    event.organizer_calendar_id === calendarOf(id) ||
    event.attendees.some((one) => (one.user_id ?? one.room_id) === id);
  const overlapping = (id: string, from: number, to: number) =>
    office.events.filter(
      (event) =>
        event.status !== "cancelled" &&
        attends(event, id) &&
        event.start_time.timestamp < to &&
        event.end_time.timestamp > from,
    );
  function eventOf({ user, ids: [calendar, id] }: Call) {
    expect(calendar === calendarOf(user), 191002, "no calendar access_role");
    const event = office.events.find((one) => one.event_id === id && attends(one, user));
    expect(event, 193001, "event not found");
    return event;
  }
  function checkTimes({ start_time, end_time }) {
    const valid = [start_time, end_time].every(
      (time) => typeof time?.timestamp === "string" && /^\d{10}$/.test(time.timestamp),
    );
    expect(valid && start_time.timestamp < end_time.timestamp, 190002, "invalid parameters in request");
  }

  function documentOf({ user, ids: [id] }: Call) {
    const document = office.documents.get(id!);
    expect(document, 1770002, "not found");
    expect(document.owner === user, 1770032, "forbidden");
    return document;
  }
  function convert(markdown: string) {
    const words = (content: string) => ({ elements: [{ text_run: { content } }] });
    const made = {
      first_level_block_ids: [] as string[],
      blocks: [] as any[],
      block_id_to_image_urls: [] as object[],
    };
    for (const [index, part] of markdown.split(/\n\n+/).entries()) {
      const [block_id, image_url] = [`b${index}`, /^!\[.*\]\((.*)\)$/.exec(part)?.[1]];
      made.first_level_block_ids.push(block_id);
      if (image_url) made.block_id_to_image_urls.push({ block_id, image_url });
      if (image_url) made.blocks.push({ block_id, block_type: 27, image: {} });
      else if (part.startsWith("# "))
        made.blocks.push({ block_id, block_type: 3, heading1: words(part.slice(2)) });
      else if (!part.startsWith("|")) made.blocks.push({ block_id, block_type: 2, text: words(part) });
      else
        made.blocks.push(
          {
            block_id,
            block_type: 31,
            children: [`c${index}`],
            table: { property: { row_size: 1, column_size: 1, merge_info: [{}] } },
          },
          { block_id: `c${index}`, block_type: 32, children: [`t${index}`], table_cell: {} },
          { block_id: `t${index}`, block_type: 2, text: words(part) },
        );
    }
    // Feishu does not say in which order the blocks come.
    made.blocks.reverse();
    return made;
  }

  function baseOf({ user, ids: [id, table = "tbl1"] }: Call) {
    const base = office.bases.get(id!);
    expect(base && table === "tbl1", 1254040, "BaseTokenNotFound");
    expect(base.editors.includes(user), 1254302, "Permission denied");
    return base;
  }
  function checkRecords(call: Call) {
    const base = baseOf(call);
    expect(UUID.test(call.query.client_token ?? ""), 1254037, "Invalid client token");
    for (const [name, value] of call.body.records.flatMap(({ fields }) => Object.entries(fields))) {
      expect(name in base.fields, 1254045, "FieldNameNotFound");
      expect(value === null || CELL_TYPES[base.fields[name]!]?.(value), 1254060, "FieldConvFail");
    }
    return base;
  }
  /** A text cell is read as runs. */
  const asRead = (base, { record_id, fields }) => ({
    record_id,
    fields: Object.fromEntries(
      Object.entries(fields).map(([name, value]) => [
        name,
        base.fields[name] === 1 ? [{ type: "text", text: value }] : value,
      ]),
    ),
  });

  const events = "/calendar/v4/calendars/{}/events";
  const table = "/bitable/v1/apps/{}/tables/{}";
  const routes: [route: string, scope: string, handle: (call: Call) => object][] = [
    ["GET /authen/v1/user_info", "", ({ user }) => ({ open_id: user })],
    [
      "GET /search/v1/user",
      "contact:user:search",
      ({ query }) => ({
        users: [...office.people].flatMap(([open_id, { name }]) =>
          name.toLowerCase().includes(query.query!.toLowerCase()) ? { open_id, name } : [],
        ),
      }),
    ],
    [
      "GET /contact/v3/users/{}",
      "contact:contact.base:readonly",
      ({ ids: [id] }) => {
        expect(office.people.has(id!), 41050, "no user authority error");
        return { user: office.people.get(id!) };
      },
    ],
    [
      "GET /contact/v3/departments/{}",
      "contact:department.base:readonly",
      ({ ids }) => ({ department: { name: office.departments.get(ids[0]!) } }),
    ],
    [
      "POST /search/v2/doc_wiki/search",
      "search:docs:read",
      ({ user, body }) => {
        expect(body.doc_filter || body.wiki_filter, 1274001, "invalid param");
        const found = [...office.documents].filter(
          ([id, { owner, title }]) => owner === user && `${title} ${office.textOf(id)}`.includes(body.query),
        );
        return {
          res_units: found.map(([id, { title }]) => ({
            title_highlighted: title.replace(body.query, `<h>${body.query}</h>`),
            result_meta: { url: `https://acme.feishu.cn/docx/${id}`, update_time: 1_800_000_000 },
          })),
        };
      },
    ],
    [
      "POST /im/v1/messages/search",
      "search:message",
      ({ user, body }) => ({
        items: office.messages
          .filter(({ text, readers }) => readers.includes(user) && text.includes(body.query))
          .map(({ text, from }) => ({ id: "om_found", display_info: text, meta_data: { from_id: from } })),
      }),
    ],
    [
      "GET /wiki/v2/spaces/get_node",
      "wiki:node:read",
      ({ query }) => ({ node: office.wiki.get(query.token!) }),
    ],
    [
      "POST /vc/v1/rooms/search",
      "vc:room:readonly",
      ({ body }) => ({
        rooms: [...office.rooms].flatMap(([room_id, name]) =>
          name.includes(body.keyword) ? { room_id, name } : [],
        ),
      }),
    ],
    [
      "POST /calendar/v4/calendars/primary",
      "calendar:calendar:read",
      ({ user }) => ({ calendars: [{ calendar: { calendar_id: calendarOf(user) } }] }),
    ],
    [
      "POST /calendar/v4/freebusy/list",
      "calendar:calendar.free_busy:read",
      ({ body }) => ({
        freebusy_list: overlapping(
          body.user_id ?? body.room_id,
          Date.parse(body.time_min) / 1000,
          Date.parse(body.time_max) / 1000,
        ).map((event) => ({
          start_time: new Date(event.start_time.timestamp * 1000).toISOString(),
          end_time: new Date(event.end_time.timestamp * 1000).toISOString(),
        })),
      }),
    ],
    [
      `GET ${events}/instance_view`,
      "calendar:calendar.event:read",
      ({ user, query }) => {
        const [from, to] = [Number(query.start_time), Number(query.end_time)];
        expect(to - from < 40 * 86_400, 193103, "instance view time range is too long");
        return { items: overlapping(user, from, to) };
      },
    ],
    [
      `POST ${events}`,
      "calendar:calendar.event:create",
      ({ user, ids, query, body }) => {
        expect(ids[0] === calendarOf(user), 191002, "no calendar access_role");
        expect(
          /^.{32,128}$/.test(query.idempotency_key ?? "x".repeat(32)),
          190002,
          "invalid idempotency_key",
        );
        checkTimes(body);
        const event_id = `event-${office.events.length}_0`;
        // Creating an event invites nobody.
        office.events.push({
          ...body,
          event_id,
          organizer_calendar_id: ids[0],
          attendees: [],
          app_link: `https://applink.feishu.cn/${event_id}`,
        });
        return { event: office.events.at(-1) };
      },
    ],
    [`GET ${events}/{}`, "calendar:calendar.event:read", (call) => ({ event: eventOf(call) })],
    [
      `PATCH ${events}/{}`,
      "calendar:calendar.event:update",
      (call) => {
        const event = eventOf(call);
        if (call.body.start_time || call.body.end_time) checkTimes(call.body);
        return {
          event: event.organizer_calendar_id === call.ids[0] ? Object.assign(event, call.body) : event,
        };
      },
    ],
    [
      `DELETE ${events}/{}`,
      "calendar:calendar.event:delete",
      (call) => {
        expect(eventOf(call).status !== "cancelled", 193003, "event is deleted");
        eventOf(call).status = "cancelled";
        return {};
      },
    ],
    [
      `POST ${events}/{}/attendees`,
      "calendar:calendar.event:update",
      (call) => {
        const { attendees } = eventOf(call);
        for (const one of call.body.attendees) {
          const [id, known] =
            one.type === "user" ? [one.user_id, office.people] : [one.room_id, office.rooms];
          expect(known.has(id), 194004, "invalid attendee");
          // A room answers later.
          if (!attendees.some((other) => (other.user_id ?? other.room_id) === id))
            attendees.push({ ...one, rsvp_status: "needs_action" });
        }
        return { attendees };
      },
    ],
    [
      "POST /task/v2/tasks",
      "task:task:write",
      ({ user, body }) => {
        const due =
          !body.due || (typeof body.due.timestamp === "string" && /^\d{13}$/.test(body.due.timestamp));
        expect(
          body.summary && due && body.members.every(({ id, role }) => office.people.has(id) && role),
          1470400,
          "invalid request",
        );
        office.tasks.push({
          ...body,
          creator: user,
          url: `https://applink.feishu.cn/client/todo/detail?guid=${office.tasks.length}`,
        });
        return { task: office.tasks.at(-1) };
      },
    ],
    [
      "GET /task/v2/tasks",
      "task:task:read",
      ({ user, query }) => ({
        items: office.tasks.filter(
          ({ members }) => query.completed !== "true" && members.some(({ id }) => id === user),
        ),
      }),
    ],
    [
      "POST /docx/v1/documents/blocks/convert",
      "docx:document.block:convert",
      ({ body }) => convert(body.content),
    ],
    [
      "POST /docx/v1/documents",
      "docx:document:create",
      ({ user, body: { title } }) => {
        const document_id = `doxcn${office.documents.size}`;
        office.documents.set(document_id, { title, owner: user, blocks: [] });
        return { document: { document_id, title } };
      },
    ],
    [
      "GET /docx/v1/documents/{}",
      "docx:document:readonly",
      (call) => ({ document: { document_id: call.ids[0], title: documentOf(call).title } }),
    ],
    [
      "GET /docx/v1/documents/{}/raw_content",
      "docx:document:readonly",
      (call) => ({ content: documentOf(call) && office.textOf(call.ids[0]!) }),
    ],
    [
      "POST /docx/v1/documents/{}/blocks/{}/descendant",
      "docx:document:write_only",
      (call) => {
        const { children_id, descendants } = call.body;
        expect(
          descendants.length <= 1000 && !descendants.some((block) => block.table?.property.merge_info),
          1770001,
          "invalid param",
        );
        const tree = (id: string) => {
          const block = descendants.find((one) => one.block_id === id);
          expect(block, 1770041, "open schema mismatch");
          return [block, ...(block.children ?? []).flatMap(tree)];
        };
        documentOf(call).blocks.push(...children_id.flatMap(tree));
        return {};
      },
    ],
    [
      "GET /bitable/v1/apps/{}/tables",
      "base:table:read",
      (call) => ({ items: [{ table_id: "tbl1", name: baseOf(call).name }] }),
    ],
    [
      `GET ${table}/fields`,
      "base:field:read",
      (call) => ({
        items: Object.entries(baseOf(call).fields).map(([field_name, type]) => ({ field_name, type })),
      }),
    ],
    [
      `POST ${table}/records/search`,
      "base:record:retrieve",
      (call) => {
        const fits = ({ fields }) =>
          (call.body.filter?.conditions ?? []).every(({ field_name, value }) =>
            JSON.stringify(fields[field_name] ?? "").includes(value.at(-1)),
          );
        return {
          items: baseOf(call)
            .records.filter(fits)
            .map((record) => asRead(baseOf(call), record)),
        };
      },
    ],
    [
      `POST ${table}/records/batch_get`,
      "base:record:retrieve",
      (call) => ({
        records: baseOf(call)
          .records.filter(({ record_id }) => call.body.record_ids.includes(record_id))
          .map((record) => asRead(baseOf(call), record)),
      }),
    ],
    [
      `POST ${table}/records/batch_create`,
      "base:record:create",
      (call) => {
        const { records } = checkRecords(call);
        const made = call.body.records.map(({ fields }, index) => ({
          fields,
          record_id: `rec${records.length + index}`,
        }));
        records.push(...made);
        return { records: made };
      },
    ],
    [
      `POST ${table}/records/batch_update`,
      "base:record:update",
      (call) => {
        const { records } = checkRecords(call);
        for (const { record_id, fields } of call.body.records)
          Object.assign(records.find((one) => one.record_id === record_id).fields, fields);
        return { records: call.body.records };
      },
    ],
  ];
  return office;
}
