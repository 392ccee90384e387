ALTER TABLE "talaria"."memories" DROP CONSTRAINT "memories_superseded_by_memories_id_fk";
