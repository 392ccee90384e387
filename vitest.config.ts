import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { missingPrograms } from "./test/support/services.ts";

const project = (name: string, include: string[], exclude: string[] = []) => ({
  // A plug-in must get the same classes as the server under test, which runs from the source.
  resolve: { alias: { "talaria/plugin": fileURLToPath(new URL("src/sdk/index.ts", import.meta.url)) } },
  test: {
    name,
    include,
    exclude,
    env: { TALARIA_TEST_STORAGE: name },
    // Loading the SDKs anew for each file would take a quarter of the run.
    isolate: false,
    testTimeout: 90_000,
    hookTimeout: 90_000,
  },
});

export default defineConfig({
  test: {
    globalSetup: "test/support/global-setup.ts",
    maxWorkers: 3,
    reporters: ["dot"],
    projects: [
      project("unit", ["test/**/*.test.ts"], ["test/e2e/**", "test/cluster/**"]),
      project("embedded", ["test/e2e/**/*.test.ts"]),
      ...(missingPrograms().length
        ? []
        : [project("cluster", ["test/e2e/**/*.test.ts", "test/cluster/**/*.test.ts"])]),
    ],
  },
});
