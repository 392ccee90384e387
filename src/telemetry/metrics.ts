import { Counter, Histogram, Registry } from "prom-client";

export interface Metrics {
  registry: Registry;
  messages: Counter<"tenant" | "channel" | "outcome">;
  turnSeconds: Histogram<"status">;
  modelSeconds: Histogram<"model" | "outcome">;
  tokens: Counter<"tenant" | "model" | "type">;
  deliveryFailures: Counter<"tenant" | "channel" | "outcome">;
}

const buckets = [0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 180, 600];

export function createMetrics(): Metrics {
  const registry = new Registry();
  const named = <Label extends string>(name: string, help: string, ...labelNames: Label[]) => ({
    name: `talaria_${name}`,
    help,
    labelNames,
    registers: [registry],
  });
  return {
    registry,
    messages: new Counter(
      named(
        "messages_total",
        "Messages accepted, duplicate, ignored or refused.",
        "tenant",
        "channel",
        "outcome",
      ),
    ),
    turnSeconds: new Histogram({
      ...named("turn_seconds", "Time from message to answer.", "status"),
      buckets,
    }),
    modelSeconds: new Histogram({
      ...named("model_seconds", "Time of a model call.", "model", "outcome"),
      buckets,
    }),
    tokens: new Counter(named("tokens_total", "Tokens by type.", "tenant", "model", "type")),
    deliveryFailures: new Counter(
      named(
        "delivery_failures_total",
        "Sends that will be retried or have failed.",
        "tenant",
        "channel",
        "outcome",
      ),
    ),
  };
}
