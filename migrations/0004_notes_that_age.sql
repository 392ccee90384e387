ALTER TABLE "talaria"."memories" ADD COLUMN "superseded_by" uuid;--> statement-breakpoint
ALTER TABLE "talaria"."memories" ADD COLUMN "superseded_as" text;--> statement-breakpoint
ALTER TABLE "talaria"."memories" ADD COLUMN "tidied" boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE "talaria"."memories" ADD COLUMN "written_at" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "talaria"."memories" ADD COLUMN "writer" text;--> statement-breakpoint
ALTER TABLE "talaria"."memories" ADD COLUMN "restored_at" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "talaria"."skill_trials" ADD COLUMN "evidence" text DEFAULT 'turn' NOT NULL;--> statement-breakpoint
ALTER TABLE "talaria"."memories" ADD CONSTRAINT "memories_superseded_by_memories_id_fk" FOREIGN KEY ("superseded_by") REFERENCES "talaria"."memories"("id") ON DELETE set null ON UPDATE no action;--> statement-breakpoint
CREATE INDEX "memories_superseded" ON "talaria"."memories" USING btree ("superseded_by") WHERE superseded_by is not null;--> statement-breakpoint
CREATE INDEX "skill_trials_time" ON "talaria"."skill_trials" USING btree ("created_at");--> statement-breakpoint
CREATE INDEX "skill_versions_author" ON "talaria"."skill_versions" USING btree ("author");--> statement-breakpoint
UPDATE "talaria"."memories" m SET ("written_at", "writer") = (
  SELECT v.created_at, left(coalesce(
    (SELECT name FROM "talaria"."speakers" s WHERE s.tenant = m.tenant AND s.person = v.author),
    substr(v.author, strpos(v.author, ':') + 1)), 60)
  FROM "talaria"."memory_versions" v WHERE v.memory_id = m.id AND v.content = m.content ORDER BY v.version LIMIT 1);
