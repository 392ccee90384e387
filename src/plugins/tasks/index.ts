// Background tasks. Each is a child conversation, so it is journalled, metered, admitted and stopped as any turn is.

import { and, eq, sql } from "drizzle-orm";
import { definePlugin, idsOf, isChild, isOneOff, z } from "../../sdk/index.ts";
import { uuidArray } from "../../sdk/tables.ts";
import { stoppable } from "../commands/index.ts";
import { leftRunning, stopNamed, tasksCommand } from "./commands.ts";
import { tasksPage } from "./pages.tsx";
import { prompt } from "./prompts.ts";
import { listRoute, stopOperation } from "./routes.ts";
import { tasks } from "./tables.ts";
import { startTool, tasksKey } from "./tool.ts";

export default definePlugin({
  name: "tasks",
  migrations: [],
  toolNames: { start_task: [] },
  agentKeys: [tasksKey],
  tools(turn) {
    const { agent, conversation, tenant } = turn;
    // Nobody would read the answer after a request with no session, or once a local command has exited.
    const goesOn = !isOneOff(conversation) && !tenant.server.local;
    return goesOn && !isChild(conversation) && tasksKey.of(agent).per_person ? [startTool(turn)] : [];
  },
  prompt: { system: ({ messages }) => (messages[0]?.extra.taskId ? prompt("in-task") : undefined) },
  commands: [tasksCommand],
  routes: [listRoute],
  operations: [stopOperation],
  pages: [tasksPage],
  extensions: [stoppable.add({ stop: stopNamed, leftRunning })],
  hooks: {
    /** A task goes with the message that asked for it, when the platform deletes that. */
    async onErase(tx, erasure) {
      const turnIds = erasure.kind === "sources" ? idsOf("turn", erasure.sources) : [];
      const known = turnIds.filter((id) => z.guid().safeParse(id).success);
      if (known.length === 0) return;
      const started = await tx.db
        .select({ id: tasks.conversationId })
        .from(tasks)
        .where(and(eq(tasks.tenant, tx.name), sql`${tasks.turnId} = any (${uuidArray(known)})`));
      if (started.length) await tx.conversations.erase(started.map(({ id }) => id));
    },
  },
});
