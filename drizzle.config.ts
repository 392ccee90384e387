import { defineConfig } from "drizzle-kit";

export default defineConfig({
  dialect: "postgresql",
  schema: ["./src/db/columns.ts", "./src/**/tables.ts"],
  out: "./migrations",
  casing: "snake_case",
});
