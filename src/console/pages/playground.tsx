import { randomUUID } from "node:crypto";
import { Hono } from "hono";
import { stream } from "hono/streaming";
import { z } from "zod";
import { findAgent } from "../../config/schema.ts";
import { agentOf } from "../../http/api/endpoint.ts";
import { describeFailure } from "../../http/errors.ts";
import { keepAlive } from "../../http/keep-alive.ts";
import { checkRate } from "../../kernel/ingress/limits.ts";
import { followTurn, type StreamEvent, type TurnResult } from "../../kernel/ingress/stream.ts";
import { expectShape } from "../../text/shape.ts";
import { Page } from "../layout.tsx";
import { Markdown } from "../markdown.tsx";
import { Card, Form } from "../parts.tsx";
import type { ConsoleEnv, Pages } from "../visit.ts";

const message = z.object({ agent: z.string(), session: z.guid(), text: z.string().trim().min(1) });

export const playgroundPages: Pages = new Hono<ConsoleEnv>()
  .get("/playground", (c) => {
    const { visit } = c.var;
    const usual = findAgent(visit.tenant)?.id;
    const again = <a href={`${visit.base}/playground`}>New chat</a>;
    return c.html(
      <Page
        visit={visit}
        section="Playground"
        lead="A real conversation, with the agent's tools and memory"
        actions={again}
      >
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
      </Page>,
    );
  })
  // Answers with one JSON event a line.
  .post("/playground", (c) => {
    const { core, tenant, by, form } = c.var.visit;
    c.header("content-type", "application/x-ndjson");
    c.header("x-accel-buffering", "no");
    return stream(c, async (out) => {
      const send = (event: StreamEvent): Promise<unknown> => out.writeln(JSON.stringify(event));
      const end = ({ status, output }: Pick<TurnResult, "status" | "output">): Promise<unknown> =>
        send({ type: "result", payload: { status, html: String(<Markdown text={output} />) } });
      // A space is harmless at the start of a line of JSON.
      const stopKeepAlive = keepAlive(out, " ");
      try {
        const { agent, session, text } = expectShape(message, form);
        checkRate(tenant, core.now());
        const question = {
          tenant,
          agent: agentOf(tenant, agent),
          userId: `console-${by.actor}`,
          sessionId: session,
          text,
        };
        const ended = await followTurn(core, question, c.req.raw.signal, send);
        if (ended) await end(ended.result);
      } catch (error) {
        await end({ status: "failed", output: describeFailure(error, core.log).message });
      } finally {
        stopKeepAlive();
      }
    });
  });
