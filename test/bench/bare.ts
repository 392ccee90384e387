// The least that any durable pipeline does: insert, wake-up, claim, history read, streamed SDK call,
// commit, one POST, receipt. It runs as a process of its own, with no HTTP ingress.
import { randomUUID } from "node:crypto";
import Anthropic from "@anthropic-ai/sdk";
import { Queue, Worker } from "bullmq";
import { Redis } from "ioredis";
import postgres from "postgres";
import { drive } from "./drive.ts";

const { storage, modelUrl, app } = JSON.parse(process.argv[2]!);
const sql = postgres(storage.database_url, { max: 10 });
await sql`create table chats (id text primary key, epoch int not null default 1)`;
await sql`create table said (id bigserial primary key, chat text not null, source text unique, role text not null, text text not null, receipt text)`;
await sql`create index on said (chat, id)`;

const post = async (path: string, body: object, token = ""): Promise<any> => {
  const headers = { "content-type": "application/json", authorization: `Bearer ${token}` };
  return (
    await fetch(`${app.domain}/open-apis${path}`, { method: "POST", headers, body: JSON.stringify(body) })
  ).json();
};
const { tenant_access_token: token } = await post("/auth/v3/tenant_access_token/internal", app);
const model = new Anthropic({ apiKey: "made-up", authToken: null, baseURL: modelUrl, openTelemetry: false });
const connection = new Redis(storage.redis_url, { maxRetriesPerRequest: null });
const queue = new Queue("bare", { connection });
const waiting = new Map<string, () => void>();

async function turn({ data: { chat } }) {
  await sql`insert into chats (id) values (${chat}) on conflict (id) do update set epoch = chats.epoch + 1`;
  const messages = await sql<any[]>`select role, text as content from said where chat = ${chat} order by id`;
  let text = "";
  for await (const event of await model.messages.create({
    model: "instant",
    max_tokens: 100,
    messages,
    stream: true,
  })) {
    if (event.type === "content_block_delta" && event.delta.type === "text_delta") text += event.delta.text;
  }
  const [reply] =
    await sql`insert into said (chat, role, text) values (${chat}, 'assistant', ${text}) returning id`;
  const message = {
    receive_id: chat,
    msg_type: "text",
    content: JSON.stringify({ text }),
    uuid: randomUUID(),
  };
  const sent = await post("/im/v1/messages?receive_id_type=chat_id", message, token);
  waiting.get(chat)!();
  await sql`update said set receipt = ${sent.data.message_id} where id = ${reply!.id}`;
}
new Worker("bare", turn, { connection, concurrency: 100 });

async function exchange(chat: string, text: string) {
  const answered = new Promise<void>((resolve) => waiting.set(chat, resolve));
  await sql`insert into said (chat, source, role, text) values (${chat}, ${randomUUID()}, 'user', ${text})`;
  await queue.add("wake", { chat }, { removeOnComplete: true });
  await answered;
}

process.on("message", async (load: any) => process.send!(await drive(load, exchange)));
process.on("disconnect", () => process.exit());
process.send!("ready");
