CREATE TABLE "talaria"."plugin_data" (
	"tenant" text NOT NULL,
	"plugin" text NOT NULL,
	"key" text NOT NULL,
	"entry" json NOT NULL,
	"sources" text[] NOT NULL,
	CONSTRAINT "plugin_data_tenant_plugin_key_pk" PRIMARY KEY("tenant","plugin","key")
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
ALTER TABLE "talaria"."steps" ADD COLUMN "trimmed" json;--> statement-breakpoint
ALTER TABLE "talaria"."steps" ADD COLUMN "sources" text[];--> statement-breakpoint
ALTER TABLE "talaria"."turns" ADD COLUMN "outage_since" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "talaria"."outbox" ADD COLUMN "sources" text[];--> statement-breakpoint
ALTER TABLE "talaria"."memories" ADD COLUMN "model" text DEFAULT '' NOT NULL;--> statement-breakpoint
ALTER TABLE "talaria"."memories" ADD COLUMN "signs" "varbit";--> statement-breakpoint
ALTER TABLE "talaria"."memories" ADD COLUMN "packed" "bytea";--> statement-breakpoint
ALTER TABLE "talaria"."memories" ADD COLUMN "embedding_until" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "talaria"."schedules" ADD COLUMN "last_run_at" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "talaria"."search_entries" ADD COLUMN "parent" uuid;--> statement-breakpoint
ALTER TABLE "talaria"."search_scopes" ADD COLUMN "embedded" text;--> statement-breakpoint
ALTER TABLE "talaria"."search_scopes" ADD COLUMN "embedding_until" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "talaria"."usage" ADD COLUMN "calls" integer;--> statement-breakpoint
ALTER TABLE "talaria"."search_vectors" ADD CONSTRAINT "search_vectors_id_search_entries_id_fk" FOREIGN KEY ("id") REFERENCES "talaria"."search_entries"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
CREATE INDEX "plugin_data_sources" ON "talaria"."plugin_data" USING gin ("sources") WHERE sources <> '{}';--> statement-breakpoint
CREATE INDEX "search_vectors_signs" ON "talaria"."search_vectors" USING btree ("scope_id","model","parent","id","signs");--> statement-breakpoint
CREATE INDEX "messages_person" ON "talaria"."messages" USING btree ("tenant","person") WHERE person is not null;--> statement-breakpoint
CREATE INDEX "messages_time" ON "talaria"."messages" USING btree ("tenant","created_at");--> statement-breakpoint
CREATE INDEX "steps_sources" ON "talaria"."steps" USING gin ("sources") WHERE sources <> '{}';--> statement-breakpoint
CREATE INDEX "outbox_position" ON "talaria"."outbox" USING btree ("tenant","position");--> statement-breakpoint
CREATE INDEX "outbox_sources" ON "talaria"."outbox" USING gin ("sources") WHERE sources <> '{}';--> statement-breakpoint
CREATE INDEX "memories_model" ON "talaria"."memories" USING btree ("tenant","agent","model");