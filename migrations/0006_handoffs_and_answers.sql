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
CREATE UNIQUE INDEX "approved_answers_origin" ON "talaria"."approved_answers" USING btree ("tenant","agent","origin");