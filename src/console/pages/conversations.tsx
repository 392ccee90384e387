import { Hono } from "hono";
import { notFound } from "../../http/errors.ts";
import { eraseConversation } from "../../kernel/conversations/erase.ts";
import type { Conversation } from "../../kernel/conversations/tables.ts";
import {
  findConversation,
  listConversations,
  type Preview,
  previews,
  readTranscript,
  type TranscriptLine,
} from "../../kernel/conversations/transcripts.ts";
import { recordAudit } from "../../kernel/tenants/audit.ts";
import { Page } from "../layout.tsx";
import { Markdown } from "../markdown.tsx";
import { paged } from "../paging.tsx";
import { Action, Badge, Card, Headline, type Html, Search, shortKey, Table, When } from "../parts.tsx";
import { type ConsoleEnv, idIn, type Pages, type Visit } from "../visit.ts";

const PAGE = 100;

function stateOf({ paused, slot, pending }: Conversation): string {
  return paused ? "paused" : slot !== null ? "running" : pending ? "waiting" : "idle";
}

function quote(preview: Preview | undefined): string {
  return [preview?.speaker, preview?.text].filter(Boolean).join(": ");
}

export const conversationPages: Pages = new Hono<ConsoleEnv>()
  .get("/conversations", async (c) => {
    const { visit } = c.var;
    const text = visit.query.q?.trim();
    const { found, pager } = await paged(visit, (range) =>
      listConversations(visit.core.db, visit.tenant.name, { ...range, text, recent: true }),
    );
    const said = await previews(
      visit.core.db,
      found.map(({ id }) => id),
      text,
    );
    await recordAudit(visit.core.db, visit.by, text ? "transcript.search" : "transcript.list", "all");
    return c.html(
      <Page
        visit={visit}
        section="Conversations"
        lead="Most recent first"
        actions={<Search value={text} placeholder="Words or session key" />}
      >
        <Card>
          <Table
            head={["Conversation", "Agent", "Messages", "State", "Active"]}
            empty={text ? "Nothing matches." : "Nobody has written yet. Try the playground."}
            rows={found.map((conversation) => [
              <Headline
                href={`${visit.base}/conversations/${conversation.id}`}
                title={shortKey(conversation.sessionKey)}
                note={quote(said.get(conversation.id))}
              />,
              conversation.agent,
              conversation.lastSeq,
              <Badge label={stateOf(conversation)} />,
              <When
                visit={visit}
                at={conversation.waitingSince ?? conversation.lastTurnAt ?? conversation.createdAt}
              />,
            ])}
          />
          {pager}
        </Card>
      </Page>,
    );
  })
  .get("/conversations/:id", async (c) => {
    const { visit } = c.var;
    const { db } = visit.core;
    const conversation = await findConversation(db, visit.tenant.name, idIn(c, "conversation"));
    if (!conversation) throw notFound("conversation");
    await recordAudit(db, visit.by, "transcript.read", conversation.id);
    const until = Math.min(
      Number.parseInt(visit.query.until ?? "", 10) || conversation.lastSeq,
      conversation.lastSeq,
    );
    const after = Math.max(0, until - PAGE);
    const lines = await readTranscript(db, conversation.id, after, PAGE);
    const erase = (
      <Action
        visit={visit}
        to={`/conversations/${conversation.id}/erase`}
        label="Erase"
        confirm="Erase this conversation with its memories and files? This cannot be undone."
      />
    );
    return c.html(
      <Page
        visit={visit}
        section="Conversations"
        title={shortKey(conversation.sessionKey)}
        lead={conversation.sessionKey}
        actions={erase}
      >
        <Card>
          <div class="transcript">
            {after > 0 && <a href={`?until=${after}`}>Earlier messages</a>}
            {lines.length === 0 && <p class="empty">No messages are stored.</p>}
            {lines.map((line) => (
              <Said visit={visit} line={line} agent={conversation.agent} />
            ))}
            {until < conversation.lastSeq && <a href={`?until=${until + PAGE}`}>Later messages</a>}
          </div>
        </Card>
      </Page>,
    );
  })
  .post("/conversations/:id/erase", async (c) => {
    const { core, by, base } = c.var.visit;
    if (!(await eraseConversation(core, by, idIn(c, "conversation")))) throw notFound("conversation");
    return c.redirect(`${base}/conversations`, 303);
  });

function Said({ visit, line, agent }: { visit: Visit; line: TranscriptLine; agent: string }): Html {
  const { kind, turn } = line;
  const bot = kind === "reply";
  // A turn without a reply is reached from the message that it should have answered.
  const linked = turn && (bot || turn.status !== "completed");
  return (
    <article class={`said ${bot ? "bot" : kind}`}>
      <header>
        <strong>{bot ? agent : (line.speaker ?? line.person ?? "caller")}</strong>
        <When visit={visit} at={line.createdAt} />
        {kind === "observed" && <Badge label="overheard" />}
        {linked && !bot && <Badge label={turn.status} />}
        {linked && <a href={`${visit.base}/turns/${turn.id}`}>Timeline</a>}
      </header>
      <div class="bubble">{bot ? <Markdown text={line.text} /> : line.text}</div>
    </article>
  );
}
