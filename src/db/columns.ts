import { customType, pgSchema, timestamp } from "drizzle-orm/pg-core";

/** Our tables have a schema of their own; BullMQ's is disposable. */
export const talaria = pgSchema("talaria");

export const instant = () => timestamp({ withTimezone: true });
export const createdAt = () => instant().notNull().defaultNow();

export const bytea = customType<{ data: Buffer; driverData: Uint8Array }>({
  dataType: () => "bytea",
  fromDriver: (bytes) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength),
});

export const varbit = customType<{ data: string }>({ dataType: () => "varbit" });
