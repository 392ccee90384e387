// A Chat Completions server on loopback. By default it echoes the quoted words of the newest messages.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text as readText } from "node:stream/consumers";

/** The marks tell a test's words from all that Talaria puts around them. */
export const quoted = (words: string): string => `«${words}»`;

export interface ScriptedModel {
  url: string;
  /** The body of each request so far. */
  requests: string[];
  /** Gives the next answers. Nothing means the echo, and an error is sent as a refusal of the key. */
  script: () => Promise<string | Error | undefined>;
  close(): void;
}

export async function startModel(): Promise<ScriptedModel> {
  const answer = async (body: string): Promise<[status: number, type: string, content: string]> => {
    model.requests.push(body);
    const { messages, stream }: { messages: { role: string }[]; stream?: boolean } = JSON.parse(body);
    const newest = JSON.stringify(
      messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1),
    );
    const content = (await model.script()) ?? `echo: ${newest.match(/(?<=«)[^»]*(?=»)/g)?.join("|")}`;
    if (content instanceof Error)
      return [401, "application/json", JSON.stringify({ error: { message: content.message } })];
    const choice = {
      index: 0,
      [stream ? "delta" : "message"]: { role: "assistant", content },
      finish_reason: "stop",
    };
    const reply = JSON.stringify({ choices: [choice], usage: { prompt_tokens: 1, completion_tokens: 1 } });
    return stream
      ? [200, "text/event-stream", `data: ${reply}\n\ndata: [DONE]\n\n`]
      : [200, "application/json", reply];
  };
  const server = createServer((request, response) =>
    readText(request)
      .then(answer)
      .then(
        ([status, type, content]) => response.writeHead(status, { "content-type": type }).end(content),
        () => response.destroy(),
      ),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const model: ScriptedModel = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    requests: [],
    script: async () => undefined,
    close: () => server.close().closeAllConnections(),
  };
  return model;
}
