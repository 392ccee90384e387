// A tenant whose agent reaches one MCP server or API as each person, for checks against real OAuth providers.
import { personIn, SECRET_KEY } from "../../test/support/personal.ts";
import { freePort } from "../../test/support/services.ts";
import { startWorld } from "../../test/support/world.ts";

export async function startConnecting() {
  const port = await freePort();
  const world = await startWorld(({ tenant, feishu }) => ({
    server: { port, public_url: `http://127.0.0.1:${port}`, secret_key: SECRET_KEY },
    tenants: { acme: tenant("acme", { channels: { lark: feishu.app({ pace: false, streaming: false }) } }) },
  }));
  let people = 0;
  return {
    world,
    /** Gives the agent these keys, and returns someone new to talk to it. */
    async personWith(keys: object) {
      world.settings.tenants.acme.agents.main = world.agent(keys);
      await world.reload();
      return personIn(world, `person${people++}`);
    },
  };
}
