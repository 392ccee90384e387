// People's own accounts, for any plug-in that names a connector. A token serves its person alone, in their own DM.

import { and, eq, lt } from "drizzle-orm";
import { definePlugin, personalData } from "../../sdk/index.ts";
import { messageOf, translate } from "../../sdk/text.ts";
import { stoppable } from "../commands/index.ts";
import { admit, awaitSignIn } from "./calls.ts";
import { connectCommands } from "./commands.ts";
import { endpoints } from "./endpoints.ts";
import { setupProblems } from "./links.ts";
import { movedContext, stopMoved } from "./move.ts";
import { connectionsPage } from "./page.tsx";
import { followUp } from "./polling.ts";
import { findUnused } from "./revoke.ts";
import { deleteOperation, listRoute } from "./routes.ts";
import { noteAnswer, shareCommand, unreadWork } from "./share.ts";
import { remove, removeAll } from "./store.ts";
import { movedWork, personalChats } from "./tables.ts";
import { connectionOf, isPersonal } from "./use.ts";

export default definePlugin({
  name: "connections",
  migrations: [],
  commands: [...connectCommands, shareCommand],
  endpoints,
  extensions: [stoppable.add({ stopElsewhere: stopMoved }), personalData.add(isPersonal)],
  // Gathering the connectors refuses two services of one name. A channel's is known only once the channel is open.
  validate(tenant) {
    try {
      return tenant.connectors && [];
    } catch (error) {
      return [messageOf(error)];
    }
  },
  setup: (tenant) => void tenant.connectors,
  pages: [connectionsPage],
  routes: [listRoute],
  operations: [deleteOperation],
  prompt: {
    before: (turn) =>
      turn.tenant.connectors.size
        ? movedContext(turn).then((context) => context ?? unreadWork(turn))
        : undefined,
  },
  jobs: [
    { name: "following up", everyMs: 1000, run: followUp },
    { name: "sweeping", everyMs: 3_600_000, exclusive: true, run: findUnused },
  ],
  check: (tenant) =>
    setupProblems(tenant).map((text) => ({
      level: "fail",
      subject: `Connections of ${tenant.name}`,
      text,
    })),
  attention: (tenant, locale) =>
    setupProblems(tenant).map((text) => ({ kind: "stop", text: translate(locale, text), path: "/tools" })),
  hooks: {
    connectionOf,
    onToolCall: (call) => (call.tool.connector === undefined ? undefined : admit(call)),
    onToolError: awaitSignIn,
    mayWait: ({ tool }) => tool.connector !== undefined,
    onTurnEnd: noteAnswer,
    async onDeactivate(tx, person, by) {
      for (const id of await remove(tx, person)) await tx.audit(by, "connection.delete", id);
    },
    async onErase(tx, erasure) {
      const ours = eq(movedWork.tenant, tx.name);
      if (erasure.kind === "age")
        await tx.db.delete(movedWork).where(and(ours, lt(movedWork.createdAt, erasure.before)));
      if (erasure.kind !== "person") return undefined;
      await tx.db
        .delete(personalChats)
        .where(and(eq(personalChats.tenant, tx.name), eq(personalChats.person, erasure.person)));
      return { found: (await remove(tx, erasure.person)).length > 0 };
    },
    onTenantDelete: removeAll,
  },
});
