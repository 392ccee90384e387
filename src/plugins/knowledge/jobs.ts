// The background work. One query finds what any tenant has to do, and nothing here waits for a tenant.

import { sql } from "drizzle-orm";
import pLimit from "p-limit";
import type { Cleanup, DocumentSection, Job, JobContext, Tenant } from "../../sdk/index.ts";
import { embeddingJob } from "../../sdk/search.ts";
import { type Db, json, rows, uuidArray } from "../../sdk/tables.ts";
import { indexNext } from "./indexer.ts";
import { syncSource } from "./listing.ts";
import { sweep, withContext } from "./revisions.ts";
import { type DocumentSource, everySource, isRemote, scopeOf, UPLOADS } from "./sources.ts";
import { CHANGED, READ_AGAIN } from "./store.ts";

interface SourceState {
  id: string;
  tenant: string;
  agent: string;
  key: string;
  triedFor: string | null;
  leased: boolean;
  due: boolean;
  /** It has no documents, and no worker has listed it for a while, so none has it in its settings. */
  abandoned: boolean;
  hasWork: boolean;
  hasDocuments: boolean;
}

/** What one server knows and is doing. */
interface Watch {
  states: Promise<Map<string, SourceState>>;
  /** A reading of the states is waiting for the one before it. */
  reloading: boolean;
  /** The newest round of the job, for a signal to repeat at once. */
  context?: JobContext;
  running: Set<string>;
  /** A reload makes a new handle, and so new sources. */
  sources: WeakMap<Tenant, DocumentSource[]>;
  /** The sources whose failed documents have been offered again under the present settings. */
  retried: WeakSet<DocumentSource>;
}

export interface Indexing {
  setup(tenant: Tenant): Promise<Cleanup>;
  job: Job;
  /** Whether an agent has uploads or approved answers. It goes by what the job last saw, so that a turn makes no query for it. */
  hasUploads(tenant: Tenant, agent: string): Promise<boolean>;
}

/** An agent with approved answers has a state under this key, though they are no source. */
const ANSWERS = "approved answers";

const nameOf = (tenant: string, agent: string, key: string): string => `${tenant} ${agent} ${key}`;

/**
 * How many documents are read, and folders listed, at once. A platform's documents mostly wait for its rate, so
 * more may run.
 */
const places = { local: pLimit(2), remote: pLimit(8), folders: pLimit(4) };

async function loadStates(db: Db): Promise<Map<string, SourceState>> {
  const documents = sql.raw("select from talaria.knowledge_documents where source_id = s.id and not missing");
  const found = await rows<SourceState>(
    db,
    sql`select id, tenant, agent, key, tried_for as "triedFor", coalesce(lease_until > now(), false) as leased,
        next_at <= now() as due,
        next_at < now() - interval '5 minutes' and not exists (select from talaria.knowledge_documents where source_id = s.id) as abandoned,
        key = ${UPLOADS} and (select true from (${documents} limit 1) one) is true as "hasDocuments",
        (not ready and listed_for is not null) or (select true from (${documents} and due_at <= now() limit 1) one) is true
          or (select true from talaria.knowledge_revisions where source_id = s.id and discard_at <= now() limit 1) is true as "hasWork"
      from talaria.knowledge_sources s
      union all select distinct null::uuid, tenant, agent, ${ANSWERS}, null, false, false, false, true, false from talaria.approved_answers`,
  );
  return new Map(found.map((state) => [nameOf(state.tenant, state.agent, state.key), state]));
}

export function indexing(): Indexing {
  // A program may run several servers, and each has a database of its own.
  const watches = new WeakMap<Db, Watch>();
  const watchOf = (db: Db): Watch => {
    const watch = watches.get(db) ?? {
      states: loadStates(db).catch(() => new Map()),
      reloading: false,
      running: new Set(),
      sources: new WeakMap(),
      retried: new WeakSet(),
    };
    watches.set(db, watch);
    return watch;
  };
  return {
    async setup(tenant) {
      await requestListings(tenant);
      return tenant.signals.subscribe(CHANGED, () => {
        const watch = watches.get(tenant.db);
        // The signals that come while one query runs share the next.
        if (!watch || watch.reloading) return;
        watch.reloading = true;
        watch.states = watch.states.then((last) => {
          watch.reloading = false;
          return loadStates(tenant.db).catch(() => last);
        });
        void tenant.background("knowledge", () => startWork(watch));
      });
    },
    job: {
      name: "indexing",
      everyMs: 1000,
      async run(context) {
        const watch = watchOf(context.db);
        watch.context = context;
        // Each tenant has a handle of its own on the same database.
        for (const tenant of context.tenants) watches.set(tenant.db, watch);
        const last = watch.states;
        const loaded = last.then(() => loadStates(context.db));
        watch.states = loaded.catch(() => last);
        await loaded;
        await startWork(watch);
      },
    },
    async hasUploads({ db, name }, agent) {
      const states = await watchOf(db).states;
      return (
        states.size > 0 &&
        [UPLOADS, ANSWERS].some((key) => states.get(nameOf(name, agent, key))?.hasDocuments)
      );
    },
  };
}

async function startWork(watch: Watch): Promise<void> {
  const states = new Map(await watch.states);
  if (!watch.context || watch.context.signal.aborted) return;
  const { tenants, signal } = watch.context;
  const start = (tenant: Tenant, name: string, work: () => Promise<unknown>): void => {
    if (watch.running.has(name)) return;
    watch.running.add(name);
    void tenant.background("knowledge", work).then(() => watch.running.delete(name));
  };
  for (const tenant of tenants.map((listed) => listed.latest())) {
    const sources = watch.sources.get(tenant) ?? everySource(tenant);
    watch.sources.set(tenant, sources);
    for (const source of sources) {
      const { agent, key, rules, origin } = source;
      if (!origin && states.size === 0) continue;
      const name = nameOf(tenant.name, agent.path, key);
      const state = states.get(name);
      states.delete(name);
      const isNew = state?.triedFor !== rules;
      if (origin && !state?.leased && (isNew || state?.due))
        start(tenant, `list ${name}`, async () => {
          const sync = (): Promise<void> => syncSource(tenant, { ...source, origin }, signal);
          await (origin.kind.local ? places.folders(sync) : sync());
          if (isNew && !signal.aborted) tenant.signals.publish(CHANGED);
        });
      if (state && (state.hasWork || !watch.retried.has(source)))
        start(tenant, `index ${name}`, () => drain(watch, tenant, source, state.id, signal));
    }
  }
  for (const [name, state] of states) {
    const tenant =
      state.abandoned && state.key !== UPLOADS && tenants.find(({ name }) => name === state.tenant);
    if (tenant && !state.leased) start(tenant, `index ${name}`, () => removeSource(tenant, state.id, signal));
  }
}

async function drain(
  watch: Watch,
  tenant: Tenant,
  source: DocumentSource,
  id: string,
  signal: AbortSignal,
): Promise<void> {
  const { db } = tenant;
  const place = isRemote(source) ? places.remote : places.local;
  // After a reload the next round goes on under the new settings.
  const goesOn = (): boolean => !signal.aborted && tenant.latest() === tenant;
  if (!watch.retried.has(source))
    await place(() =>
      rows(
        db,
        sql`update talaria.knowledge_documents set ${READ_AGAIN}
          where source_id = ${id} and reason is not null and building is null and (due_at is not null or vision <> ${source.agent.visionModel ?? ""})`,
      ),
    );
  watch.retried.add(source);
  while (await place(async () => goesOn() && indexNext(tenant, source, id, signal)));
  if (!goesOn()) return;
  await rows(
    db,
    sql`update talaria.knowledge_sources s set ready = true where id = ${id} and not ready and listed_for is not null
      and not exists (select from talaria.knowledge_documents where source_id = s.id and status = 'pending' and not missing)`,
  );
  // The next round looks for waiting documents before it sweeps on.
  const until = performance.now() + 3000;
  while (performance.now() < until && (await places.local(async () => goesOn() && sweep(tenant, id))));
}

/** Removes a source that has left the settings, once its last document has been deleted. */
async function removeSource(tenant: Tenant, id: string, signal: AbortSignal): Promise<void> {
  while (await places.local(async () => !signal.aborted && sweep(tenant, id)));
  await rows(
    tenant.db,
    sql`delete from talaria.knowledge_sources s where id = ${id} and next_at < now() and coalesce(lease_until < now(), true)
      and not exists (select from talaria.knowledge_documents where source_id = s.id)
      and not exists (select from talaria.knowledge_revisions where source_id = s.id)`,
  );
}

/** Asks for each source to be listed now. Starting or reloading reads no file itself. */
async function requestListings(tenant: Tenant): Promise<void> {
  const wanted = everySource(tenant).flatMap(({ agent, key, origin }) =>
    origin ? { agent: agent.path, key } : [],
  );
  if (wanted.length === 0) return;
  await rows(
    tenant.db,
    sql`with asked as (
        insert into talaria.knowledge_sources (tenant, agent, key)
        select ${tenant.name}, agent, key from json_to_recordset(${json(wanted)}) as s(agent text, key text) order by 2, 3
        on conflict (tenant, agent, key) do update set tried_for = null, next_at = now() returning id)
      update talaria.knowledge_documents set confirmed_at = null
      where source_id in (select id from asked) and confirmed_at is not null`,
  );
}

export const embedSections: Job = embeddingJob({
  scopes: (name) => ({ name: scopeOf(name) }),
  async texts({ db }, ids) {
    const found = await rows<DocumentSection & { id: string; name: string }>(
      db,
      sql`select k.id, name, location, heading, text from talaria.knowledge_document_sections k
          join talaria.knowledge_revisions r on r.id = k.revision
          join talaria.knowledge_documents d on d.source_id = r.source_id and k.revision in (d.shown, d.building)
          where k.id = any (${uuidArray(ids)})`,
    );
    return found.map((section) => ({ id: section.id, text: withContext(section) }));
  },
});
