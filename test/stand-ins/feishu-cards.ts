// CardKit, and the rules for any card.
export type Refused = [code: number, msg: string];

export interface Card {
  app: string;
  json: any;
  sequence: number;
  streaming: boolean;
  /** The stream ran into its ten minutes and has not been used since. */
  timedOut?: boolean;
  /** The messages API does not know it yet. */
  unknown?: boolean;
  /** Its whole content was replaced, as when a turn ends. */
  replaced?: boolean;
  /** Every text that was streamed into it. */
  frames: string[];
  message?: { text: string };
}

export const textOfCard = (json): string =>
  json.body.elements
    .filter(({ tag }) => tag === "markdown")
    .map(({ content }) => content)
    .join("\n");

export function checkCard(json): Refused | undefined {
  const rejected = (code: number): Refused => [230099, `Failed to create card content, ext=ErrCode: ${code}`];
  if (json?.schema !== "2.0" || !json.body?.elements || json.config?.update_multi === false)
    return rejected(200621);
  if (Buffer.byteLength(JSON.stringify(json)) > 30_000) return [200860, "The card is over 30 KB"];
  if (json.body.elements.length > 200) return [300305, "Too many elements"];
  if (json.body.elements.some(({ tag }) => tag === "action")) return rejected(200861);
  const text = textOfCard(json).replace(/```[\s\S]*?```|`[^`\n]*`/g, "");
  if (/!\[[^\]]*\]\((?!img_)/.test(text)) return rejected(200570);
  if (/<(at(?! id=ou_\w+><\/at>)|person)\b/i.test(text)) return rejected(100290);
  if ((text.match(/^[> ]*\|[ :|-]*-[ :|-]*\|$/gm) ?? []).length > 3) return rejected(11310);
  return undefined;
}

/** Answers a call under `/cardkit/v1/cards` with its `data`, or refuses it. */
export function cardKit(cards: Map<string, Card>, app: string, route: string, body): Refused | object {
  if (route === "POST /cardkit/v1/cards") {
    const json = JSON.parse(body.data);
    const card_id = String(7_000_000 + cards.size);
    const refused = checkCard(json);
    if (!refused)
      cards.set(card_id, {
        app,
        json,
        sequence: 0,
        streaming: !!json.config?.streaming_mode,
        frames: [textOfCard(json)],
      });
    return refused ?? { card_id };
  }
  const [, method, id, rest] = /^(\w+) \/cardkit\/v1\/cards\/(\d+)(.*)$/.exec(route) ?? [];
  const card = cards.get(id!);
  if (card?.app !== app) return [200740, "No such card"];
  if (!(body.sequence > card.sequence && body.sequence < 2 ** 31))
    return [300317, "sequence number compare failed"];
  let { json, streaming } = card;
  if (method === "PATCH" && rest === "/settings") {
    json = { ...json, config: { ...json.config, ...JSON.parse(body.settings).config } };
    streaming = json.config.streaming_mode;
  } else if (method === "PUT" && !rest) {
    // Whether this alone ends a stream is not documented, so here it does not.
    json = JSON.parse(body.card.data);
  } else {
    if (!streaming) {
      const code = card.timedOut ? 200850 : 300309;
      card.timedOut = false;
      return [code, "streaming mode is closed"];
    }
    json = structuredClone(json);
    const element = json.body.elements.find(({ element_id }) => rest === `/elements/${element_id}/content`);
    if (method !== "PUT" || !element || !body.content) return [99992402, "field validation failed"];
    element.content = body.content;
  }
  const refused = checkCard(json);
  if (refused) return refused;
  if (rest?.endsWith("/content")) card.frames.push(body.content);
  Object.assign(card, { json, streaming, sequence: body.sequence, replaced: !rest });
  if (card.message) card.message.text = textOfCard(json);
  return {};
}
