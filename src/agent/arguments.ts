// Checks arguments against the JSON Schema of a tool file.
import type { ValidateFunction } from "ajv";
import type { JsonObject } from "../text/json.ts";
import { BadInput } from "../text/refusal.ts";

const compiled = new WeakMap<JsonObject, Promise<ValidateFunction>>();

/** Rejects if the schema itself is wrong. */
export function compileSchema(schema: JsonObject): Promise<ValidateFunction> {
  const validate =
    compiled.get(schema) ??
    import("ajv").then(({ Ajv }) =>
      new Ajv({ strict: false, allErrors: true, validateFormats: false }).compile(schema),
    );
  compiled.set(schema, validate);
  return validate;
}

export async function checkArguments(schema: JsonObject, input: JsonObject): Promise<void> {
  const validate = await compileSchema(schema);
  if (validate(input)) return;
  const problems = (validate.errors ?? []).slice(0, 5).map(({ instancePath, message, params }) => {
    const detail = params.additionalProperty ?? params.allowedValues?.join(", ");
    return `${instancePath.slice(1).replaceAll("/", ".") || "the arguments"} ${message}${detail ? ` (${detail})` : ""}`;
  });
  throw new BadInput(`Invalid arguments: ${problems.join("; ")}`);
}
