// Turns a plug-in, built in or listed, into what the kernel calls. Each member gets the API's handles, and runs
// in the plug-in's container.

import { PluginFailed } from "../kernel/conversations/interruptions.ts";
import { channelHealth } from "../kernel/tenants/health.ts";
import type {
  ChatContext,
  Command,
  Hooks,
  Job,
  Page,
  Plugin,
  Prompt,
  Route,
  Tenant,
  Tool,
  Turn,
  Visit,
} from "../kernel/types.ts";
import type * as api from "../sdk/index.ts";
import { providerView } from "./agents.ts";
import { hostChannel } from "./channel.ts";
import { BUILT_IN, type Container, containerFor } from "./container.ts";
import { type Handles, handlesFor } from "./handles.ts";
import { withOperations } from "./operations.ts";
import { hostSource } from "./sources.ts";

const HOOK_SECONDS = 30;

interface Host extends Container, Handles {
  listedBy: string | undefined;
}

/** A `program` runs Talaria inside itself, and so needs no protection from its own code. */
export function hostPlugin(given: api.Plugin, origin: "built-in" | "listed" | "program"): Plugin {
  const plugin = withOperations(given);
  const {
    name,
    settings,
    agentKeys,
    toolNames,
    migrations,
    extensions,
    validate,
    setup,
    connectors,
    tools,
    wrapModel,
    wrapTool,
    check,
    attention,
    draftAction,
  } = plugin;
  const listedBy = origin === "built-in" ? undefined : name;
  const container = origin === "listed" ? containerFor(name) : BUILT_IN;
  const host: Host = { ...container, ...handlesFor(plugin, container), listedBy };
  return {
    ...{ name, settings, agentKeys, toolNames, migrations, extensions, listedBy },
    channels: plugin.channels?.map((definition) =>
      listedBy ? hostChannel(container, definition) : definition,
    ),
    sources: plugin.sources?.map((definition) => hostSource(host, definition)),
    prompt: plugin.prompt && hostPrompt(host, plugin.prompt),
    hooks: plugin.hooks && hostHooks(host, plugin.hooks, migrations !== undefined),
    commands: plugin.commands?.map((command) => hostCommand(host, command)),
    jobs: plugin.jobs?.map((job) => hostJob(host, job, migrations !== undefined)),
    routes: plugin.routes?.map((route) => hostRoute(host, route)),
    endpoints: plugin.endpoints?.map((endpoint) => hostEndpoint(host, endpoint, migrations !== undefined)),
    connectors:
      connectors && ((config) => host.runSync("connectors", () => connectors(host.settings(config)))),
    pages: plugin.pages?.map((page) => hostPage(host, page)),
    attention:
      attention &&
      ((tenant, locale) => host.run("attention", HOOK_SECONDS, () => attention(host.tenant(tenant), locale))),
    draftAction: draftAction && {
      label: draftAction.label,
      run: (visit, ...draft) =>
        host.run("draftAction", HOOK_SECONDS, () =>
          draftAction.run({ ...visit, tenant: host.tenant(visit.tenant) }, ...draft),
        ),
    },
    validate: validate && ((config) => host.runSync("validate", () => validate(host.settings(config)))),
    setup:
      setup &&
      (async (tenant) => {
        const cleanup = await host.run("setup", HOOK_SECONDS, async () => setup(host.tenant(tenant)));
        return typeof cleanup === "function"
          ? () => host.run("its cleanup", HOOK_SECONDS, cleanup)
          : undefined;
      }),
    check:
      check &&
      ((config, live) =>
        host.run("check", HOOK_SECONDS, () => check(host.settings(config), live && host.tenant(live)))),
    tools: tools && {
      offer: (turn) =>
        host.run("tools", secondsIn(turn), async () => checkTools(await tools(host.turn(turn)))),
      host: (turn, tool) => hostTool(host, turn, tool),
    },
    wrapModel:
      wrapModel &&
      ((call, next) =>
        host.run("wrapModel", HOOK_SECONDS, (clock) =>
          wrapModel({ ...call, tenant: host.tenant(call.tenant) }, (changed) =>
            clock.excluding(() => next({ ...call, ...changed, tenant: call.tenant })),
          ),
        )),
    wrapTool:
      wrapTool &&
      ((call, next) =>
        host.run("wrapTool", secondsIn(call.turn), (clock) =>
          wrapTool(host.call(call), (changed) =>
            clock.excluding(() => next({ ...call, input: changed?.input ?? call.input })),
          ),
        )),
  };
}

function secondsIn({ agent }: ChatContext): number {
  return Math.min(HOOK_SECONDS, agent.timeout);
}

/** A tool's failure is a result for the model to deal with, so it does not end the turn. */
function hostTool(host: Host, { agent }: Turn, tool: api.Tool): Tool {
  const member = `the tool ${tool.spec.name}`;
  const asResult = (error: unknown): never => {
    throw error instanceof PluginFailed ? new Error(error.message) : error;
  };
  const hosted: Pick<Tool, "external" | "confirm" | "run"> = {
    // A tool that does not say otherwise must never run twice.
    external: tool.external ?? true,
    confirm:
      tool.confirm &&
      ((input, signal) =>
        host.run(member, agent.timeout, () => tool.confirm?.(input, signal)).catch(asResult)),
    async run(input, context) {
      const output = await host
        .run(member, agent.timeout, async () => checkOutput(await tool.run(input, context)))
        .catch(asResult);
      return typeof output === "function" ? (tx) => host.writes(member, output)(tx).catch(asResult) : output;
    },
  };
  return { ...tool, ...hosted };
}

function checkTools(tools: api.Tool[]): api.Tool[] {
  if (tools.every((tool) => typeof tool.spec.name === "string")) return tools;
  throw new Error("each tool must have a name");
}

function checkOutput<Output>(output: Output): Output {
  if (["string", "function"].includes(typeof output) || Array.isArray(output)) return output;
  throw new Error("it must return text, a list of parts or a function");
}

function hostPrompt(host: Host, { system, before, after, recorded }: api.Prompt): Prompt {
  const addition = (member: string, add: api.Prompt["before"]): Prompt["before"] =>
    add &&
    (async (turn) => {
      const added = await host.run(member, secondsIn(turn), () => add(host.turn(turn)));
      if (!added || typeof added === "string") return added;
      return { content: added.content, commit: added.commit && host.writes(member, added.commit) };
    });
  return {
    recorded,
    system:
      system &&
      ((turn, names, cite) =>
        host.run("prompt.system", secondsIn(turn), () => system(host.turn(turn), names, cite))),
    before: addition("prompt.before", before),
    after: addition("prompt.after", after),
  };
}

function hostHooks(host: Host, hooks: api.Hooks, hasTables: boolean): Hooks {
  const {
    onTurnStart,
    onToolCall,
    onToolError,
    connectionOf,
    mayWait,
    withhold,
    onTurnEnd,
    onProviderAnswer,
    onThreadMoved,
    onDeactivate,
    onTenantDelete,
    onErase,
  } = hooks;
  return {
    onTurnStart:
      onTurnStart &&
      ((turn) => {
        const watcher = host.runSync("onTurnStart", () => onTurnStart(host.turn(turn)));
        // A watcher only watches, so its failures are logged and the turn goes on.
        const watch = (work: () => unknown): Promise<void> =>
          turn.tenant.services.tasks.run("a watcher", () => host.run("its watcher", secondsIn(turn), work));
        return (
          watcher && {
            event: watcher.event && ((event) => void watch(() => watcher.event?.(event))),
            end: (ending, paused) => watch(() => watcher.end?.(ending, paused)),
          }
        );
      }),
    onToolCall:
      onToolCall &&
      ((call, cite) =>
        host.run("onToolCall", secondsIn(call.turn), () => onToolCall(host.pendingCall(call, cite)))),
    onToolError:
      onToolError &&
      ((call, cite, error) =>
        host.run("onToolError", secondsIn(call.turn), () =>
          onToolError(host.pendingCall(call, cite), error),
        )),
    connectionOf: connectionOf && ((turn, name) => connectionOf(host.turn(turn), name)),
    mayWait: mayWait && ((call) => host.runSync("mayWait", () => mayWait(host.call(call)))),
    withhold:
      withhold &&
      ((turn, sources) => host.run("withhold", secondsIn(turn), () => withhold(host.turn(turn), sources))),
    onTurnEnd:
      onTurnEnd &&
      ((turn, ending) => {
        const work = host.runSync("onTurnEnd", () => onTurnEnd(host.turn(turn), ending));
        return work && host.writes("onTurnEnd", work);
      }),
    onProviderAnswer:
      onProviderAnswer &&
      ((tenant, provider, error) => {
        void tenant.services.tasks.run("onProviderAnswer", async () =>
          onProviderAnswer(host.tenant(tenant), providerView(provider), error),
        );
      }),
    onThreadMoved:
      onThreadMoved &&
      ((tx, ...move) => host.writes("onThreadMoved", (own) => onThreadMoved(own, ...move))(tx)),
    onDeactivate:
      onDeactivate &&
      ((tx, person, by) => host.writes("onDeactivate", (own) => onDeactivate(own, person, by))(tx)),
    onTenantDelete:
      onTenantDelete &&
      ((tenant) => host.run("onTenantDelete", HOOK_SECONDS, () => onTenantDelete(host.tenant(tenant)))),
    onErase:
      onErase &&
      (async (tx, erasure) => {
        if (erasure.kind === "sources" && !hasTables) return undefined;
        return host.run(
          "onErase",
          HOOK_SECONDS,
          async () => (await onErase(host.tenant(tx), erasure)) ?? undefined,
        );
      }),
  };
}

function hostCommand(host: Host, command: api.Command): Command {
  const member = `/${command.name}`;
  return {
    ...command,
    async run({ args, cite, turnId, ...context }) {
      const run = (): ReturnType<api.Command["run"]> =>
        command.run(Object.assign(host.chat(context), { args, cite, turnId }));
      const reply = await (command.immediate
        ? host.inTransaction(member, run)
        : host.run(member, secondsIn(context), run));
      return typeof reply === "function" ? host.writes(member, reply) : String(reply ?? "");
    },
  };
}

/** A run may last until the next one is due. */
function hostJob(host: Host, job: api.Job, hasTables: boolean): Job {
  const seconds = Math.min(Math.max(HOOK_SECONDS, job.everyMs / 1000), 86_400);
  return {
    ...job,
    async run({ tenants, services: { db, now }, signal: stopping }) {
      const gaveUp = new AbortController();
      const signal = host.listedBy ? AbortSignal.any([stopping, gaveUp.signal]) : stopping;
      const channelProblems: api.JobContext["channelProblems"] = async (asked) => {
        const names = new Set(asked.map(({ name }) => name));
        const health = await channelHealth(
          db,
          tenants.filter(({ name }) => names.has(name)),
        );
        return health.flatMap(({ tenant, channel, problem }) =>
          problem ? { tenant, channel, problem } : [],
        );
      };
      const context = {
        tenants: tenants.map(host.tenant),
        signal,
        now,
        channelProblems,
        ...(hasTables && { db }),
      };
      await host
        .run(`the job ${job.name}`, seconds, () => job.run(context as api.JobContext))
        .catch((error: unknown) => {
          gaveUp.abort();
          throw error;
        });
    },
  };
}

function hostRoute(host: Host, { handle, csv, ...route }: api.Route): Route {
  const handler =
    <T>(answer: (call: Parameters<typeof handle>[0]) => T | Promise<T>) =>
    (call: Parameters<Route["handle"]>[0]): Promise<T> =>
      host.run(route.path, HOOK_SECONDS, () => answer({ ...call, tenant: host.tenant(call.tenant) }));
  return { ...route, listedBy: host.listedBy, handle: handler(handle), csv: csv && handler(csv) };
}

function hostEndpoint(
  host: Host,
  { path, get }: api.Endpoint,
  hasTables: boolean,
): api.Endpoint<unknown, Tenant> {
  return {
    path,
    get({ db, ...call }) {
      const tenant = (name: string): api.Tenant | undefined => {
        const found = call.tenant(name);
        return found && host.tenant(found);
      };
      return host.run(path, HOOK_SECONDS, () =>
        get({ ...call, tenant, ...(hasTables && { db }) } as api.EndpointCall),
      );
    },
  };
}

function hostPage(host: Host, { get, post, ...page }: api.Page): Page {
  const handler =
    <T>(handle: (visit: api.Visit) => T | Promise<T>) =>
    (visit: Visit): Promise<T> =>
      host.run(page.path, HOOK_SECONDS, () => handle({ ...visit, tenant: host.tenant(visit.tenant) }));
  return { ...page, listedBy: host.listedBy, get: get && handler(get), post: post && handler(post) };
}
