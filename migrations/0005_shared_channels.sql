CREATE TABLE "talaria"."shared_owners" (
	"channel" text NOT NULL,
	"key" text NOT NULL,
	"reader" text DEFAULT '' NOT NULL,
	"tenant" text NOT NULL,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL,
	CONSTRAINT "shared_owners_channel_key_reader_pk" PRIMARY KEY("channel","key","reader")
);
