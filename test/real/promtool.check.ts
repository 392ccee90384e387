// Needs: promtool
import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { startWorld } from "../support/world.ts";

const world = await startWorld(() => ({ server: { admin_token: "made-up-admin-token" } }));

test("/metrics passes promtool's check", async () => {
  await world.ask("hello");
  const { body } = await world.request("/metrics", {
    headers: { authorization: "Bearer made-up-admin-token" },
  });
  expect(body).toContain("talaria_turn_seconds_bucket{");
  const { status, stdout, stderr } = spawnSync("promtool", ["check", "metrics"], {
    input: body,
    encoding: "utf8",
  });
  expect({ status, said: stdout + stderr }).toEqual({ status: 0, said: "" });
});
