CREATE TABLE "talaria"."tasks" (
	"tenant" text NOT NULL,
	"id" text NOT NULL,
	"conversation_id" uuid NOT NULL,
	"turn_id" uuid NOT NULL,
	"person" text,
	"title" text NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	CONSTRAINT "tasks_tenant_id_pk" PRIMARY KEY("tenant","id")
);
--> statement-breakpoint
ALTER TABLE "talaria"."conversations" ADD COLUMN "folded_seq" integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "talaria"."conversations" ADD COLUMN "folding_until" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "talaria"."turns" ADD COLUMN "first_words_ms" integer;--> statement-breakpoint
ALTER TABLE "talaria"."schedules" ADD COLUMN "recipient" json;--> statement-breakpoint
ALTER TABLE "talaria"."tasks" ADD CONSTRAINT "tasks_conversation_id_conversations_id_fk" FOREIGN KEY ("conversation_id") REFERENCES "talaria"."conversations"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
CREATE INDEX "tasks_time" ON "talaria"."tasks" USING btree ("tenant","created_at");--> statement-breakpoint
CREATE INDEX "tasks_conversation" ON "talaria"."tasks" USING btree ("conversation_id");--> statement-breakpoint
CREATE INDEX "tasks_turn" ON "talaria"."tasks" USING btree ("turn_id");--> statement-breakpoint
CREATE INDEX "conversations_unfolded" ON "talaria"."conversations" USING btree ("tenant","agent","last_turn_at") WHERE wake_due is null and folded_seq < answered_seq;--> statement-breakpoint
ALTER TABLE "talaria"."memories" ADD COLUMN "superseded_by" uuid;--> statement-breakpoint
ALTER TABLE "talaria"."memories" ADD COLUMN "superseded_as" text;--> statement-breakpoint
ALTER TABLE "talaria"."memories" ADD COLUMN "tidied" boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE "talaria"."memories" ADD COLUMN "written_at" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "talaria"."memories" ADD COLUMN "writer" text;--> statement-breakpoint
ALTER TABLE "talaria"."memories" ADD COLUMN "restored_at" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "talaria"."skill_trials" ADD COLUMN "evidence" text DEFAULT 'turn' NOT NULL;--> statement-breakpoint
CREATE INDEX "memories_superseded" ON "talaria"."memories" USING btree ("superseded_by") WHERE superseded_by is not null;--> statement-breakpoint
CREATE INDEX "skill_trials_time" ON "talaria"."skill_trials" USING btree ("created_at");--> statement-breakpoint
CREATE INDEX "skill_versions_author" ON "talaria"."skill_versions" USING btree ("author");--> statement-breakpoint
UPDATE "talaria"."memories" m SET ("written_at", "writer") = (
  SELECT v.created_at, left(coalesce(
    (SELECT name FROM "talaria"."speakers" s WHERE s.tenant = m.tenant AND s.person = v.author),
    substr(v.author, strpos(v.author, ':') + 1)), 60)
  FROM "talaria"."memory_versions" v WHERE v.memory_id = m.id AND v.content = m.content ORDER BY v.version LIMIT 1);--> statement-breakpoint
CREATE TABLE "talaria"."shared_owners" (
	"channel" text NOT NULL,
	"key" text NOT NULL,
	"reader" text DEFAULT '' NOT NULL,
	"tenant" text NOT NULL,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL,
	CONSTRAINT "shared_owners_channel_key_reader_pk" PRIMARY KEY("channel","key","reader")
);--> statement-breakpoint
CREATE TABLE "talaria"."handoffs" (
	"id" uuid PRIMARY KEY DEFAULT gen_random_uuid() NOT NULL,
	"tenant" text NOT NULL,
	"agent" text NOT NULL,
	"code" text NOT NULL,
	"conversation_id" uuid NOT NULL,
	"turn_id" uuid,
	"person" text,
	"mandate" json NOT NULL,
	"address" json NOT NULL,
	"question" text NOT NULL,
	"sources" text[] NOT NULL,
	"duty_chat" text NOT NULL,
	"duty_place" json NOT NULL,
	"status" text DEFAULT 'pending' NOT NULL,
	"answer" text,
	"answered_by" text,
	"answered_name" text,
	"answer_sources" text[] DEFAULT '{}' NOT NULL,
	"kept" boolean DEFAULT false NOT NULL,
	"told" boolean DEFAULT false NOT NULL,
	"due_at" timestamp with time zone NOT NULL,
	"expires_at" timestamp with time zone NOT NULL,
	"created_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "talaria"."approved_answers" (
	"id" uuid PRIMARY KEY DEFAULT gen_random_uuid() NOT NULL,
	"tenant" text NOT NULL,
	"agent" text NOT NULL,
	"question" text NOT NULL,
	"answer" text NOT NULL,
	"readers" text[] NOT NULL,
	"author" text,
	"asker" text,
	"origin" text,
	"documents" json NOT NULL,
	"approved_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "talaria"."closed_gaps" (
	"tenant" text NOT NULL,
	"key" text NOT NULL,
	"closed_at" timestamp with time zone DEFAULT now() NOT NULL,
	CONSTRAINT "closed_gaps_tenant_key_pk" PRIMARY KEY("tenant","key")
);
--> statement-breakpoint
ALTER TABLE "talaria"."handoffs" ADD CONSTRAINT "handoffs_conversation_id_conversations_id_fk" FOREIGN KEY ("conversation_id") REFERENCES "talaria"."conversations"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
CREATE UNIQUE INDEX "handoffs_code" ON "talaria"."handoffs" USING btree ("tenant","code");--> statement-breakpoint
CREATE INDEX "handoffs_time" ON "talaria"."handoffs" USING btree ("tenant","created_at");--> statement-breakpoint
CREATE INDEX "handoffs_conversation" ON "talaria"."handoffs" USING btree ("conversation_id");--> statement-breakpoint
CREATE INDEX "handoffs_turn" ON "talaria"."handoffs" USING btree ("turn_id");--> statement-breakpoint
CREATE INDEX "handoffs_due" ON "talaria"."handoffs" USING btree ("due_at") WHERE status = 'pending';--> statement-breakpoint
CREATE UNIQUE INDEX "approved_answers_origin" ON "talaria"."approved_answers" USING btree ("tenant","agent","origin");--> statement-breakpoint
CREATE TABLE "talaria"."trend_days" (
	"tenant" text NOT NULL,
	"day" text NOT NULL,
	"until" timestamp with time zone NOT NULL,
	"counts" json NOT NULL,
	CONSTRAINT "trend_days_tenant_day_pk" PRIMARY KEY("tenant","day")
);--> statement-breakpoint
CREATE TABLE "talaria"."connection_links" (
	"id" uuid PRIMARY KEY NOT NULL,
	"tenant" text NOT NULL,
	"person" text NOT NULL,
	"name" text NOT NULL,
	"binding" text NOT NULL,
	"place" json NOT NULL,
	"digest" text,
	"sealed" text,
	"opened" boolean DEFAULT false NOT NULL,
	"grant_id" uuid,
	"code" text,
	"poll_seconds" integer,
	"due_at" timestamp with time zone NOT NULL,
	"expires_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "talaria"."connections" (
	"id" uuid PRIMARY KEY DEFAULT gen_random_uuid() NOT NULL,
	"tenant" text NOT NULL,
	"person" text NOT NULL,
	"name" text NOT NULL,
	"grant_id" uuid NOT NULL,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "talaria"."grants" (
	"id" uuid PRIMARY KEY NOT NULL,
	"binding" text NOT NULL,
	"shared_as" text,
	"sealed" text NOT NULL,
	"scopes" text[] NOT NULL,
	"version" integer DEFAULT 0 NOT NULL,
	"lapsed" boolean DEFAULT false NOT NULL,
	"lease_until" timestamp with time zone,
	"successor" uuid,
	"check_at" timestamp with time zone,
	"tries" integer DEFAULT 0 NOT NULL
);
--> statement-breakpoint
CREATE TABLE "talaria"."moved_work" (
	"conversation_id" uuid PRIMARY KEY NOT NULL,
	"tenant" text NOT NULL,
	"person" text NOT NULL,
	"origin_id" uuid NOT NULL,
	"origin_address" json NOT NULL,
	"turn_id" uuid,
	"code" text,
	"offer_due" boolean DEFAULT false NOT NULL,
	"shared" boolean DEFAULT false NOT NULL,
	"known_in_dm" boolean DEFAULT false NOT NULL,
	"known_in_origin" boolean DEFAULT false NOT NULL,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
ALTER TABLE "talaria"."connection_links" ADD CONSTRAINT "connection_links_grant_id_grants_id_fk" FOREIGN KEY ("grant_id") REFERENCES "talaria"."grants"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "talaria"."connections" ADD CONSTRAINT "connections_grant_id_grants_id_fk" FOREIGN KEY ("grant_id") REFERENCES "talaria"."grants"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "talaria"."moved_work" ADD CONSTRAINT "moved_work_conversation_id_conversations_id_fk" FOREIGN KEY ("conversation_id") REFERENCES "talaria"."conversations"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "talaria"."moved_work" ADD CONSTRAINT "moved_work_origin_id_conversations_id_fk" FOREIGN KEY ("origin_id") REFERENCES "talaria"."conversations"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
CREATE UNIQUE INDEX "connection_links_digest" ON "talaria"."connection_links" USING btree ("digest");--> statement-breakpoint
CREATE INDEX "connection_links_person" ON "talaria"."connection_links" USING btree ("tenant","person");--> statement-breakpoint
CREATE INDEX "connection_links_due" ON "talaria"."connection_links" USING btree ("due_at");--> statement-breakpoint
CREATE UNIQUE INDEX "connections_person" ON "talaria"."connections" USING btree ("tenant","person","name");--> statement-breakpoint
CREATE INDEX "connections_grant" ON "talaria"."connections" USING btree ("grant_id");--> statement-breakpoint
CREATE UNIQUE INDEX "grants_shared" ON "talaria"."grants" USING btree ("shared_as");--> statement-breakpoint
CREATE INDEX "grants_due" ON "talaria"."grants" USING btree ("check_at") WHERE check_at is not null;--> statement-breakpoint
CREATE INDEX "grants_successor" ON "talaria"."grants" USING btree ("successor") WHERE successor is not null;--> statement-breakpoint
CREATE INDEX "moved_work_person" ON "talaria"."moved_work" USING btree ("tenant","person");--> statement-breakpoint
CREATE INDEX "moved_work_origin" ON "talaria"."moved_work" USING btree ("origin_id");--> statement-breakpoint
CREATE INDEX "moved_work_offers" ON "talaria"."moved_work" USING btree ("tenant") WHERE offer_due;--> statement-breakpoint
CREATE TABLE "talaria"."personal_chats" (
	"tenant" text NOT NULL,
	"audience" text NOT NULL,
	"person" text NOT NULL,
	CONSTRAINT "personal_chats_tenant_audience_pk" PRIMARY KEY("tenant","audience")
);--> statement-breakpoint
ALTER TABLE "talaria"."memories" ADD COLUMN "travels" boolean;--> statement-breakpoint
ALTER TABLE "talaria"."memory_versions" ADD COLUMN "travels" boolean;
