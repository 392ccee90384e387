// The built-in plug-ins. Taking one out of this list takes its feature out of the server.

import { BUILT_IN_CHANNELS } from "../channels/registry.ts";
import { consoleLinkPlugin } from "../console/link-command.ts";
import { hostPlugin } from "../host/host.ts";
import type { Plugin } from "../kernel/types.ts";
import alerts from "./alerts/index.ts";
import approvals from "./approvals/index.ts";
import attachments from "./attachments/index.ts";
import commands from "./commands/index.ts";
import connections from "./connections/index.ts";
import evaluation from "./evaluation/index.ts";
import feedback from "./feedback/index.ts";
import feishuDrive from "./feishu-drive/index.ts";
import handoff from "./handoff/index.ts";
import history from "./history/index.ts";
import knowledge from "./knowledge/index.ts";
import mcp from "./mcp/index.ts";
import memory from "./memory/index.ts";
import messaging from "./messaging/index.ts";
import office from "./office/index.ts";
import openapi from "./openapi/index.ts";
import recall from "./recall/index.ts";
import schedules from "./schedules/index.ts";
import site from "./site/index.ts";
import skills from "./skills/index.ts";
import tables from "./tables/index.ts";
import taskTools from "./task-tools/index.ts";
import tasks from "./tasks/index.ts";
import toolModules from "./tool-modules/index.ts";
import toolSettings from "./tool-settings/index.ts";
import tracing from "./tracing/index.ts";
import usage from "./usage/index.ts";
import web from "./web/index.ts";
import workspace from "./workspace/index.ts";

/** The order is that of tools, prompt sections, `/help` and the console's navigation, except as noted. */
export const BUILT_IN_PLUGINS: readonly Plugin[] = [
  { name: "channels", channels: BUILT_IN_CHANNELS },
  hostPlugin(commands, "built-in"),
  // A call moves to the DM, and its person signs in, before anyone is asked to approve it.
  hostPlugin(connections, "built-in"),
  hostPlugin(approvals, "built-in"),
  hostPlugin(schedules, "built-in"),
  hostPlugin(tasks, "built-in"),
  hostPlugin(messaging, "built-in"),
  hostPlugin(attachments, "built-in"),
  hostPlugin(workspace, "built-in"),
  hostPlugin(web, "built-in"),
  hostPlugin(taskTools, "built-in"),
  hostPlugin(toolModules, "built-in"),
  hostPlugin(mcp, "built-in"),
  hostPlugin(openapi, "built-in"),
  hostPlugin(office, "built-in"),
  hostPlugin(tracing, "built-in"),
  hostPlugin(skills, "built-in"),
  hostPlugin(memory, "built-in"),
  // Knowledge and evaluation add cards to the Quality page, below those of feedback.
  hostPlugin(feedback, "built-in"),
  hostPlugin(recall, "built-in"),
  hostPlugin(history, "built-in"),
  hostPlugin(knowledge, "built-in"),
  hostPlugin(handoff, "built-in"),
  hostPlugin(feishuDrive, "built-in"),
  hostPlugin(site, "built-in"),
  hostPlugin(tables, "built-in"),
  hostPlugin(evaluation, "built-in"),
  hostPlugin(toolSettings, "built-in"),
  hostPlugin(usage, "built-in"),
  hostPlugin(alerts, "built-in"),
  consoleLinkPlugin,
];
