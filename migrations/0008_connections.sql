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
	"tenant" text NOT NULL,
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
CREATE INDEX "moved_work_offers" ON "talaria"."moved_work" USING btree ("tenant") WHERE offer_due;