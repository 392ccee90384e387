import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";
import { BASELINE_WASM } from "./test/support/processes.ts";
import { missingPrograms } from "./test/support/services.ts";

const SDK = fileURLToPath(new URL("src/sdk", import.meta.url));

const project = (name: string, include: string[], exclude: string[] = []) => ({
  // A plug-in must get the same classes as the server under test, which runs from the source.
  resolve: {
    alias: [
      { find: /^talaria\/plugin$/, replacement: `${SDK}/index.ts` },
      { find: /^talaria\/plugin\/(\w+)$/, replacement: `${SDK}/$1.ts` },
    ],
  },
  test: {
    name,
    include,
    exclude,
    // On a busy machine a process can take a minute to start, and a wait's limit must not fail a sound test.
    env: { TALARIA_TEST_STORAGE: name, TALARIA_TEST_WAIT_MS: process.env.TALARIA_TEST_WAIT_MS ?? "120000" },
    // Loading the SDKs anew for each file would take a quarter of the run.
    isolate: false,
    // The projects share the compiled source, and so does the next run.
    experimental: { fsModuleCache: true },
    execArgv: BASELINE_WASM,
    testTimeout: 180_000,
    hookTimeout: 180_000,
  },
});

const clustered = missingPrograms().length === 0;
/** Running all of `e2e` on both databases takes over ten minutes. These files have the most SQL of their own. */
const ON_BOTH = [
  "turns/pipeline",
  "turns/recovery",
  "memory/erasure",
  "memory/meaning",
  "knowledge/readers",
  "channels/files",
  "chat/approvals",
  "admin/self-service",
  "admin/quality",
  "skills/lifecycle",
];
const embedded = clustered && !process.env.TALARIA_TEST_BOTH ? ON_BOTH : ["**/*"];

/** The run ends with the many short files of `cluster`, so that no worker is left alone with a long one. */
class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const place = ({ moduleId, project }: TestSpecification) =>
      moduleId.endsWith("cluster/faults.test.ts")
        ? -1
        : ["unit", "embedded", "cluster"].indexOf(project.name);
    return (await super.sort(files)).sort((a, b) => place(a) - place(b));
  }
}

export default defineConfig({
  test: {
    globalSetup: "test/support/global-setup.ts",
    // A test waits for a rate, a lease or a retry for most of its time, so it takes five to keep two cores busy.
    maxWorkers: 5,
    sequence: { sequencer: LongestFirst },
    reporters: ["dot"],
    projects: [
      project("unit", ["test/**/*.test.ts"], ["test/e2e/**"]),
      project(
        "embedded",
        embedded.map((name) => `test/e2e/${name}.test.ts`),
        ["test/e2e/cluster/**"],
      ),
      ...(clustered ? [project("cluster", ["test/e2e/**/*.test.ts"])] : []),
    ],
  },
});
