import { and, eq, sql } from "drizzle-orm";
import { Posterior } from "../../console/charts.tsx";
import { paged } from "../../console/paging.tsx";
import {
  Action,
  Badge,
  Card,
  Facts,
  Headline,
  type Html,
  idIn,
  Search,
  shortKey,
  Table,
  When,
} from "../../console/parts.tsx";
import { uuidArray } from "../../db/arrays.ts";
import type { Db } from "../../db/database.ts";
import { contains, recordAudit } from "../../kernel/index.ts";
import type { Page, Visit } from "../../sdk/http.ts";
import { cut } from "../../text/clean.ts";
import type { Source } from "../memory/index.ts";
import { selectNotes } from "../memory/index.ts";
import { memories } from "../memory/tables.ts";
import { removeSkill, rollBack, share, unshare } from "./edit.ts";
import { scoreOf } from "./score.ts";
import { expectSkill, SHARED, type Skill, selectSkills, skillHistory } from "./store.ts";
import { skills } from "./tables.ts";

function scopeOf({ agent, audience }: Skill): string {
  return audience === SHARED ? `every chat of ${agent}` : shortKey(audience);
}

function record(version: Skill["current"]): string {
  const { eta, successes, trials } = scoreOf(version);
  return `${eta.toFixed(2)} (${successes} of ${trials})`;
}

async function skillIn(visit: Visit): Promise<Skill> {
  const { tenant } = visit;
  const [skill] = await selectSkills(
    tenant.db,
    and(eq(skills.tenant, tenant.name), eq(skills.id, idIn(visit, "skill"))),
  );
  return expectSkill(skill);
}

/** Runs one audited change to the skill that the path names, and goes to the skill that results. */
async function change(
  visit: Visit,
  action: string,
  apply: (tx: Db, skill: Skill, source: Source) => Promise<Skill>,
): Promise<string> {
  const { tenant, caller } = visit;
  const skill = await skillIn(visit);
  const { id } = await tenant.transaction(async (tx) => {
    await recordAudit(tx, caller, `skill.${action}`, skill.id);
    return apply(tx.db, skill, { author: caller, now: tenant.now() });
  });
  return action === "delete" ? "/skills" : `/skills/${id}`;
}

function Actions({ visit, skill }: { visit: Visit; skill: Skill }): Html {
  const path = `/skills/${skill.id}`;
  const fromAudience = skill.audience !== SHARED || skill.current.copyOf !== null;
  return (
    <>
      {!skill.shared && skill.status !== "retired" && (
        <Action visit={visit} to={`${path}/share`} label="Share with every chat" />
      )}
      {skill.shared && fromAudience && <Action visit={visit} to={`${path}/unshare`} label="Stop sharing" />}
      <Action
        visit={visit}
        to={`${path}/delete`}
        label="Delete"
        confirm="Delete this skill and all its versions?"
      />
    </>
  );
}

export const skillPages: Page[] = [
  {
    path: "/skills",
    nav: { name: "Skills", icon: "M13 3 5 14h6l-1 7 9-11h-6z" },
    async get(visit) {
      const text = visit.query.q?.trim();
      const matching = contains(sql`markdown || ' ' || skills.audience`, text);
      const { found, pager } = await paged(visit, ({ limit, offset }) =>
        selectSkills(visit.tenant.db, and(eq(skills.tenant, visit.tenant.name), matching), limit, offset),
      );
      await recordAudit(visit.tenant, visit.caller, "skill.list", "all");
      const inFolders = [...visit.tenant.agents.values()].flatMap(({ id, folderSkills }) =>
        folderSkills.map(({ name, description }) => [name, cut(description, 140), id]),
      );
      return {
        lead: "What the agents have learned to do, and how well it works",
        actions: <Search value={text} placeholder="Words or audience" />,
        body: (
          <>
            <Card>
              <Table
                head={["Skill", "Belongs to", "Status", "Score", "Updated"]}
                empty={
                  text
                    ? "Nothing matches."
                    : "Nothing yet. Show the bot a task, then tell it to keep that as a skill."
                }
                rows={found.map((skill) => [
                  <Headline
                    href={`${visit.base}/skills/${skill.id}`}
                    title={skill.name}
                    note={skill.current.description}
                  />,
                  scopeOf(skill),
                  <>
                    <Badge label={skill.status} /> {skill.shared && <Badge label="shared" />}
                  </>,
                  record(skill.current),
                  <When visit={visit} at={skill.updatedAt} />,
                ])}
              />
              {pager}
            </Card>
            {!text && inFolders.length > 0 && (
              <Card title="From folders, read-only">
                <Table head={["Skill", "Description", "Agent"]} empty="" rows={inFolders} />
              </Card>
            )}
          </>
        ),
      };
    },
  },
  {
    path: "/skills/:id",
    async get(visit) {
      const { db, now } = visit.tenant;
      const skill = await skillIn(visit);
      await recordAudit(visit.tenant, visit.caller, "skill.read", skill.id);
      const { alpha, beta } = scoreOf(skill.current);
      const notes = await selectNotes(db, sql`${memories.id} = any (${uuidArray(skill.memoryIds)})`, now());
      const versions = await skillHistory(db, skill);
      return {
        title: skill.name,
        lead: scopeOf(skill),
        actions: <Actions visit={visit} skill={skill} />,
        body: (
          <>
            <Card title="Evidence" aside={<Badge label={skill.status} />}>
              <Facts
                facts={{
                  Agent: skill.agent,
                  Version: skill.version,
                  Score: record(skill.current),
                  Uses: skill.useCount,
                }}
              />
              <Posterior alpha={alpha} beta={beta} />
            </Card>
            <Card title="SKILL.md">
              <pre>{skill.current.markdown}</pre>
            </Card>
            <Card title="Versions">
              <Table
                head={["Version", "Text", "Score", "By", "Written", ""]}
                empty="No versions are kept."
                rows={versions.map((kept) => [
                  kept.version,
                  <details>
                    <summary>{cut(kept.description, 80)}</summary>
                    <pre>{kept.markdown}</pre>
                  </details>,
                  record(kept),
                  kept.author ?? "several people",
                  <When visit={visit} at={kept.createdAt} />,
                  kept.version === skill.version ? (
                    <Badge label="current" />
                  ) : (
                    <Action
                      visit={visit}
                      to={`/skills/${skill.id}/rollback/${kept.version}`}
                      label={kept.version < skill.version ? "Roll back" : "Restore"}
                    />
                  ),
                ])}
              />
            </Card>
            {notes.length > 0 && (
              <Card title="Linked notes">
                <Table
                  head={["Note", "Strength"]}
                  empty=""
                  rows={notes.map((note) => [
                    <a href={`${visit.base}/memory/${note.id}`}>{cut(note.content, 140)}</a>,
                    note.strength.toFixed(2),
                  ])}
                />
              </Card>
            )}
          </>
        ),
      };
    },
  },
  { path: "/skills/:id/share", post: (visit) => change(visit, "share", share) },
  { path: "/skills/:id/unshare", post: (visit) => change(visit, "unshare", unshare) },
  { path: "/skills/:id/delete", post: (visit) => change(visit, "delete", removeSkill) },
  {
    path: "/skills/:id/rollback/:version",
    post: (visit) =>
      change(visit, "rollback", (tx, skill, source) =>
        rollBack(tx, skill, Number(visit.params.version), source),
      ),
  },
];
