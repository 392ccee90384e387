import { expect } from "vitest";
import type { Stage } from "./stage.ts";
import { until } from "./wait.ts";

export const CHATS = 20;
export const EACH = 10;

/** Sends 200 Feishu messages over 20 chats. Like Feishu, it repeats each until it is acknowledged. */
export async function sendLoad({ feishu }: Stage, app, url: () => string, run: string) {
  await Promise.all(
    Array.from({ length: CHATS }, async (_, chat) => {
      for (let n = 0; n < EACH; n++) {
        const event = feishu.event(app, { chat: `oc_${run}_${chat}`, text: `${chat}-${n}` });
        await until(() =>
          fetch(`${url()}/hooks/acme/lark`, event).then(
            ({ ok }) => ok,
            () => false,
          ),
        );
      }
    }),
  );
}

export async function expectEachOnceInOrder({ feishu }: Stage, run: string) {
  for (let chat = 0; chat < CHATS; chat++) {
    const answered = () =>
      feishu.in(`oc_${run}_${chat}`).flatMap(({ text }) => text.slice("echo: ".length).split("|"));
    await until(() => answered().includes(`${chat}-${EACH - 1}`));
    expect(answered()).toEqual(Array.from({ length: EACH }, (_, n) => `${chat}-${n}`));
  }
}
