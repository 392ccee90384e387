import { posix } from "node:path";
import { z } from "zod";
import { defineTool, type Tool } from "../../agent/tool.ts";
import type { Db } from "../../db/database.ts";
import { queueParts } from "../../kernel/delivery/outbox.ts";
import { lastMessage } from "../../kernel/runner/complete-turn.ts";
import type { ChatCapabilities } from "../../sdk/channel.ts";
import type { Turn } from "../../sdk/plugin.ts";
import { workspaceOf, workspacePath } from "../workspace/workspace.ts";

const definition = defineTool("send_file", z.object({ file_path: z.string() }));

/** An upload shows nothing and so may be repeated. The post commits with the result. */
export function sendFileTool(turn: Turn, room: ChatCapabilities | undefined): Tool<Db> {
  return definition.bind<Db>(async ({ file_path }) => {
    if (!room?.upload) throw new Error("Files can be sent only in chats whose platform takes them.");
    const content = await workspaceOf(turn, turn.core.db).read(file_path);
    if (!content) throw new Error(`File not found: ${file_path}`);
    if (content.length === 0) throw new Error(`${file_path} is empty.`);
    const payload = await room.upload(posix.basename(workspacePath(file_path)), content);
    return async (tx) => {
      await queueParts(tx, turn.conversation, lastMessage(turn).detail.address ?? {}, [payload]);
      return `${file_path} is on its way to this conversation.`;
    };
  });
}
