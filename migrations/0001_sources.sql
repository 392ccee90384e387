CREATE TABLE "talaria"."plugin_data" (
	"tenant" text NOT NULL,
	"plugin" text NOT NULL,
	"key" text NOT NULL,
	"entry" json NOT NULL,
	"sources" text[] NOT NULL,
	CONSTRAINT "plugin_data_tenant_plugin_key_pk" PRIMARY KEY("tenant","plugin","key")
);
--> statement-breakpoint
ALTER TABLE "talaria"."steps" ADD COLUMN "trimmed" json;--> statement-breakpoint
ALTER TABLE "talaria"."steps" ADD COLUMN "sources" text[];--> statement-breakpoint
ALTER TABLE "talaria"."turns" ADD COLUMN "outage_since" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "talaria"."outbox" ADD COLUMN "sources" text[];--> statement-breakpoint
ALTER TABLE "talaria"."schedules" ADD COLUMN "last_run_at" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "talaria"."usage" ADD COLUMN "calls" integer;--> statement-breakpoint
CREATE INDEX "plugin_data_sources" ON "talaria"."plugin_data" USING gin ("sources") WHERE sources <> '{}';--> statement-breakpoint
CREATE INDEX "messages_person" ON "talaria"."messages" USING btree ("tenant","person") WHERE person is not null;--> statement-breakpoint
CREATE INDEX "messages_time" ON "talaria"."messages" USING btree ("tenant","created_at");--> statement-breakpoint
CREATE INDEX "steps_sources" ON "talaria"."steps" USING gin ("sources") WHERE sources <> '{}';--> statement-breakpoint
CREATE INDEX "outbox_position" ON "talaria"."outbox" USING btree ("tenant","position");--> statement-breakpoint
CREATE INDEX "outbox_sources" ON "talaria"."outbox" USING gin ("sources") WHERE sources <> '{}';