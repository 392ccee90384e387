// An array as one parameter, so that a statement is the same whatever its length.
import type { SQL } from "drizzle-orm";
import { sql } from "./sql.ts";

/** No item may hold a space. */
export function textArray(words: string[]): SQL {
  return sql`string_to_array(${words.join(" ")}, ' ')`;
}

export function uuidArray(ids: string[]): SQL {
  return sql`${textArray(ids)}::uuid[]`;
}

/** Its items may hold any character. */
export function stringArray(items: string[]): SQL {
  return sql`array(select json_array_elements_text(${JSON.stringify(items)}::json))`;
}
