// Connects to each MCP server as a turn would, and calls no tool.

import { type Finding, SignInNeeded, type TenantSettings, withSubAgents } from "../../sdk/index.ts";
import { matchesInAnyCase, messageOf } from "../../sdk/text.ts";
import { approval } from "../approvals/index.ts";
import { fetchFor } from "./access.ts";
import type { Catalogue } from "./catalogue.ts";
import { type McpServer, mcpServers, serversIn } from "./key.ts";

/** OpenAI and DeepSeek refuse a request with over 128 tools, and an agent has about 20 of its own. */
const MANY_TOOLS = 108;

interface ServerCheck {
  offered: number;
  listed: string[];
  findings: Finding[];
}

/** A server that several agents share is started once. */
export async function checkServers(tenant: TenantSettings): Promise<Finding[]> {
  const outcomes = new Map<string, ServerCheck>();
  const findings: Finding[] = [];
  for (const agent of withSubAgents(tenant.agents.values())) {
    const name = `${tenant.name}/${agent.path}`;
    let offered = 0;
    const listed: string[] = [];
    for (const server of serversIn(tenant, agent)) {
      const same = JSON.stringify(server);
      const outcome = outcomes.get(same) ?? (await checkServer(tenant, server));
      outcomes.set(same, outcome);
      offered += outcome.offered;
      listed.push(...outcome.listed);
      for (const finding of outcome.findings)
        findings.push({ ...finding, subject: `MCP server ${server.name} of ${name}` });
    }
    for (const pattern of approval.of(agent).tools) {
      const meantForThese = mcpServers
        .of(agent)
        .some((server) => !server.auth && pattern.startsWith(`mcp__${server.name}__`));
      if (!meantForThese || matchesInAnyCase([pattern], listed)) continue;
      findings.push({
        level: "warn",
        subject: `Approvals of ${name}`,
        text: `${pattern} matches none of the server's tools, so every one of them needs approval`,
      });
    }
    if (offered > MANY_TOOLS) {
      findings.push({
        level: "warn",
        subject: `MCP servers of ${name}`,
        text: `they offer ${offered} tools, and some providers refuse a request with over 128 in all`,
        fix: "Choose some with include or exclude, or share them out among sub-agents.",
      });
    }
  }
  return findings;
}

/** Asks a server for its tools over a connection of its own. It throws `SignInNeeded` if they are only for those who sign in. */
export async function tryServer(tenant: TenantSettings, server: McpServer): Promise<Catalogue> {
  const connection = (await import("./connection.ts")).mcpConnection(server, {
    fetch: fetchFor(tenant, server),
  });
  return connection.check().finally(connection.close);
}

async function checkServer(tenant: TenantSettings, server: McpServer): Promise<ServerCheck> {
  const { ServerDown } = await import("./session.ts");
  try {
    const { tools, leftOut, listed, refusal } = await tryServer(tenant, server);
    if (refusal) return { offered: 0, listed, findings: [{ level: "fail", text: refusal }] };
    const findings: ServerCheck["findings"] = [
      {
        level: tools.length ? "ok" : "warn",
        text: `it offers ${tools.length} tool${tools.length === 1 ? "" : "s"}`,
      },
      ...leftOut.map(({ name, reason }) => ({
        level: "warn" as const,
        text: `the tool ${name} is left out: ${reason}`,
      })),
    ];
    return { offered: tools.length, listed, findings };
  } catch (error) {
    if (error instanceof SignInNeeded)
      return {
        offered: 0,
        listed: [],
        findings: [{ level: "ok", text: "it answers, and lists its tools to those who have signed in" }],
      };
    const printed = error instanceof ServerDown && error.stderr ? `\nIt printed: ${error.stderr}` : "";
    const text = messageOf(error);
    return {
      offered: 0,
      listed: [],
      findings: [{ level: "fail", text: text + printed, fix: fixFor(server, text) }],
    };
  }
}

function fixFor(server: McpServer, problem: string): string {
  if (problem.includes("timeout"))
    return "Check that it speaks MCP. If it is only slow to start, raise its timeout.";
  if (server.type === "stdio")
    return problem.includes("ENOENT")
      ? `Install ${server.command} or give its full path, and check that ${server.cwd} exists.`
      : "Check its command, args and env. It gets no other variables than those, and a few such as PATH.";
  if (/HTTP 40[13]/.test(problem))
    return "Check the key in its headers, or set auth: person to have each person sign in.";
  return /HTTP 40[45]/.test(problem)
    ? "Give its Streamable HTTP url, which often ends in /mcp. The older /sse transport is not supported."
    : "Check its url, and that this machine can reach it.";
}
