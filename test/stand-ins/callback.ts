// A caller's endpoint for replies. It checks the signature and, as receivers should, drops repeated ids.
import { Webhook } from "standardwebhooks";
import { type SendFault, serve } from "./http.ts";

export async function startCallback() {
  const secret = `whsec_${btoa("a made-up secret for the callback")}`;
  const callback = { secret, replies: [] as any[], ids: [] as string[], faults: [] as SendFault[] };
  const taken = new Set<string>();
  const server = await serve(({ body, headers, json, response }) => {
    const payload: any = new Webhook(secret).verify(body, headers as Record<string, string>);
    const id = String(headers["webhook-id"]);
    callback.ids.push(id);
    const fault = callback.faults.shift();
    if (fault && fault !== "lose") return json({}, { error: 500, rate_limit: 429, refuse: 410 }[fault]);
    if (!taken.has(id)) callback.replies.push(payload);
    taken.add(id);
    return fault ? response.destroy() : json({});
  });
  return Object.assign(callback, { url: server.url, close: server.close });
}
