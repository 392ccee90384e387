// Holds the calls of listed tools until an admin has answered, in chat or in the console.
import { and, eq, lt, sql } from "drizzle-orm";
import { timestamp } from "../../db/database.ts";
import { removeInPages } from "../../db/pages.ts";
import { readable } from "../../kernel/index.ts";
import type { Plugin } from "../../sdk/plugin.ts";
import { DAY_MS } from "../../text/time.ts";
import { verdictCommands } from "./commands.ts";
import { approvalPages } from "./pages.tsx";
import { permit } from "./permit.ts";
import { approvals } from "./tables.ts";

const KEEP_DAYS = 30;

export const approvalsPlugin: Plugin = {
  name: "approvals",
  commands: verdictCommands,
  pages: approvalPages,
  hooks: {
    onToolCall: permit,
    async onErase({ db, name }, erasure) {
      // A conversation's rows are deleted with it.
      if (erasure.kind === "conversation") return {};
      const which =
        erasure.kind === "person"
          ? eq(approvals.person, erasure.person)
          : lt(approvals.expiresAt, erasure.before);
      const gone = await db
        .delete(approvals)
        .where(and(eq(approvals.tenant, name), which))
        .returning({ id: approvals.id });
      return { found: gone.length > 0 };
    },
  },
  jobs: [
    {
      name: "pruning",
      everyMs: DAY_MS,
      exclusive: true,
      run({ services: { db, now }, signal }) {
        const before = timestamp(new Date(now().getTime() - KEEP_DAYS * DAY_MS));
        const ended = sql`not exists (select from ${readable.conversations} c where c.id = t.conversation_id and c.turn_id = t.turn_id)`;
        return removeInPages(db, "approvals", sql`t.created_at < ${before} and ${ended}`, signal);
      },
    },
  ],
};
