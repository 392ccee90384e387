CREATE TABLE "talaria"."deactivations" (
	"tenant" text NOT NULL,
	"person" text NOT NULL,
	"by_platform" boolean NOT NULL,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL,
	CONSTRAINT "deactivations_tenant_person_pk" PRIMARY KEY("tenant","person")
);
--> statement-breakpoint
-- A relayed message is marked by the kernel, and teaches nothing.
UPDATE "talaria"."messages" SET "detail" = ("detail"::jsonb - 'extra' || '{"relayed": true, "mayTeach": false, "control": "asker"}')::json
WHERE "kind" = 'request' AND "detail"->'extra'->>'relayed' IS NOT NULL;--> statement-breakpoint
-- Work that waits is admitted again by its chat's ids, which the audience gives.
CREATE TEMPORARY VIEW "chat_ids" AS
SELECT "id", jsonb_build_object('chatIds', jsonb_build_array("chat", split_part("audience", ':', 5) || ':' || "chat")) AS "ids"
FROM "talaria"."conversations", replace(replace(split_part("audience", ':', 6), '%3A', ':'), '%25', '%') AS "chat"
WHERE "kind" IN ('dm', 'group');--> statement-breakpoint
UPDATE "talaria"."schedules" s SET "detail" = (s."detail"::jsonb || c."ids")::json FROM "chat_ids" c WHERE c."id" = s."conversation_id";--> statement-breakpoint
UPDATE "talaria"."approvals" a SET "detail" = (a."detail"::jsonb || c."ids")::json FROM "chat_ids" c WHERE c."id" = a."conversation_id" AND a."status" = 'pending';--> statement-breakpoint
UPDATE "talaria"."messages" m SET "detail" = (m."detail"::jsonb || c."ids")::json FROM "chat_ids" c, (
	SELECT "id", "answered_seq" + 1, "last_seq" FROM "talaria"."conversations" WHERE "wanted_seq" > "answered_seq"
	UNION ALL SELECT "conversation_id", "from_seq", "to_seq" FROM "talaria"."turns" WHERE "status" = 'failed') AS r("id", "from_seq", "to_seq"),
	generate_series(r."from_seq", r."to_seq") AS n("seq")
WHERE c."id" = r."id" AND (m."conversation_id", m."seq") = (r."id", n."seq");--> statement-breakpoint
DROP VIEW "chat_ids";--> statement-breakpoint
-- Feishu and Zulip say who is in a group, so a schedule there stops running for someone who has left it.
UPDATE "talaria"."schedules" s SET "detail" = (s."detail"::jsonb || '{"wasListed": true}')::json FROM "talaria"."conversations" c
WHERE c."id" = s."conversation_id" AND s."person" IS NOT NULL AND c."audience" ~ '^agent:[^:]+:(feishu:[^:]+:group|zulip:[^:]+:stream):';--> statement-breakpoint
-- A list of schedules did not say whose they were, so it goes with anyone who used that tool in its chat.
WITH "used" AS (
	SELECT s."id", s."turn_id", s."body", c."tenant", c."audience" FROM "talaria"."steps" s JOIN "talaria"."conversations" c ON c."id" = s."conversation_id"
	WHERE s."body"::text LIKE '%"name":"schedule"%' AND s."body"->>'kind' = 'result'),
"authors" AS (
	SELECT u."tenant", u."audience", array_agg(DISTINCT 'person:' || m."person") AS "sources"
	FROM "used" u JOIN "talaria"."turns" t ON t."id" = u."turn_id"
	JOIN "talaria"."messages" m ON m."conversation_id" = t."conversation_id" AND m."seq" = t."from_seq" AND m."person" IS NOT NULL GROUP BY 1, 2)
UPDATE "talaria"."steps" s SET "sources" = a."sources", "trimmed" = NULL, "body" = (s."body"::jsonb || jsonb_build_object('sources', a."sources"))::json
FROM "used" u JOIN "authors" a USING ("tenant", "audience")
WHERE s."id" = u."id" AND u."body"->'content'->0->>'text' ~ '^[0-9a-f-]{36}: next at ';--> statement-breakpoint
ALTER TABLE "talaria"."knowledge_documents" ADD COLUMN "earlier_version" text;--> statement-breakpoint
ALTER TABLE "talaria"."knowledge_documents" ADD COLUMN "missing" boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE "talaria"."knowledge_sources" ADD COLUMN "readers" text[];--> statement-breakpoint
ALTER TABLE "talaria"."knowledge_sources" ADD COLUMN "identities" text[] DEFAULT '{}' NOT NULL;--> statement-breakpoint
ALTER TABLE "talaria"."files" ADD COLUMN "sources" text[];--> statement-breakpoint
CREATE INDEX "files_sources" ON "talaria"."files" USING gin ("sources") WHERE sources is not null;--> statement-breakpoint
ALTER TABLE "talaria"."approvals" RENAME TO "waits";--> statement-breakpoint
ALTER TABLE "talaria"."waits" RENAME CONSTRAINT "approvals_pkey" TO "waits_pkey";--> statement-breakpoint
ALTER TABLE "talaria"."waits" RENAME CONSTRAINT "approvals_conversation_id_conversations_id_fk" TO "waits_conversation_id_conversations_id_fk";--> statement-breakpoint
DROP INDEX "talaria"."approvals_call";--> statement-breakpoint
DROP INDEX "talaria"."approvals_conversation";--> statement-breakpoint
DROP INDEX "talaria"."approvals_pending";--> statement-breakpoint
CREATE INDEX "waits_conversation" ON "talaria"."waits" USING btree ("conversation_id");--> statement-breakpoint
CREATE INDEX "waits_pending" ON "talaria"."waits" USING btree ("tenant","code") WHERE status = 'pending';--> statement-breakpoint
ALTER TABLE "talaria"."conversations" ADD COLUMN "parent_id" uuid;--> statement-breakpoint
ALTER TABLE "talaria"."conversations" ADD COLUMN "has_children" boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE "talaria"."waits" ADD COLUMN "kind" text NOT NULL DEFAULT 'approval';--> statement-breakpoint
ALTER TABLE "talaria"."waits" ALTER COLUMN "kind" DROP DEFAULT;--> statement-breakpoint
CREATE INDEX "conversations_children" ON "talaria"."conversations" USING btree ("parent_id") WHERE parent_id is not null;--> statement-breakpoint
CREATE UNIQUE INDEX "waits_call" ON "talaria"."waits" USING btree ("turn_id","call_key","kind");--> statement-breakpoint
CREATE TABLE "talaria"."plugin_migrations" (
	"plugin" text NOT NULL,
	"number" integer NOT NULL,
	"hash" text NOT NULL,
	CONSTRAINT "plugin_migrations_plugin_number_pk" PRIMARY KEY("plugin","number")
);
--> statement-breakpoint
-- A turn that was paused for an approval resumes, and ends as one whose call waits.
UPDATE "talaria"."conversations" SET "not_before" = NULL, "wake_due" = now() WHERE "paused";--> statement-breakpoint
UPDATE "talaria"."turns" SET "status" = 'running' WHERE "status" = 'paused';--> statement-breakpoint
-- A summary did not say which documents it drew on, so it is given all that its session read.
WITH "read" AS (
	SELECT "conversation_id", "session", array_agg(DISTINCT "source") AS "sources" FROM "talaria"."steps", unnest("sources") AS "source"
	WHERE "sources" <> '{}' AND "source" LIKE 'document:%' GROUP BY 1, 2)
UPDATE "talaria"."steps" s SET "body" = (s."body"::jsonb || jsonb_build_object('drawsOn', r."sources"))::json FROM "read" r
WHERE (s."conversation_id", s."session") = (r."conversation_id", r."session") AND s."body"->>'kind' = 'summary';--> statement-breakpoint
-- A thread's copy of a tool's result was not told from what people said, so its documents could not be hidden.
UPDATE "talaria"."steps" SET "trimmed" = NULL, "body" = jsonb_set("body"::jsonb, '{content}', (
	SELECT jsonb_agg(CASE WHEN "part"->>'text' LIKE '<found %' THEN "part" || '{"found": true}' ELSE "part" END ORDER BY "place")
	FROM jsonb_array_elements("body"::jsonb->'content') WITH ORDINALITY AS p("part", "place")))::json
WHERE "sources" <> '{}' AND "sources"::text LIKE '%document:%' AND "body"->>'kind' = 'user' AND "body"::text LIKE '%"<found %';--> statement-breakpoint
-- Text from the first release records no sources. Each piece is given all that it could have come from.
CREATE TEMPORARY TABLE "old" AS
SELECT s."id", s."body"::jsonb AS "body", s."created_at", c."tenant", c."agent", c."channel", c."audience"
FROM "talaria"."steps" s JOIN "talaria"."conversations" c ON c."id" = s."conversation_id"
WHERE s."sources" IS NULL AND (s."body"->>'kind' IN ('result', 'summary') OR s."body"->>'origin' IN ('memory', 'skills') OR s."body"::text LIKE '%overheard=%');--> statement-breakpoint
CREATE TEMPORARY TABLE "quotable" AS
WITH "chats" AS (SELECT DISTINCT "tenant", "agent", "audience" FROM "old")
SELECT a.*, "people"."ids" AS "people",
	ARRAY(SELECT 'conversation:' || "id" FROM "talaria"."conversations" c WHERE (c."tenant", c."audience") = (a."tenant", a."audience")
		-- Retention takes the oldest message first.
		UNION ALL (SELECT 'message:' || m."id" FROM "talaria"."conversations" c JOIN "talaria"."messages" m ON m."conversation_id" = c."id"
			WHERE (c."tenant", c."audience") = (a."tenant", a."audience") ORDER BY m."created_at" LIMIT 1)) AS "chats",
	ARRAY(SELECT 'note:' || "id" FROM "talaria"."memories" n WHERE (n."tenant", n."agent") = (a."tenant", a."agent")
		AND (coalesce(n."audience", a."audience") = a."audience" OR 'person:' || n."owner" = ANY ("people"."ids"))) AS "notes",
	ARRAY(SELECT 'skill:' || v."id" FROM "talaria"."skills" k JOIN "talaria"."skill_versions" v ON v."skill_id" = k."id"
		WHERE (k."tenant", k."agent") = (a."tenant", a."agent") AND k."audience" IN ('', a."audience")) AS "skills",
	ARRAY(SELECT DISTINCT 'file:' || "writer" FROM "talaria"."files" f, unnest(ARRAY[f."person", f."session_key"]) AS "writer"
		WHERE (f."tenant", f."audience") = (a."tenant", a."audience") AND "writer" IS NOT NULL) AS "files"
FROM "chats" a, LATERAL (
	SELECT ARRAY(SELECT DISTINCT 'person:' || m."person" FROM "talaria"."conversations" c JOIN "talaria"."messages" m ON m."conversation_id" = c."id"
		WHERE (c."tenant", c."audience") = (a."tenant", a."audience") AND m."person" IS NOT NULL) AS "ids") "people";--> statement-breakpoint
-- A search showed each message after its speaker and a colon, so the two are joined on the message's first words.
CREATE TEMPORARY TABLE "found" AS
SELECT o."id", array_agg(DISTINCT 'message:' || m."id") AS "ids" FROM (
	SELECT DISTINCT "id", "tenant", "audience", "created_at", left(split_part("piece", E'\n', 1), 20) AS "start"
	FROM "old", unnest(string_to_array("body"->'content'->0->>'text', ': ')) AS "piece" WHERE "body"->>'name' = 'session_search') o
JOIN (
	SELECT m."id", m."created_at", c."tenant", c."audience", left(split_part(split_part(m."text", ': ', 1), E'\n', 1), 20) AS "start"
	FROM "talaria"."conversations" c JOIN "talaria"."messages" m ON m."conversation_id" = c."id"
	WHERE length(m."text") > 3 AND (c."tenant", c."audience") IN (SELECT "tenant", "audience" FROM "quotable") OFFSET 0) m
USING ("tenant", "audience", "start") WHERE m."created_at" < o."created_at" GROUP BY 1;--> statement-breakpoint
WITH "labelled" AS (
	SELECT o."id", o."body", CASE
		WHEN o."body"->>'kind' = 'summary' THEN q."people"
		WHEN o."body"->>'name' IN ('memory', 'save_memory') THEN q."notes"
		WHEN o."body"->>'name' = 'LoadSkill' THEN q."skills"
		WHEN o."body"->>'name' = 'session_search' THEN q."notes" || q."people" || q."chats" || f."ids"
		WHEN o."body"->>'name' IN ('read_file', 'read_many_files', 'read_visual_file', 'search_file_content', 'run_shell_command') THEN q."files"
	END AS "sources"
	FROM "old" o JOIN "quotable" q USING ("tenant", "agent", "audience") LEFT JOIN "found" f USING ("id") WHERE o."body"->>'kind' <> 'user')
UPDATE "talaria"."steps" s SET "sources" = l."sources", "trimmed" = NULL, "body" = (l."body" || jsonb_build_object('sources', l."sources"))::json
FROM "labelled" l WHERE s."id" = l."id" AND l."sources" <> '{}';--> statement-breakpoint
-- An overheard message names its speaker. An attachment names none, so it goes with everyone who was overheard beside it.
WITH "parts" AS (
	SELECT o."id", p."place", p."part", o."body"->>'origin' AS "origin", q."notes", q."skills", q."people", p."part"->>'text' LIKE '<message%' AS "is_message",
		'person:' || o."channel" || ':' || substring(p."part"->>'text' FROM '^<message[^\n]* id="([^"]*)"[^\n]* overheard=') AS "speaker"
	FROM "old" o JOIN "quotable" q USING ("tenant", "agent", "audience"), jsonb_array_elements(o."body"->'content') WITH ORDINALITY AS p("part", "place")
	WHERE o."body"->>'kind' = 'user'),
"labelled" AS (
	SELECT "id", "place", "part", array_remove(CASE
		WHEN "origin" = 'memory' THEN "notes" || "people" WHEN "origin" = 'skills' THEN "notes" || "skills"
		WHEN "is_message" THEN ARRAY["speaker"] ELSE array_agg("speaker") OVER (PARTITION BY "id") END, NULL) AS "sources"
	FROM "parts")
UPDATE "talaria"."steps" s SET "trimmed" = NULL, "body" = jsonb_set(s."body"::jsonb, '{content}', l."content")::json,
	"sources" = ARRAY(SELECT DISTINCT jsonb_array_elements_text(jsonb_path_query_array(l."content", '$[*].sources[*]')))
FROM (SELECT "id", jsonb_agg("part" || jsonb_build_object('sources', "sources") ORDER BY "place") AS "content" FROM "labelled" GROUP BY "id") l
WHERE s."id" = l."id";--> statement-breakpoint
DROP TABLE "old", "quotable", "found";--> statement-breakpoint
-- A reply to a command did not say whom it was for.
UPDATE "talaria"."outbox" o SET "sources" = ARRAY(
	SELECT DISTINCT 'person:' || "person" FROM "talaria"."messages" WHERE "conversation_id" = o."conversation_id" AND "kind" = 'command' AND "person" IS NOT NULL)
WHERE "sources" IS NULL AND "turn_id" IS NULL AND "status" <> 'pending';--> statement-breakpoint
DROP INDEX "talaria"."steps_unlabelled";--> statement-breakpoint
ALTER TABLE "talaria"."conversations" DROP COLUMN "paused";--> statement-breakpoint
ALTER TABLE "talaria"."conversations" DROP COLUMN "budget_notice_day";--> statement-breakpoint
ALTER TABLE "talaria"."messages" DROP COLUMN "version";--> statement-breakpoint
DROP TABLE "talaria"."knowledge_sections" CASCADE;--> statement-breakpoint
-- The first release indexed folders under these scopes. Their files are read again into `documents:<agent>`.
DELETE FROM "talaria"."search_scopes" WHERE "name" LIKE 'knowledge:%';--> statement-breakpoint
DROP TABLE "talaria"."daily_tokens" CASCADE;--> statement-breakpoint
CREATE TABLE "talaria"."kept_posts" (
	"id" text PRIMARY KEY NOT NULL,
	"sealed" text NOT NULL,
	"signed_in" boolean NOT NULL,
	"expires_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
ALTER TABLE "talaria"."outbox" ADD COLUMN "dismissed" boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE "talaria"."knowledge_sources" ADD COLUMN "paid_until" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "talaria"."knowledge_sources" ADD COLUMN "idle_seconds" integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "talaria"."knowledge_sources" ADD COLUMN "poll_at" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "talaria"."knowledge_sources" ADD COLUMN "wanted" boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE "talaria"."knowledge_sources" ADD COLUMN "list_at" timestamp with time zone;--> statement-breakpoint
CREATE TABLE "talaria"."file_versions" (
	"tenant" text NOT NULL,
	"version" text NOT NULL,
	"digests" json NOT NULL,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL,
	CONSTRAINT "file_versions_tenant_version_pk" PRIMARY KEY("tenant","version")
);--> statement-breakpoint
-- Files are read again by the better reader, while their old text still serves. Plain text would come out the same.
UPDATE "talaria"."knowledge_documents" SET "digest" = null, "due_at" = coalesce("due_at", now())
WHERE "name" ~* '\.(pdf|(doc|xls|ppt|pps)[xm]?|xlsb|od[tsp]|rtf|epub|eml|msg|x?html?)$'
  OR ("file" IS NOT NULL AND "name" !~* '\.(md|markdown|mdx|te?xt|[ct]sv|png|jpe?g|gif|webp)$');--> statement-breakpoint
-- Feishu's own documents are read again too. As a first reading, that does not put off their source's polls.
WITH "again" AS (
	UPDATE "talaria"."knowledge_documents" d SET "due_at" = coalesce("due_at", now()) FROM "talaria"."knowledge_sources" s
	WHERE s."id" = d."source_id" AND s."key" ~ '^[^:]+:(wiki:|folder:|links$)' AND d."key" ~ '^(docx|sheet|bitable)/' RETURNING s."id")
UPDATE "talaria"."knowledge_sources" SET "ready" = false WHERE "id" IN (SELECT "id" FROM "again");
