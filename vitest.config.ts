import { defineConfig } from "vitest/config";
import { missingPrograms } from "./test/support/services.ts";

const project = (name: string, include: string[], exclude: string[] = []) => ({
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
