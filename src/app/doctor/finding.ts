import type { Finding } from "../../sdk/channel.ts";
import { messageOf } from "../../text/clean.ts";

export function attempt(
  subject: string,
  fix: string | ((error: unknown) => string),
  check: () => Promise<string>,
): Promise<Finding> {
  return check().then(
    (text) => ({ level: "ok", subject, text }),
    (error: unknown) => ({
      level: "fail",
      subject,
      text: messageOf(error),
      fix: typeof fix === "string" ? fix : fix(error),
    }),
  );
}
