// What the database role must be allowed, so that a refusal can name the fix.
import { sql } from "drizzle-orm";
import { type Db, rows } from "./database.ts";

interface Rights {
  role: string;
  database: string;
  creates: boolean;
  has_extension: boolean;
  /** Null while there is no schema. */
  uses_schema: boolean | null;
  creates_tables: boolean | null;
  /** Null while there are no tables. */
  writes_tables: boolean | null;
  /** The owners of tables that the role may not alter. */
  other_owners: string | null;
  reads_ledger: boolean | null;
}

/** The statements that an administrator must run first. With `migrating`, those needed to migrate too. */
export async function missingGrants(db: Db, migrating: boolean): Promise<string[]> {
  const [rights] = await rows<Rights>(
    db,
    sql`with tables as (
        select c.oid, relname, relowner, nspname from pg_class c join pg_namespace n on n.oid = relnamespace where relkind = 'r')
      select quote_ident(current_user) as role, quote_ident(current_database()) as database,
        has_database_privilege(current_database(), 'create') as creates,
        exists (select from pg_extension where extname = 'btree_gin') as has_extension,
        has_schema_privilege(to_regnamespace('talaria'), 'usage') as uses_schema,
        has_schema_privilege(to_regnamespace('talaria'), 'create') as creates_tables,
        (select bool_and(has_table_privilege(oid, verb))
          from tables, unnest(array['select', 'insert', 'update', 'delete']) verb where nspname = 'talaria') as writes_tables,
        (select string_agg(distinct relowner::regrole::text, ', ')
          from tables where nspname = 'talaria' and not pg_has_role(relowner, 'usage')) as other_owners,
        (select has_table_privilege(oid, 'select')
          from tables where nspname = 'public' and relname = 'talaria_migrations') as reads_ledger`,
  );
  if (!rights) return [];
  const { role, creates, uses_schema, other_owners } = rights;
  const needs: [missing: unknown, statement: string][] = [
    [
      !creates && (!rights.has_extension || uses_schema === null),
      `GRANT CREATE ON DATABASE ${rights.database}`,
    ],
    [uses_schema === false, "GRANT USAGE ON SCHEMA talaria"],
    [migrating && rights.creates_tables === false, "GRANT CREATE ON SCHEMA talaria"],
    [migrating && other_owners, `GRANT ${other_owners}`],
    [rights.writes_tables === false, "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA talaria"],
    [rights.reads_ledger === false, "GRANT SELECT ON public.talaria_migrations"],
  ];
  return needs.filter(([missing]) => missing).map(([, statement]) => `${statement} TO ${role};`);
}
