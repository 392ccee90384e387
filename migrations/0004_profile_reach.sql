ALTER TABLE "talaria"."memories" ADD COLUMN "travels" boolean;--> statement-breakpoint
ALTER TABLE "talaria"."memory_versions" ADD COLUMN "travels" boolean;