// Turns a plug-in, built in or listed, into what the kernel calls. Each member gets the API's handles, and runs
// in the plug-in's container.

import { channelHealth } from "../kernel/tenants/health.ts";
import type { Job, Page, Plugin, Route, Tenant, Visit } from "../kernel/types.ts";
import type * as api from "../sdk/index.ts";
import { hostChannel } from "./channel.ts";
import { BUILT_IN, containerFor } from "./container.ts";
import { handlesFor } from "./handles.ts";
import {
  checkTools,
  HOOK_SECONDS,
  type Host,
  hostCommand,
  hostHooks,
  hostPrompt,
  hostTool,
  secondsIn,
} from "./in-turn.ts";
import { withOperations } from "./operations.ts";
import { hostSource } from "./sources.ts";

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
