CREATE TABLE "talaria"."sign_ins" (
	"digest" text PRIMARY KEY NOT NULL,
	"kind" text NOT NULL,
	"tenant" text NOT NULL,
	"actor" text NOT NULL,
	"identity" json NOT NULL,
	"last_post" json,
	"expires_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "talaria"."job_marks" (
	"tenant" text NOT NULL,
	"job" text NOT NULL,
	"until" timestamp with time zone NOT NULL,
	CONSTRAINT "job_marks_tenant_job_pk" PRIMARY KEY("tenant","job")
);
--> statement-breakpoint
CREATE TABLE "talaria"."erased_turns" (
	"id" uuid PRIMARY KEY DEFAULT gen_random_uuid() NOT NULL,
	"tenant" text NOT NULL,
	"failed" boolean NOT NULL,
	"milliseconds" bigint,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "talaria"."erasures" (
	"tenant" text NOT NULL,
	"kind" text NOT NULL,
	"target" text NOT NULL,
	"caller" text NOT NULL,
	"touched_at" timestamp with time zone DEFAULT now() NOT NULL,
	CONSTRAINT "erasures_tenant_kind_target_pk" PRIMARY KEY("tenant","kind","target")
);
--> statement-breakpoint
CREATE TABLE "talaria"."message_files" (
	"id" uuid PRIMARY KEY DEFAULT gen_random_uuid() NOT NULL,
	"message_id" uuid NOT NULL,
	"position" integer NOT NULL,
	"name" text NOT NULL,
	"content" "bytea" NOT NULL,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "talaria"."speakers" (
	"tenant" text NOT NULL,
	"person" text NOT NULL,
	"name" text NOT NULL,
	"message_id" uuid NOT NULL,
	"dms" uuid[] NOT NULL,
	CONSTRAINT "speakers_tenant_person_pk" PRIMARY KEY("tenant","person")
);
--> statement-breakpoint
CREATE TABLE "talaria"."plugin_data" (
	"tenant" text NOT NULL,
	"plugin" text NOT NULL,
	"key" text NOT NULL,
	"entry" json NOT NULL,
	"sources" text[] NOT NULL,
	CONSTRAINT "plugin_data_tenant_plugin_key_pk" PRIMARY KEY("tenant","plugin","key")
);
--> statement-breakpoint
CREATE TABLE "talaria"."settings_versions" (
	"tenant" text NOT NULL,
	"version" integer NOT NULL,
	"settings" json NOT NULL,
	"sealed" text,
	"key_digests" text[] NOT NULL,
	"changed" text[] NOT NULL,
	"author" text NOT NULL,
	"restored_from" integer,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL,
	CONSTRAINT "settings_versions_tenant_version_pk" PRIMARY KEY("tenant","version")
);
--> statement-breakpoint
CREATE TABLE "talaria"."tenants" (
	"tenant" text PRIMARY KEY NOT NULL,
	"template" text,
	"key_digest" text,
	"version" integer DEFAULT 0 NOT NULL,
	"claims" text[] NOT NULL,
	"revision" uuid DEFAULT gen_random_uuid() NOT NULL,
	"deleted_at" timestamp with time zone,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "talaria"."usage_totals" (
	"tenant" text NOT NULL,
	"grain" text NOT NULL,
	"day" date NOT NULL,
	"agent" text NOT NULL,
	"channel" text,
	"person" text,
	"purpose" text NOT NULL,
	"model" text NOT NULL,
	"calls" bigint NOT NULL,
	"input_tokens" bigint NOT NULL,
	"output_tokens" bigint NOT NULL,
	"cache_read_tokens" bigint NOT NULL,
	"cache_write_tokens" bigint NOT NULL
);
--> statement-breakpoint
CREATE TABLE "talaria"."alerts" (
	"tenant" text NOT NULL,
	"kind" text NOT NULL,
	"subject" text NOT NULL,
	"model" text,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL,
	CONSTRAINT "alerts_tenant_kind_subject_pk" PRIMARY KEY("tenant","kind","subject")
);
--> statement-breakpoint
CREATE TABLE "talaria"."evaluation_results" (
	"evaluation_id" uuid NOT NULL,
	"case_id" uuid NOT NULL,
	"pair" json,
	CONSTRAINT "evaluation_results_evaluation_id_case_id_pk" PRIMARY KEY("evaluation_id","case_id")
);
--> statement-breakpoint
CREATE TABLE "talaria"."evaluations" (
	"id" uuid PRIMARY KEY DEFAULT gen_random_uuid() NOT NULL,
	"tenant" text NOT NULL,
	"agent" text NOT NULL,
	"settings_version" text NOT NULL,
	"draft" json NOT NULL,
	"form" json,
	"status" text NOT NULL,
	"error" text,
	"due_at" timestamp with time zone,
	"attempts" integer DEFAULT 0 NOT NULL,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "talaria"."evaluation_cases" (
	"id" uuid PRIMARY KEY DEFAULT gen_random_uuid() NOT NULL,
	"tenant" text NOT NULL,
	"agent" text NOT NULL,
	"turn_id" uuid NOT NULL,
	"name" text NOT NULL,
	"judge" text NOT NULL,
	"body" json NOT NULL,
	"sources" text[] NOT NULL,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "talaria"."quality_days" (
	"tenant" text NOT NULL,
	"start" timestamp with time zone NOT NULL,
	"summed_at" timestamp with time zone NOT NULL,
	"sums" json NOT NULL,
	CONSTRAINT "quality_days_tenant_start_pk" PRIMARY KEY("tenant","start")
);
--> statement-breakpoint
CREATE TABLE "talaria"."ratings" (
	"id" uuid PRIMARY KEY DEFAULT gen_random_uuid() NOT NULL,
	"tenant" text NOT NULL,
	"turn_id" uuid NOT NULL,
	"person" text NOT NULL,
	"rating" text NOT NULL,
	"comment" text,
	"at" timestamp with time zone NOT NULL,
	"turn_at" timestamp with time zone,
	"settings_version" text
);
--> statement-breakpoint
CREATE TABLE "talaria"."knowledge_document_sections" (
	"id" uuid PRIMARY KEY NOT NULL,
	"revision" uuid NOT NULL,
	"start" integer NOT NULL,
	"lead" text NOT NULL,
	"text" text NOT NULL,
	"location" text NOT NULL,
	"heading" text NOT NULL
);
--> statement-breakpoint
CREATE TABLE "talaria"."knowledge_documents" (
	"id" uuid PRIMARY KEY DEFAULT gen_random_uuid() NOT NULL,
	"source_id" uuid NOT NULL,
	"key" text NOT NULL,
	"name" text NOT NULL,
	"url" text,
	"version" text NOT NULL,
	"status" text DEFAULT 'pending' NOT NULL,
	"reason" text,
	"readers" text[] DEFAULT '{}' NOT NULL,
	"readers_at" timestamp with time zone,
	"confirmed_at" timestamp with time zone,
	"file" uuid,
	"shown" uuid,
	"building" uuid,
	"digest" text,
	"vision" text,
	"due_at" timestamp with time zone,
	"attempts" integer DEFAULT 0 NOT NULL,
	"updated_at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "talaria"."knowledge_revisions" (
	"id" uuid PRIMARY KEY DEFAULT gen_random_uuid() NOT NULL,
	"source_id" uuid NOT NULL,
	"discard_at" timestamp with time zone
);
--> statement-breakpoint
CREATE TABLE "talaria"."knowledge_sources" (
	"id" uuid PRIMARY KEY DEFAULT gen_random_uuid() NOT NULL,
	"tenant" text NOT NULL,
	"agent" text NOT NULL,
	"key" text NOT NULL,
	"listed_for" text,
	"tried_for" text,
	"listing" text,
	"problem" text,
	"ready" boolean DEFAULT false NOT NULL,
	"next_at" timestamp with time zone DEFAULT now() NOT NULL,
	"lease_until" timestamp with time zone,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "talaria"."uploaded_files" (
	"revision" uuid NOT NULL,
	"position" integer NOT NULL,
	"bytes" "bytea" NOT NULL,
	CONSTRAINT "uploaded_files_revision_position_pk" PRIMARY KEY("revision","position")
);
--> statement-breakpoint
CREATE TABLE "talaria"."search_vectors" (
	"id" uuid PRIMARY KEY NOT NULL,
	"scope_id" uuid NOT NULL,
	"parent" uuid,
	"model" text NOT NULL,
	"signs" "varbit" NOT NULL,
	"packed" "bytea" NOT NULL
);
--> statement-breakpoint
ALTER INDEX "talaria"."search_entries_terms" SET (fastupdate=on, gin_pending_list_limit=64);--> statement-breakpoint
ALTER TABLE "talaria"."conversations" ADD COLUMN "chat_name" text;--> statement-breakpoint
ALTER TABLE "talaria"."conversations" ADD COLUMN "topic" text;--> statement-breakpoint
ALTER TABLE "talaria"."steps" ADD COLUMN "trimmed" json;--> statement-breakpoint
ALTER TABLE "talaria"."steps" ADD COLUMN "sources" text[];--> statement-breakpoint
ALTER TABLE "talaria"."turns" ADD COLUMN "settings_version" text;--> statement-breakpoint
ALTER TABLE "talaria"."turns" ADD COLUMN "model" text;--> statement-breakpoint
ALTER TABLE "talaria"."turns" ADD COLUMN "used" text[];--> statement-breakpoint
ALTER TABLE "talaria"."turns" ADD COLUMN "outage_since" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "talaria"."channel_state" ADD COLUMN "connected_at" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "talaria"."channel_state" ADD COLUMN "send_problem" text;--> statement-breakpoint
ALTER TABLE "talaria"."outbox" ADD COLUMN "amends" uuid;--> statement-breakpoint
ALTER TABLE "talaria"."outbox" ADD COLUMN "sources" text[];--> statement-breakpoint
ALTER TABLE "talaria"."memories" ADD COLUMN "model" text DEFAULT '' NOT NULL;--> statement-breakpoint
ALTER TABLE "talaria"."memories" ADD COLUMN "signs" "varbit";--> statement-breakpoint
ALTER TABLE "talaria"."memories" ADD COLUMN "packed" "bytea";--> statement-breakpoint
ALTER TABLE "talaria"."memories" ADD COLUMN "embedding_until" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "talaria"."approvals" ADD COLUMN "speaker" text;--> statement-breakpoint
ALTER TABLE "talaria"."approvals" ADD COLUMN "message_id" uuid;--> statement-breakpoint
ALTER TABLE "talaria"."approvals" ADD COLUMN "detail" json;--> statement-breakpoint
ALTER TABLE "talaria"."approvals" ADD COLUMN "posted_in" uuid[];--> statement-breakpoint
ALTER TABLE "talaria"."approvals" ADD COLUMN "decided_by" text;--> statement-breakpoint
ALTER TABLE "talaria"."approvals" ADD COLUMN "reason" text;--> statement-breakpoint
ALTER TABLE "talaria"."pairings" ADD COLUMN "decided_at" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "talaria"."schedules" ADD COLUMN "last_run_at" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "talaria"."search_entries" ADD COLUMN "parent" uuid;--> statement-breakpoint
ALTER TABLE "talaria"."search_scopes" ADD COLUMN "embedded" text;--> statement-breakpoint
ALTER TABLE "talaria"."search_scopes" ADD COLUMN "embedding_until" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "talaria"."skill_versions" ADD COLUMN "retired" boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE "talaria"."usage" ADD COLUMN "erased_person" text;--> statement-breakpoint
ALTER TABLE "talaria"."usage" ADD COLUMN "turn_id" uuid;--> statement-breakpoint
ALTER TABLE "talaria"."usage" ADD COLUMN "calls" integer;--> statement-breakpoint
ALTER TABLE "talaria"."message_files" ADD CONSTRAINT "message_files_message_id_messages_id_fk" FOREIGN KEY ("message_id") REFERENCES "talaria"."messages"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "talaria"."evaluation_results" ADD CONSTRAINT "evaluation_results_evaluation_id_evaluations_id_fk" FOREIGN KEY ("evaluation_id") REFERENCES "talaria"."evaluations"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "talaria"."evaluation_results" ADD CONSTRAINT "evaluation_results_case_id_evaluation_cases_id_fk" FOREIGN KEY ("case_id") REFERENCES "talaria"."evaluation_cases"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "talaria"."evaluation_cases" ADD CONSTRAINT "evaluation_cases_turn_id_turns_id_fk" FOREIGN KEY ("turn_id") REFERENCES "talaria"."turns"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "talaria"."ratings" ADD CONSTRAINT "ratings_turn_id_turns_id_fk" FOREIGN KEY ("turn_id") REFERENCES "talaria"."turns"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "talaria"."knowledge_document_sections" ADD CONSTRAINT "knowledge_document_sections_revision_knowledge_revisions_id_fk" FOREIGN KEY ("revision") REFERENCES "talaria"."knowledge_revisions"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "talaria"."knowledge_documents" ADD CONSTRAINT "knowledge_documents_source_id_knowledge_sources_id_fk" FOREIGN KEY ("source_id") REFERENCES "talaria"."knowledge_sources"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "talaria"."knowledge_revisions" ADD CONSTRAINT "knowledge_revisions_source_id_knowledge_sources_id_fk" FOREIGN KEY ("source_id") REFERENCES "talaria"."knowledge_sources"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "talaria"."uploaded_files" ADD CONSTRAINT "uploaded_files_revision_knowledge_revisions_id_fk" FOREIGN KEY ("revision") REFERENCES "talaria"."knowledge_revisions"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "talaria"."search_vectors" ADD CONSTRAINT "search_vectors_id_search_entries_id_fk" FOREIGN KEY ("id") REFERENCES "talaria"."search_entries"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
CREATE INDEX "sign_ins_expiry" ON "talaria"."sign_ins" USING btree ("expires_at");--> statement-breakpoint
CREATE INDEX "erased_turns_time" ON "talaria"."erased_turns" USING btree ("tenant","created_at");--> statement-breakpoint
CREATE UNIQUE INDEX "message_files_order" ON "talaria"."message_files" USING btree ("message_id","position");--> statement-breakpoint
CREATE INDEX "plugin_data_sources" ON "talaria"."plugin_data" USING gin ("sources") WHERE sources <> '{}';--> statement-breakpoint
CREATE INDEX "usage_totals_day" ON "talaria"."usage_totals" USING btree ("tenant","grain","day");--> statement-breakpoint
CREATE INDEX "usage_totals_person" ON "talaria"."usage_totals" USING btree ("tenant","person") WHERE person is not null;--> statement-breakpoint
CREATE INDEX "evaluation_results_case" ON "talaria"."evaluation_results" USING btree ("case_id");--> statement-breakpoint
CREATE INDEX "evaluations_time" ON "talaria"."evaluations" USING btree ("tenant","created_at");--> statement-breakpoint
CREATE UNIQUE INDEX "evaluations_running" ON "talaria"."evaluations" USING btree ("tenant") WHERE status = 'running';--> statement-breakpoint
CREATE UNIQUE INDEX "evaluation_cases_turn" ON "talaria"."evaluation_cases" USING btree ("turn_id");--> statement-breakpoint
CREATE INDEX "evaluation_cases_agent" ON "talaria"."evaluation_cases" USING btree ("tenant","agent");--> statement-breakpoint
CREATE UNIQUE INDEX "ratings_key" ON "talaria"."ratings" USING btree ("turn_id","person");--> statement-breakpoint
CREATE INDEX "ratings_time" ON "talaria"."ratings" USING btree ("tenant","at");--> statement-breakpoint
CREATE INDEX "knowledge_document_sections_order" ON "talaria"."knowledge_document_sections" USING btree ("revision","start");--> statement-breakpoint
CREATE UNIQUE INDEX "knowledge_documents_key" ON "talaria"."knowledge_documents" USING btree ("source_id","key");--> statement-breakpoint
CREATE INDEX "knowledge_documents_due" ON "talaria"."knowledge_documents" USING btree ("source_id","due_at") WHERE due_at is not null;--> statement-breakpoint
CREATE INDEX "knowledge_documents_shown" ON "talaria"."knowledge_documents" USING btree ("shown");--> statement-breakpoint
CREATE INDEX "knowledge_revisions_discarded" ON "talaria"."knowledge_revisions" USING btree ("source_id","discard_at");--> statement-breakpoint
CREATE UNIQUE INDEX "knowledge_sources_key" ON "talaria"."knowledge_sources" USING btree ("tenant","agent","key");--> statement-breakpoint
CREATE INDEX "search_vectors_signs" ON "talaria"."search_vectors" USING btree ("scope_id","model","parent","id","signs");--> statement-breakpoint
CREATE INDEX "messages_person" ON "talaria"."messages" USING btree ("tenant","person") WHERE person is not null;--> statement-breakpoint
CREATE INDEX "messages_time" ON "talaria"."messages" USING btree ("tenant","created_at");--> statement-breakpoint
CREATE INDEX "messages_commands" ON "talaria"."messages" USING btree ("tenant","created_at") WHERE kind in ('command', 'queued_command');--> statement-breakpoint
CREATE INDEX "messages_withdrawn" ON "talaria"."messages" USING btree ("conversation_id") WHERE kind = 'dropped' and conversation_id is not null;--> statement-breakpoint
CREATE INDEX "steps_sources" ON "talaria"."steps" USING gin ("sources") WHERE sources <> '{}';--> statement-breakpoint
CREATE INDEX "steps_unlabelled" ON "talaria"."steps" USING btree ("conversation_id") WHERE sources is null and (body::text like '%"result"%' or body::text like '%"origin"%');--> statement-breakpoint
CREATE INDEX "steps_of_sub_agents" ON "talaria"."steps" USING btree ("created_at") WHERE parent_call is not null;--> statement-breakpoint
CREATE INDEX "outbox_position" ON "talaria"."outbox" USING btree ("tenant","position");--> statement-breakpoint
CREATE INDEX "outbox_sources" ON "talaria"."outbox" USING gin ("sources") WHERE sources <> '{}';--> statement-breakpoint
CREATE INDEX "memories_model" ON "talaria"."memories" USING btree ("tenant","agent","model");--> statement-breakpoint
CREATE INDEX "search_entries_time" ON "talaria"."search_entries" USING btree ("at") WHERE at is not null;--> statement-breakpoint
CREATE INDEX "usage_erased" ON "talaria"."usage" USING btree ("tenant") WHERE erased_person is not null;