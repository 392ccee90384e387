// A plug-in's own values and secrets, kept apart by tenant and by plug-in.

import { type SQL, sql } from "drizzle-orm";
import { PgTransaction } from "drizzle-orm/pg-core";
import { rows } from "../db/database.ts";
import { pluginData } from "../kernel/tenants/tables.ts";
import type { Tenant } from "../kernel/types.ts";
import type { PluginStorage, Secrets } from "../sdk/tenant.ts";
import { clean, cleanDeep } from "../text/clean.ts";
import type { Json } from "../text/json.ts";
import { seal, unseal } from "../text/seal.ts";

export function pluginStorage({ db, name: tenant }: Tenant, plugin: string): PluginStorage {
  const ours = (condition: SQL): SQL => sql`tenant = ${tenant} and plugin = ${plugin} and ${condition}`;
  const select = async (condition: SQL, limit: number): Promise<{ key: string; value: Json }[]> => {
    const found = await db
      .select()
      .from(pluginData)
      .where(ours(condition))
      .orderBy(pluginData.key)
      .limit(limit);
    return found.map(({ key, entry }) => ({ key, value: entry.value }));
  };
  return {
    async get(key) {
      // A row lock would miss a key that has no value yet.
      const name = JSON.stringify([tenant, plugin, clean(key)]);
      if (db instanceof PgTransaction)
        await rows(db, sql`select pg_advisory_xact_lock(hashtext('talaria storage'), hashtext(${name}))`);
      return (await select(sql`key = ${clean(key)}`, 1))[0]?.value;
    },
    list: ({ prefix = "", after = "", limit = 100 } = {}) =>
      select(sql`starts_with(key, ${clean(prefix)}) and key > ${clean(after)}`, limit),
    async set(key, value, { sources = [] } = {}) {
      const set = cleanDeep({ entry: { value }, sources });
      await db
        .insert(pluginData)
        .values({ tenant, plugin, key: clean(key), ...set })
        .onConflictDoUpdate({ target: [pluginData.tenant, pluginData.plugin, pluginData.key], set });
    },
    delete: async (key) => void (await db.delete(pluginData).where(ours(sql`key = ${clean(key)}`))),
  };
}

export function secretsOf({ name, deployment }: Tenant, plugin: string): Secrets {
  const { secret_key: key, old_secret_keys } = deployment.server;
  const bound = (owner: string, forAllTenants?: boolean): string =>
    JSON.stringify([forAllTenants ? null : name, plugin, owner]);
  return {
    seal(text, ...owner) {
      if (!key) throw new Error("A secret cannot be stored until the operator sets server.secret_key.");
      return seal(text, key, bound(...owner));
    },
    open: (sealed, ...owner) =>
      [key, ...old_secret_keys].reduce<string | undefined>(
        (text, one) => text ?? (one ? unseal(sealed, one, bound(...owner)) : undefined),
        undefined,
      ),
  };
}
