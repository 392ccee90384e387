// npm run bench:shared. What routing adds to accepting a message, on a channel that 1,000 tenants share.
import { rmSync } from "node:fs";
import { Client } from "undici";
import type { FeishuSay } from "../../test/stand-ins/feishu-events.ts";
import { serveProcess } from "../../test/support/processes.ts";
import { seeded } from "../../test/support/random.ts";
import { startServices } from "../../test/support/services.ts";
import { startStage } from "../../test/support/stage.ts";
import { clusterStorage } from "../../test/support/storage.ts";
import { percentile } from "./drive.ts";

const [TENANTS, WARM_UP, ROUNDS, LIMIT_MS] = [1000, 1000, 1000, 1];
const random = seeded(1);
const TOKEN = "made-up-admin-token";

const [services, stage] = await Promise.all([startServices({ durable: true }), startStage()]);
const [own, one, many] = [1, 2, 3].map(() => stage.feishu.app({ reactions: false }));
const names = Array.from({ length: TENANTS }, (_, n) => `t${n}`);
const file = stage.writeConfig({
  storage: await clusterStorage(services.urls),
  server: { admin_token: TOKEN },
  defaults: { agents: { main: stage.agent() }, limits: { sender_backlog: 100_000 } },
  shared_channels: {
    one: { ...one, routes: [{ tenant: "solo", chats: names.map((name) => `oc_${name}`), people: ["*"] }] },
    many,
  },
  tenants: { solo: { channels: { own } }, ...Object.fromEntries(names.map((name) => [name, {}])) },
});
// A gateway runs no turn, so only the accepting is timed.
const server = await serveProcess(["-c", file, "--role", "gateway"]);
const client = new Client(server.url);

async function call(method: "POST" | "PUT", path: string, { headers, body }): Promise<number> {
  const began = performance.now();
  const response = await client.request({ method, path, headers, body });
  const text = await response.body.text();
  if (response.statusCode !== 200) throw new Error(text);
  return performance.now() - began;
}

try {
  const routes = names.map((tenant) => ({ tenant, chats: [`oc_${tenant}`], people: [`ou_${tenant}`] }));
  await call("PUT", "/admin/v1/shared-channels/many/routes", {
    headers: { authorization: `Bearer ${TOKEN}` },
    body: JSON.stringify({ version: 0, routes }),
  });
  const channels = [
    { label: "A tenant's own channel", app: own!, path: "/hooks/solo/own" },
    { label: "Shared, one tenant", app: one!, path: "/hooks/_shared/one" },
    { label: `Shared, ${TENANTS} tenants`, app: many!, path: "/hooks/_shared/many" },
  ];
  const kinds: Record<string, (name: string) => FeishuSay> = {
    group: (name) => ({ chat: `oc_${name}`, group: true, mention: true }),
    DM: (name) => ({ user: `ou_${name}` }),
  };
  for (const [kind, sayFor] of Object.entries(kinds)) {
    const times = channels.map((): number[] => []);
    // The channels take turns in a shuffled order, so that other work on the machine disturbs them alike.
    for (let round = 0; round < WARM_UP + ROUNDS; round++)
      for (const [index, { app, path }] of random.shuffle([...channels.entries()])) {
        const event = stage.feishu.event(app, { ...sayFor(names[round % TENANTS]!), text: "hi" });
        const ms = await call("POST", path, event);
        if (round >= WARM_UP) times[index]!.push(ms);
      }
    const medians = times.map((one) => percentile(one, 0.5));
    for (const [index, { label }] of channels.entries())
      console.log(
        `${`${label}, ${kind}`.padEnd(36)}median ${medians[index]!.toFixed(2)} ms, fastest tenth ${percentile(times[index]!, 0.1).toFixed(2)} ms`,
      );
    if (medians[2]! - medians[0]! > LIMIT_MS) process.exitCode = 1;
  }
} finally {
  await Promise.all([client.close(), server.stop()]);
  await Promise.all([stage.close(), services.close()]);
  rmSync(stage.dir, { recursive: true });
}
