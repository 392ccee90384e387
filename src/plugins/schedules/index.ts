// Reminders, here or in another chat.

import { and, eq, sql } from "drizzle-orm";
import { definePlugin } from "../../sdk/index.ts";
import { readable } from "../../sdk/tables.ts";
import { fireDue } from "./fire.ts";
import { schedulesPage } from "./pages.tsx";
import { cancelOperation, listRoute } from "./routes.ts";
import { schedules } from "./tables.ts";
import { scheduleTool } from "./tool.ts";
import { unseenPrompts } from "./unseen.ts";

export default definePlugin({
  name: "schedules",
  toolNames: { schedule: [] },
  migrations: [],
  tools: (turn) => [scheduleTool(turn)],
  prompt: { before: unseenPrompts },
  jobs: [{ name: "firing", everyMs: 1000, run: fireDue }],
  pages: [schedulesPage],
  routes: [listRoute],
  operations: [cancelOperation],
  hooks: {
    async onDeactivate(tx, person, actor) {
      const gone = await tx.db
        .delete(schedules)
        .where(and(eq(schedules.tenant, tx.name), eq(schedules.person, person)))
        .returning({ id: schedules.id });
      for (const { id } of gone) await tx.audit(actor, "schedule.cancel", id);
    },
    async onThreadMoved(tx, from, to, { address, chatIds }) {
      const old = sql`(select id from ${readable.conversations} c where tenant = ${tx.name} and session_key = ${from.sessionKey})`;
      for (const { id, detail } of await tx.db
        .select()
        .from(schedules)
        .where(eq(schedules.conversationId, old))) {
        const moved = { ...detail, chatIds, address: { ...address, detached: true } };
        const conversationId = await tx.conversations.open(to);
        await tx.db.update(schedules).set({ conversationId, detail: moved }).where(eq(schedules.id, id));
      }
    },
    async onErase({ db, name }, erasure) {
      // A conversation's rows are deleted with it.
      if (erasure.kind === "conversation" || erasure.kind === "sources") return {};
      const ours = eq(schedules.tenant, name);
      if (erasure.kind === "age") {
        // A schedule is still in force, however old.
        const live = await db.selectDistinct({ id: schedules.conversationId }).from(schedules).where(ours);
        return { keep: live.map(({ id }) => id) };
      }
      const gone = await db
        .delete(schedules)
        .where(and(ours, eq(schedules.person, erasure.person)))
        .returning({ id: schedules.id });
      return { found: gone.length > 0 };
    },
  },
});
