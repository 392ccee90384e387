// Reads, adds and changes the records of a Base, with the asker's rights in it.

import { type PlatformCall, z } from "../../sdk/index.ts";
import { markdownTable } from "../../sdk/text.ts";
import { type Field, field, KINDS, shown, written } from "./cells.ts";
import { defineOfficeTool, type Feishu, instantOf, type Plan, text, tokenOf } from "./feishu.ts";
import { resolvePeople } from "./people.ts";

const TEN_A_SECOND = { everyMs: 100, burst: 5 };

const plain = z.union([z.string(), z.number(), z.boolean()]);
const input = z.object({
  action: z.enum(["read", "add", "update"]).describe("read also gives the fields and their types."),
  base: z.string().describe("The Base's link."),
  table: z
    .string()
    .trim()
    .optional()
    .describe("A table's name, unless the link names one or there is only one."),
  where: z
    .record(z.string(), plain)
    .optional()
    .describe("For read: fields and the values that they must hold."),
  page: z.string().optional().describe("For read: from an earlier result, for more."),
  records: z
    .array(
      z.object({
        record_id: z.string().optional().describe("For update, from read."),
        fields: z
          .record(z.string(), z.union([plain, z.array(z.string()), z.null()]))
          .describe("Values by field name. Dates are local, people go by name or id, and null empties."),
      }),
    )
    .max(50)
    .optional()
    .describe("For add and update."),
});
type Input = z.infer<typeof input>;

const listedTable = z.object({ table_id: z.string(), name: z.string() });
const record = z.object({ record_id: z.string(), fields: z.record(z.string(), z.unknown()).nullish() });
const records = z.object({ records: z.array(record).nullish() });
const page = z.object({
  items: z.array(record).nullish(),
  has_more: z.boolean().nullish(),
  page_token: text,
});

interface Table {
  name: string;
  fields: Field[];
  call(rest: string): PlatformCall;
}

export const baseRecords = defineOfficeTool({
  name: "base_records",
  description:
    "Reads, adds or changes the records of a Feishu Base (多维表格) as the user. They confirm each change on a card, so do not ask first.",
  input,
  changes: ({ action }) => action !== "read",
  plan: async (given, feishu) =>
    (given.action === "read" ? read : change)(given, feishu, await tableOf(feishu, given)),
});

async function tableOf(feishu: Feishu, { base, table }: Input): Promise<Table> {
  const app = await tokenOf(feishu, base, "bitable");
  const query = { page_size: "100" };
  const all = await feishu.all(
    { path: "/bitable/v1/apps/{}/tables", ids: [app], query },
    "items",
    listedTable,
  );
  const wanted = table || /[?&]table=(\w+)/.exec(base)?.[1];
  const [found, another] = all.filter(
    ({ table_id, name }) => !wanted || wanted === table_id || wanted === name,
  );
  if (!found || another)
    throw new Error(`Give one of its tables: ${all.map(({ name }) => name).join(", ")}.`);
  const call = (rest: string): PlatformCall => ({
    path: `/bitable/v1/apps/{}/tables/{}/${rest}`,
    ids: [app, found.table_id],
    rate: TEN_A_SECOND,
  });
  return { name: found.name, call, fields: await feishu.all({ ...call("fields"), query }, "items", field) };
}

function fieldNamed({ fields }: Table, name: string): Field {
  const found = fields.find(({ field_name }) => field_name === name);
  if (!found)
    throw new Error(
      `There is no field ${name}. The fields are: ${fields.map(({ field_name }) => field_name).join(", ")}.`,
    );
  return found;
}

async function conditionOn(feishu: Feishu, { field_name, type }: Field, wanted: string): Promise<object> {
  const kind = KINDS[type];
  if (kind === "date")
    return {
      field_name,
      operator: "is",
      value: ["ExactDate", String(+instantOf(feishu, field_name, wanted))],
    };
  const value = kind === "people" ? (await resolvePeople(feishu, [wanted])).map(({ id }) => id) : [wanted];
  return {
    field_name,
    value,
    operator: ["text", "choices", "people"].includes(kind ?? "") ? "contains" : "is",
  };
}

async function read({ where = {}, page: page_token }: Input, feishu: Feishu, table: Table): Promise<Plan> {
  const conditions = await Promise.all(
    Object.entries(where).map(([name, value]) => conditionOn(feishu, fieldNamed(table, name), String(value))),
  );
  const body = conditions.length ? { filter: { conjunction: "and", conditions } } : {};
  const found = await feishu.get(
    { ...table.call("records/search"), query: { page_size: "50", page_token }, body },
    page,
  );
  const head = ["record_id", ...table.fields.map(({ field_name }) => field_name)];
  const rows = (found.items ?? []).map(({ record_id, fields }) => [
    record_id,
    ...table.fields.map(({ field_name, type }) => shown(feishu, fields?.[field_name], type)),
  ]);
  return [
    `The table ${table.name} has these fields: ${table.fields.map(({ field_name, type }) => `${field_name} (${KINDS[type] ?? "read-only"})`).join(", ")}.`,
    rows.length ? markdownTable([head, ...rows]) : "No record that the user may see matches.",
    ...(found.has_more ? [`For more, give page: ${found.page_token}`] : []),
  ].join("\n\n");
}

async function change({ action, records: given = [] }: Input, feishu: Feishu, table: Table): Promise<Plan> {
  const { say } = feishu;
  const adds = action === "add";
  if (given.length === 0 || given.some(({ fields }) => Object.keys(fields).length === 0))
    throw new Error("Give records, each with its fields.");
  if (given.some(({ record_id }) => adds === !!record_id))
    throw new Error("Give a record_id for each record to update, and for none to add.");
  const record_ids = given.map(({ record_id }) => record_id);
  const before = adds
    ? []
    : ((await feishu.get({ ...table.call("records/batch_get"), body: { record_ids } }, records)).records ??
      []);
  const details: [string, string][] = [[say("table"), table.name]];
  const changed: object[] = [];
  // A person who is in every record is looked up once.
  const known = new Map<string, Awaited<ReturnType<typeof written>>>();
  for (const [index, { record_id, fields }] of given.entries()) {
    const old = before.find((one) => one.record_id === record_id);
    if (!adds && !old) throw new Error(`The user can see no record ${record_id}.`);
    const was = ({ field_name, type }: Field): string => shown(feishu, old?.fields?.[field_name], type);
    if (old || given.length > 1)
      details.push([
        say("record"),
        (table.fields[0] && was(table.fields[0])) || record_id || String(index + 1),
      ]);
    const values: [string, unknown][] = [];
    for (const [name, cell] of Object.entries(fields)) {
      const column = fieldNamed(table, name);
      const key = JSON.stringify([name, cell]);
      const { value, text } = known.get(key) ?? (await written(feishu, column, cell));
      known.set(key, { value, text });
      values.push([name, value]);
      details.push([name, old ? `${was(column) || say("emptied")} → ${text}` : text]);
    }
    changed.push({ record_id, fields: Object.fromEntries(values) });
  }
  return {
    confirmation: { action: say(adds ? "records.add" : "records.update", { count: given.length }), details },
    async carryOut(key) {
      const call = table.call(adds ? "records/batch_create" : "records/batch_update");
      const done = await feishu.get(
        { ...call, query: { client_token: key("records") }, body: { records: changed } },
        records,
      );
      return `${adds ? "Added to" : "Changed in"} ${table.name}: ${(done.records ?? []).map(({ record_id }) => record_id).join(", ")}.`;
    },
  };
}
