import type { AddressGuard } from "../sdk/channel.ts";

/** The option that sends a `fetch` through the guard. Node's types know only an older undici's dispatcher. */
export function through(guard: AddressGuard | undefined): RequestInit {
  return { dispatcher: guard?.dispatcher as RequestInit["dispatcher"] };
}
