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
CREATE INDEX "conversations_unfolded" ON "talaria"."conversations" USING btree ("tenant","agent","last_turn_at") WHERE wake_due is null and folded_seq < answered_seq;