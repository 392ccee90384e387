// The Knowledge page's card that shows what a chosen chat would find.

import type { Visit } from "../../sdk/index.ts";
import { Card, chatDetail, formFor, Headline, type Html } from "../../sdk/ui.ts";
import { type KnowledgeProps, Name } from "./document-cards.tsx";
import { pathOf } from "./readers-page.tsx";
import { searchAs } from "./routes.ts";
import { placeOf } from "./search.ts";
import { ownerNamed } from "./sources.ts";
import { t } from "./words.ts";

/** Answers the picker with the agent's chats, each by its audience. */
export async function chats({ tenant, locale, query }: Visit): Promise<Response> {
  const { id: agent } = ownerNamed(tenant, query.agent);
  const found = await tenant.conversations.chats({ agent, q: query.q, audiences: query.ids?.split("\n") });
  const byAudience = new Map(found.map((chat) => [chat.audience, chat]));
  return Response.json(
    [...byAudience].map(([id, chat]) => ({ id, name: chat.name, detail: chatDetail(locale, chat) })),
  );
}

export async function searchCard({ visit, owner }: KnowledgeProps): Promise<Html> {
  const { locale, query } = visit;
  const [q, audience] = [query.q?.trim(), query.audience?.trim() || undefined];
  const { Input, Picker } = formFor(visit, "/knowledge", "get");
  const found = q ? await searchAs(visit, { q, audience, agent: owner.path, limit: 5 }) : undefined;
  return (
    <Card title={t(locale, "search.title")}>
      <form method="get" class="fields">
        <input type="hidden" name="agent" value={owner.path} />
        <Input name="q" label={t(locale, "search.query")} value={q} required />
        <Picker
          name="audience"
          label={t(locale, "search.chat")}
          hint={t(locale, "search.anywhere")}
          value={audience}
          source={pathOf(owner.path, "/chats")}
          one
        />
        <button type="submit">{t(locale, "search.submit")}</button>
      </form>
      {found?.gap && <p class="problem">{t(locale, `search.${found.gap}`)}</p>}
      {found?.fallback && <p class="problem">{t(locale, "search.fallback")}</p>}
      {found?.hits.length === 0 && found.answers.length === 0 && (
        <p class="empty">{t(locale, "search.nothing")}</p>
      )}
      {found?.answers.map(({ id, question, answer }) => (
        <article>
          <Headline
            href={`${visit.base}/knowledge/answers/${id}`}
            title={t(locale, "answer.title")}
            note={question}
          />
          <p class="bubble text">{answer}</p>
        </article>
      ))}
      {found?.hits.map((hit) => (
        <article>
          <div class="headline">
            <Name {...hit} />
            <div class="quiet">{placeOf(hit)}</div>
          </div>
          <p class="bubble text">{hit.text}</p>
        </article>
      ))}
    </Card>
  );
}
