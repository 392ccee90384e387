import { EventEmitter } from "node:events";
import type { Signals } from "../kernel/services.ts";

export function localSignals(): Signals {
  const emitter = new EventEmitter().setMaxListeners(0);
  return {
    publish: (topic, data) => void emitter.emit(topic, data),
    subscribe(topic, listener) {
      emitter.on(topic, listener);
      return () => void emitter.off(topic, listener);
    },
  };
}
