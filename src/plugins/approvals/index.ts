// Holds the calls of guarded tools until an approver has answered, in chat or in the console, and those that act in
// the asker's name until the asker has.

import { attendedTools, definePlugin, SetupError, splitPerson, type Tenant } from "../../sdk/index.ts";
import { verdictCommands } from "./commands.ts";
import { confirm } from "./confirm.ts";
import { guardProblems, isAttended, isGuarded } from "./guarded.ts";
import { approvalPages } from "./pages.tsx";
import { permit } from "./permit.ts";
import { approval, KIND } from "./rules.ts";
import { t } from "./words.ts";

export { isAlreadyWaiting } from "./earlier.ts";
export { approval } from "./rules.ts";

export default definePlugin({
  name: "approvals",
  migrations: [],
  agentKeys: [approval],
  validate: guardProblems,
  setup: expectReachable,
  commands: verdictCommands,
  pages: approvalPages,
  async attention(tenant, locale) {
    const { length: count } = await tenant.waits.list({ kind: KIND });
    return count ? [{ kind: "wait", text: t(locale, "waiting", { count }), path: "/pending" }] : [];
  },
  extensions: [attendedTools.add(isAttended)],
  hooks: {
    onToolCall: async (call) => (await permit(call)) ?? confirm(call),
    mayWait: (call) => !!call.tool.confirm || isGuarded(call),
  },
});

/** A request that could reach nobody would wait in vain, so such settings are refused. */
function expectReachable(tenant: Tenant): void {
  // A local command opens none of the file's channels.
  if (tenant.server.local) return;
  for (const [name, agent] of tenant.agents) {
    const { notify, approvers = [] } = approval.of(agent);
    const key = `agents.${name}.approval`;
    const [path, problem] = (notify && tenant.conversations.check(notify)[0]) ?? [];
    if (path) throw new SetupError(`${[key, "notify", ...path].join(".")}: ${problem}`);
    const stranger = approvers.find((person) => !tenant.channels.get(splitPerson(person).channel)?.chat);
    if (stranger)
      throw new SetupError(
        `${key}.approvers: ${stranger} does not start with one of this tenant's chat channels`,
      );
  }
}
