CREATE TABLE "talaria"."trend_days" (
	"tenant" text NOT NULL,
	"day" text NOT NULL,
	"until" timestamp with time zone NOT NULL,
	"counts" json NOT NULL,
	CONSTRAINT "trend_days_tenant_day_pk" PRIMARY KEY("tenant","day")
);
