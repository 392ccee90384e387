import { expect, it } from "vitest";
import { settings } from "../../src/channels/webhook/settings.ts";
import { queryRequest } from "../../src/http/runtime/schemas.ts";
import { expectShape } from "../../src/text/shape.ts";

it("names a field of a query that it does not know, which would else land in the default session", () => {
  expect(() => expectShape(queryRequest, { input: "hi", sessionId: "two" })).toThrow("sessionId");
  const history = [{ role: "tool", content: "done", tool_call_id: "call_1" }];
  expect(expectShape(queryRequest, { input: "hi", history }).history).toHaveLength(1);
});

it.each(["x", " abc ", "whsec_", "whsec_AA=="])("refuses the webhook secret %j", (secret) => {
  expect(() => expectShape(settings, { auth: { scheme: "standard", secret } })).toThrow(
    "at least 6 characters",
  );
});
