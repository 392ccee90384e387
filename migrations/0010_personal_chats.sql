CREATE TABLE "talaria"."personal_chats" (
	"tenant" text NOT NULL,
	"audience" text NOT NULL,
	"person" text NOT NULL,
	CONSTRAINT "personal_chats_tenant_audience_pk" PRIMARY KEY("tenant","audience")
);
--> statement-breakpoint
ALTER TABLE "talaria"."grants" DROP COLUMN "tenant";