import { z } from "zod";
import { type Endpoint, endpoint, listOf } from "../../http/api/endpoint.ts";
import { MIB } from "../../http/body.ts";
import { homeOfKey } from "../../kernel/ingress/parse-keys.ts";
import { recordAudit } from "../../kernel/tenants/audit.ts";
import { key } from "../memory/api-fields.ts";
import { importHistory } from "./history.ts";
import { searchMessages } from "./search.ts";

const instant = z
  .union([z.iso.datetime({ offset: true, local: true }), z.iso.date()], "must be an ISO 8601 date or time")
  .transform((text) => new Date(/T[\d:.]+$/.test(text) ? `${text}Z` : text))
  .refine((at) => at.getUTCFullYear() >= 1000 && at.getUTCFullYear() <= 9999, "is out of range");

const earlier = z.object({
  session_key: key,
  source_id: z.union([key, z.int().transform(String)]),
  speaker: z.string().max(600).nullish(),
  at: instant.nullish(),
  text: z.string(),
});

const history = endpoint({
  method: "post",
  path: "/history",
  summary: "Make earlier chat searchable",
  body: z.object({ messages: z.array(earlier).max(1000) }),
  bodyLimit: 16 * MIB,
  status: 201,
  reply: z.object({ imported: z.number(), duplicates: z.number() }),
  async handle({ core, tenant, by, body }) {
    const messages = body.messages.map(({ session_key, source_id, speaker, at, text }) => ({
      home: homeOfKey(tenant, session_key),
      sourceId: source_id,
      speaker: speaker || undefined,
      at: at ?? core.now(),
      text,
    }));
    const imported = await importHistory(core.db, tenant.name, messages);
    await recordAudit(core.db, by, "history.import", `${imported} messages`);
    return { imported, duplicates: messages.length - imported };
  },
});

const search = endpoint({
  method: "get",
  path: "/search",
  summary: "Search what was said in an audience",
  query: z.object({
    audience: key,
    q: z.string(),
    limit: z.coerce.number().int().min(1).max(100).default(10),
    speaker: z.string().optional(),
    after: instant.optional(),
    before: instant.optional(),
  }),
  reply: listOf(
    z.object({
      source_id: z.string().nullable(),
      session_key: z.string(),
      speaker: z.string().nullable(),
      at: z.string(),
      text: z.string(),
      score: z.number(),
    }),
  ),
  async handle({ core, tenant, by, query: { q, ...search } }) {
    // The index also holds knowledge, whose entries belong to no conversation and so are never hits here.
    const hits = await searchMessages(core, tenant, { ...search, query: q });
    await recordAudit(core.db, by, "search.read", search.audience);
    const items = hits.map(({ sourceId, sessionKey, speaker, fromBot, at, text, score }) => ({
      source_id: sourceId,
      session_key: sessionKey,
      speaker: fromBot ? "assistant" : speaker,
      at: new Date(at).toISOString(),
      text,
      score,
    }));
    return { items, next: null };
  },
});

export const searchEndpoints: Endpoint[] = [history, search];
