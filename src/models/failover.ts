import type { Failover } from "../config/llm.ts";
import { isTransient, type Model, ModelError, type ModelRequest } from "./model.ts";

/** The statuses behind the SDKs' exception names. */
const EXCEPTIONS: Record<string, (status: number | undefined) => boolean> = {
  BadRequestError: (status) => status === 400,
  AuthenticationError: (status) => status === 401,
  PermissionDeniedError: (status) => status === 403,
  NotFoundError: (status) => status === 404,
  RateLimitError: (status) => status === 429,
  OverloadedError: (status) => status === 529,
  InternalServerError: (status) => (status ?? 0) >= 500,
  APIStatusError: (status) => status !== undefined,
  APIError: () => true,
  Exception: () => true,
};

function triggers(error: unknown, { statuses, exceptions }: Failover): error is ModelError {
  // The loop repairs these, and the next provider would refuse them too.
  if (!(error instanceof ModelError) || ["overflow", "media", "binding"].includes(error.fault)) return false;
  const { status } = error.detail;
  if (statuses.length + exceptions.length === 0) return true;
  return (
    statuses.includes(status ?? 0) ||
    exceptions.some((name) => (/Connect|Timeout/.test(name) ? !status : EXCEPTIONS[name]?.(status)))
  );
}

/** Tries each provider once per call, starting with the one that answered last. */
export function withFailover(models: Model[], trigger: Failover, warn: (message: string) => void): Model {
  let active = 0;
  // Retries pass the first request again, which is out of date once the prefix has been rebuilt.
  const rebuilt = new WeakMap<ModelRequest, ModelRequest>();
  return {
    name: models[0]?.name ?? "",
    async complete(request, options) {
      const errors: ModelError[] = [];
      for (const model of [...models.slice(active), ...models.slice(0, active)]) {
        const [last] = errors.slice(-1);
        if (last) {
          warn(`Failing over to ${model.name}: ${last.message}`);
          options.onRestart?.();
          rebuilt.set(request, (await options.onFailover?.()) ?? request);
        }
        try {
          const reply = await model.complete(rebuilt.get(request) ?? request, options);
          active = models.indexOf(model);
          return reply;
        } catch (error) {
          if (!triggers(error, trigger)) throw error;
          errors.push(error);
        }
      }
      throw errors.find(isTransient) ?? errors[0];
    },
  };
}
