import { randomUUID } from "node:crypto";
import { z } from "zod";
import { findAgent } from "../../config/schema.ts";
import { agentOf } from "../../http/api/fields.ts";
import { describeFailure } from "../../http/errors.ts";
import { keepAlive } from "../../http/keep-alive.ts";
import { checkRate } from "../../kernel/ingress/limits.ts";
import { followTurn, type StreamEvent, type TurnResult } from "../../kernel/ingress/stream.ts";
import type { Page, Visit } from "../../sdk/http.ts";
import { expectShape } from "../../text/shape.ts";
import { Markdown } from "../markdown.tsx";
import { Card, Form } from "../parts.tsx";

const message = z.object({ agent: z.string(), session: z.guid(), text: z.string().trim().min(1) });

export const playgroundPage: Page = {
  path: "/playground",
  nav: { name: "Playground", icon: "M7 4l13 8-13 8z" },
  get(visit) {
    const usual = findAgent(visit.tenant)?.id;
    const again = <a href={`${visit.base}/playground`}>New chat</a>;
    return {
      lead: "A real conversation, with the agent's tools and memory",
      actions: again,
      body: (
        <Card>
          <div id="chat" class="transcript" aria-live="polite">
            <p class="empty">Say something to start.</p>
          </div>
          <Form visit={visit} to="/playground" id="composer">
            <input type="hidden" name="session" value={randomUUID()} />
            <textarea
              name="text"
              rows={2}
              placeholder="Write a message"
              aria-label="Message"
              required
              autofocus
            />
            <select name="agent" aria-label="Agent">
              {[...visit.tenant.agents.keys()].map((name) => (
                <option selected={name === usual}>{name}</option>
              ))}
            </select>
            <button type="submit" class="primary">
              Send
            </button>
          </Form>
        </Card>
      ),
    };
  },
  async post(visit) {
    const headers = {
      "content-type": "application/x-ndjson",
      "x-accel-buffering": "no",
      "cache-control": "no-store",
    };
    const { readable, writable } = new TextEncoderStream();
    const out = writable.getWriter();
    // A write fails only once the browser has gone.
    const write = (text: string): Promise<void> => out.write(text).catch(() => undefined);
    // A space is harmless at the start of a line of JSON.
    const stopKeepAlive = keepAlive({ write }, " ");
    void answer(visit, (event) => write(`${JSON.stringify(event)}\n`)).finally(() => {
      stopKeepAlive();
      out.close().catch(() => undefined);
    });
    return new Response(readable, { headers });
  },
};

/** Reports the turn's events as they come, and then its result. */
async function answer(
  { tenant, caller, form, signal }: Visit,
  send: (event: StreamEvent) => Promise<void>,
): Promise<void> {
  const end = ({ status, output }: Pick<TurnResult, "status" | "output">): Promise<void> =>
    send({ type: "result", payload: { status, html: String(<Markdown text={output} />) } });
  try {
    const { agent, session, text } = expectShape(message, form);
    await checkRate(tenant);
    const question = {
      tenant,
      agent: agentOf(tenant, agent),
      userId: `console-${caller}`,
      sessionId: session,
      text,
    };
    const ended = await followTurn(question, signal, send);
    if (ended) await end(ended.result);
  } catch (error) {
    await end({ status: "failed", output: describeFailure(error, tenant.log).message });
  }
}
