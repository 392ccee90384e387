// Needs: promtool

import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { startWorld } from "../../test/support/world.ts";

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

const RULES = resolve("examples/monitoring/alerts.yml");
const promtool = (command: string, content: object) => {
  const file = join(world.dir, `${command}.yml`);
  writeFileSync(file, JSON.stringify(content));
  const { status, stdout, stderr } = spawnSync("promtool", [command, "rules", file], { encoding: "utf8" });
  expect(status, stdout + stderr).toBe(0);
};

test("the rules and the dashboard are valid, and use only metrics that exist", async () => {
  const { groups } = parse(readFileSync(RULES, "utf8"));
  const dashboard = readFileSync("examples/monitoring/grafana.json", "utf8");
  const queries = JSON.parse(dashboard.replaceAll("$__rate_interval", "5m")).panels.flatMap(
    ({ targets }) => targets,
  );
  promtool("check", {
    groups: [
      ...groups,
      { name: "panels", rules: queries.map(({ expr }, n) => ({ record: `panel${n}`, expr })) },
    ],
  });
  const { body } = await world.request("/metrics", {
    headers: { authorization: "Bearer made-up-admin-token" },
  });
  for (const name of `${JSON.stringify(groups)}${dashboard}`.match(/talaria_\w+/g)!)
    expect(body).toContain(`# TYPE ${name.replace(/_(count|bucket)$/, "")} `);
});

test("each rule fires on its fault, and none before it", () => {
  const [steady, rising] = [(before: number, after: number) => `${before}x9 ${after}x80`, "0x9 0+60x80"];
  const series = {
    talaria_database_up: steady(1, 0),
    talaria_queue_up: steady(1, 0),
    'talaria_channel_up{tenant="a",channel="c"}': steady(1, 0),
    'talaria_settings_in_force{tenant="a"}': steady(1, 0),
    'talaria_backlog_age_seconds{tenant="a"}': steady(3, 500),
    'talaria_resting_items{tenant="a",channel="c"}': steady(0, 2),
    'talaria_turn_seconds_count{status="completed"}': "0+60x90",
    'talaria_turn_seconds_count{status="failed"}': rising,
    'talaria_model_seconds_count{model="m",outcome="ok"}': "0+60x90",
    'talaria_model_seconds_count{model="m",outcome="error"}': rising,
    'talaria_delivery_failures_total{tenant="a",channel="c",outcome="failed"}': "_x75 1x15",
  };
  const firing = (eval_time: string, value: number) => ({
    expr: 'count(ALERTS{alertstate="firing"}) or vector(0)',
    eval_time,
    exp_samples: [{ labels: "{}", value }],
  });
  const input_series = Object.entries(series).map(([series, values]) => ({ series, values }));
  const count = parse(readFileSync(RULES, "utf8")).groups[0].rules.length;
  promtool("test", {
    rule_files: [RULES],
    tests: [{ interval: "1m", input_series, promql_expr_test: [firing("9m", 0), firing("80m", count)] }],
  });
});
