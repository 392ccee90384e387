import { eraseConversation } from "../../kernel/conversations/erase-in-batches.ts";
import {
  findConversation,
  listConversations,
  type Preview,
  previews,
  readTranscript,
  type TranscriptLine,
} from "../../kernel/conversations/transcripts.ts";
import { recordAudit } from "../../kernel/tenants/audit.ts";
import type { Page, Visit } from "../../sdk/http.ts";
import type { Conversation } from "../../sdk/plugin.ts";
import { notFound } from "../../text/refusal.ts";
import { Markdown } from "../markdown.tsx";
import { paged } from "../paging.tsx";
import { Action, Badge, Card, Headline, type Html, idIn, Search, shortKey, Table, When } from "../parts.tsx";

const PAGE = 100;

function stateOf({ paused, slot, pending }: Conversation): string {
  return paused ? "paused" : slot !== null ? "running" : pending ? "waiting" : "idle";
}

function quote(preview: Preview | undefined): string {
  return [preview?.speaker, preview?.text].filter(Boolean).join(": ");
}

export const conversationPages: Page[] = [
  {
    path: "/conversations",
    nav: { name: "Conversations", icon: "M4 5h16v11H10l-4 4v-4H4z" },
    async get(visit) {
      const text = visit.query.q?.trim();
      const { found, pager } = await paged(visit, (range) =>
        listConversations(visit.tenant.db, visit.tenant.name, { ...range, text, recent: true }),
      );
      const said = await previews(
        visit.tenant.db,
        found.map(({ id }) => id),
        text,
      );
      await recordAudit(visit.tenant, visit.caller, text ? "transcript.search" : "transcript.list", "all");
      return {
        lead: "Most recent first",
        actions: <Search value={text} placeholder="Words or session key" />,
        body: (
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
        ),
      };
    },
  },
  {
    path: "/conversations/:id",
    async get(visit) {
      const { db } = visit.tenant;
      const conversation = await findConversation(db, visit.tenant.name, idIn(visit, "conversation"));
      if (!conversation) throw notFound("conversation");
      await recordAudit(visit.tenant, visit.caller, "transcript.read", conversation.id);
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
      return {
        title: shortKey(conversation.sessionKey),
        lead: conversation.sessionKey,
        actions: erase,
        body: (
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
        ),
      };
    },
  },
  {
    path: "/conversations/:id/erase",
    async post(visit) {
      if (!(await eraseConversation(visit.tenant, visit.caller, idIn(visit, "conversation"))))
        throw notFound("conversation");
      return "/conversations";
    },
  },
];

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
