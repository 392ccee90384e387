// Rows that the released stores in test/released do not have.
import { PGlite } from "@electric-sql/pglite";
import { btree_gin } from "@electric-sql/pglite/contrib/btree_gin";
import { drizzle } from "drizzle-orm/pglite";
import { afterAll, expect, it } from "vitest";
import { migrate, readMigrations } from "../../src/db/migrate.ts";

const pglite = await PGlite.create({ extensions: { btree_gin } });
afterAll(() => pglite.close());
const db = drizzle(pglite);
const query = async (text: string, ...values: unknown[]) => (await pglite.query<any>(text, values)).rows;
await migrate(db, readMigrations().slice(0, 2));

const KEY = "agent:main:feishu:lark:group:oc_1";
const [{ id: chat }] = await query(
  `insert into talaria.conversations (tenant, agent, channel, session_key, audience, kind, last_seq, wanted_seq, answered_seq)
    values ('acme', 'main', 'lark', $1, $1, 'group', 5, 5, 4) returning id`,
  KEY,
);
const SAID = ["the zebra build is red, and has been all week", "note: two\nlines", "lunch", "fails", "waits"];
for (const [index, text] of SAID.entries())
  await query(
    `insert into talaria.messages (tenant, channel, conversation_id, seq, kind, text, created_at)
      values ('acme', 'lark', $1, $2, 'chat', $3, now() - interval '1 hour')`,
    ...[chat, index + 1, text],
  );
await query(
  `insert into talaria.turns (id, tenant, conversation_id, session, from_seq, to_seq, status)
    values (gen_random_uuid(), 'acme', $1, 1, 3, 3, 'completed'), (gen_random_uuid(), 'acme', $1, 1, 4, 4, 'failed')`,
  chat,
);
const addStep = (session: number, body: object, sources: string[] | null) =>
  query(
    `insert into talaria.steps (conversation_id, session, turn_id, body, sources) values ($1, $2, gen_random_uuid(), $3, $4)`,
    ...[chat, session, body, sources],
  );
const result = (name: string, text: string) => ({ kind: "result", name, content: [{ type: "text", text }] });
await addStep(1, result("session_search", `<hit>\n  Ann: ${SAID[1]}\n> Bo: 2: fails\n</hit>`), null);
await addStep(2, result("knowledge_search", "…"), ["document:1", "note:2"]);
for (const session of [2, 3]) await addStep(session, { kind: "summary", text: "…", keep: 0 }, []);
const COPIED = [
  { type: "text", text: "<asked>Which?</asked>", sources: ["message:1"] },
  {
    type: "text",
    text: '<found tool="knowledge_search">This.</found>',
    sources: ["message:2", "document:1"],
  },
];
await addStep(4, { kind: "user", content: COPIED }, ["message:1", "message:2", "document:1"]);
const PLACES = ["feishu:lark:group:oc_2", "zulip:z:stream:7", "zulip:z:dm:1,2,3", "matrix:m:group:room"];
await query(
  `with chats as (insert into talaria.conversations (tenant, agent, channel, session_key, audience, kind)
      select 'acme', 'main', split_part(key, ':', 4), key, key, 'group' from unnest($1::text[]) key returning id, audience)
    insert into talaria.schedules (id, tenant, conversation_id, person, detail, prompt, timezone, next_at)
      select gen_random_uuid(), 'acme', id, 'someone', '{}', audience, 'UTC', now() from chats`,
  PLACES.map((place) => `agent:main:${place}`),
);
await migrate(db);

it("gives a search of the first release the messages that it quoted, and the chat's oldest", async () => {
  const quoted = await query(
    `select text from talaria.messages m, talaria.steps s where session = 1 and 'message:' || m.id = any (sources) order by seq`,
  );
  expect(quoted.map(({ text }) => text)).toEqual([SAID[0], SAID[1], "fails"]);
});

it("gives a summary the documents that its session read", async () => {
  expect(
    await query(
      `select body->'drawsOn' as read from talaria.steps where body->>'kind' = 'summary' order by session`,
    ),
  ).toEqual([{ read: ["document:1"] }, { read: null }]);
});

it("marks the results that a thread began with, so that their documents can be hidden", async () => {
  expect(await query(`select body from talaria.steps where session = 4`)).toEqual([
    { body: { kind: "user", content: [COPIED[0], { ...COPIED[1], found: true }] } },
  ]);
});

it("gives its chat's ids only to a message that waits or may be retried", async () => {
  expect(
    await query(
      `select text, detail->'chatIds' as ids from talaria.messages where detail->'chatIds' is not null order by seq`,
    ),
  ).toEqual(["fails", "waits"].map((text) => ({ text, ids: ["oc_1", "group:oc_1"] })));
});

it("has a schedule check that its person is still in the group, where the platform can tell", async () => {
  expect(
    await query(`select prompt from talaria.schedules where detail->>'wasListed' = 'true' order by 1`),
  ).toEqual(PLACES.slice(0, 2).map((place) => ({ prompt: `agent:main:${place}` })));
});
