// The routes that read and change skills.

import { and, eq, gt } from "drizzle-orm";
import {
  agentOf,
  conflict,
  defineRoute,
  listOf,
  pageOf,
  paging,
  type Route,
  type RouteCall,
  type Tenant,
  z,
} from "../../sdk/index.ts";
import { provenanceShape, showProvenance, versionNumber } from "../memory/index.ts";
import {
  keyOfCall,
  locationFields,
  locationOfCall,
  ofOneSkill,
  showSkill,
  showVersion,
  skillShape,
  versionShape,
} from "./api-fields.ts";
import { changeSkill, type Verb } from "./change.ts";
import { checkDraft, composeDraft, reviseDraft, type SkillDraft } from "./draft.ts";
import {
  addSharedCopy,
  beginChange,
  expectWritable,
  removeSharedCopies,
  saveDraft,
  setRetired,
} from "./edit.ts";
import { replaceLinks } from "./links.ts";
import { STATUS, STATUSES } from "./score.ts";
import {
  atLocation,
  getSkill,
  SHARED,
  type Skill,
  type SkillLocation,
  selectSkills,
  skillHistory,
} from "./store.ts";
import { skills } from "./tables.ts";

const fields = {
  description: z.string().optional(),
  prompt_template: z.string().regex(/\S/, "must not be blank").optional(),
  skill_markdown: z.string().optional(),
  linked_memory_ids: z.array(z.guid()).max(100).optional(),
  linked_entities: z.array(z.string().trim().min(1).max(100)).max(20).optional(),
};
type Fields = z.infer<z.ZodObject<typeof fields>>;

const oneForm = z.refine<Fields>(
  (given) => given.skill_markdown === undefined || (given.prompt_template ?? given.description) === undefined,
  "skill_markdown holds the description and the template, so it goes without them",
);

type SkillCall = Parameters<typeof keyOfCall>[0];

async function read(call: SkillCall): Promise<Skill> {
  const skill = await getSkill(call.tenant.db, keyOfCall(call));
  await call.tenant.audit(call.caller, "skill.read", skill.id);
  return skill;
}

function change(call: SkillCall, verb: Verb, version?: number): Promise<Skill> {
  return call.tenant.transaction((tx) =>
    changeSkill(tx, keyOfCall(call), { verb, version, by: { author: call.caller } }),
  );
}

/** Call it after `beginChange`. */
async function write(
  tx: Tenant,
  { caller, body }: RouteCall<unknown, unknown, Fields>,
  location: SkillLocation,
  draft: SkillDraft,
): Promise<Skill> {
  const skill = await saveDraft(
    tx,
    location,
    { ...draft, entities: body.linked_entities },
    { author: caller },
  );
  if (body.linked_memory_ids) await replaceLinks(tx.db, skill, body.linked_memory_ids);
  return getSkill(tx.db, skill);
}

export const skillRoutes: Route[] = [
  defineRoute({
    method: "get",
    path: "/skills",
    role: "editor",
    summary: "List an audience's own skills, or the shared ones",
    query: locationFields.extend({ ...paging, status: z.enum(STATUSES).optional() }),
    reply: listOf(skillShape),
    async handle(call) {
      const { tenant, caller, query } = call;
      const location = locationOfCall(call);
      const where = and(
        atLocation(location),
        gt(skills.name, query.cursor ?? ""),
        query.status && eq(STATUS, query.status),
      );
      const found = await selectSkills(tenant.db, where, query.limit + 1);
      await tenant.audit(caller, "skill.list", location.audience || location.agent);
      return pageOf(found, query.limit, ({ name }) => name, showSkill);
    },
  }),
  defineRoute({
    method: "post",
    path: "/skills",
    role: "editor",
    summary: "Add a skill, unreviewed; a name that is taken is 409",
    query: locationFields,
    body: z
      .strictObject({ name: z.string(), ...fields, ...locationFields.shape })
      .check(oneForm)
      .refine(
        (given) => (given.skill_markdown ?? given.prompt_template) !== undefined,
        "prompt_template or skill_markdown is required",
      ),
    status: 201,
    reply: skillShape,
    async handle(call) {
      const { tenant, caller, query, body } = call;
      const { name, skill_markdown, prompt_template = "", description } = body;
      const location = locationOfCall({ tenant, query: { ...query, ...body } });
      const draft =
        skill_markdown === undefined
          ? composeDraft(name, prompt_template, description)
          : checkDraft(name, skill_markdown);
      expectWritable(agentOf(tenant, location.agent), name);
      return tenant.transaction(async (tx) => {
        if (await beginChange(tx, { ...location, name }, { author: caller }))
          throw conflict(`A skill named ${name} exists already.`);
        const skill = await write(tx, call, location, draft);
        await tx.audit(caller, "skill.add", skill.id);
        return showSkill(skill);
      });
    },
  }),
  defineRoute({
    method: "get",
    path: "/skills/{name}",
    summary: "Read a skill",
    ...ofOneSkill,
    reply: skillShape,
    handle: (call) => read(call).then(showSkill),
  }),
  defineRoute({
    method: "patch",
    path: "/skills/{name}",
    summary: "Edit, share, unshare or retire a skill; new text makes a new version",
    ...ofOneSkill,
    body: z
      .strictObject({
        ...fields,
        shared: z.boolean().optional(),
        retired: z.boolean().optional(),
        version: versionNumber.optional(),
      })
      .check(oneForm),
    reply: skillShape,
    async handle(call) {
      const { shared, retired, version, skill_markdown, prompt_template, description } = call.body;
      const key = keyOfCall(call);
      const edit = retired === undefined ? "edit" : retired ? "retire" : "reinstate";
      const verb = shared === undefined ? edit : shared ? "share" : "unshare";
      const apply = async (tx: Tenant): Promise<Skill> => {
        // The shared location's readers include the audience's.
        await beginChange(tx, verb === "edit" ? key : { ...key, audience: SHARED }, { author: call.caller });
        const old = await getSkill(tx.db, key);
        if ((version ?? old.version) !== old.version)
          throw conflict(`The skill has changed. Version ${old.version} is in use.`);
        const markdown = skill_markdown ?? old.current.markdown;
        const edited = await write(
          tx,
          call,
          key,
          reviseDraft({ name: key.name, markdown }, prompt_template, description),
        );
        const changed = retired === undefined ? edited : await setRetired(tx.db, edited, retired);
        if (shared === undefined) return changed;
        if (shared) return addSharedCopy(tx, key, { author: call.caller });
        const origin = await removeSharedCopies(tx.db, key);
        // The skill that was shared may have changed since, in a chat that an editor does not see.
        return call.tenant.sight.limited && origin.audience !== key.audience ? changed : origin;
      };
      return call.tenant.transaction(async (tx) => {
        const skill = await apply(tx);
        await tx.audit(call.caller, `skill.${verb}`, skill.id);
        return showSkill(skill);
      });
    },
  }),
  defineRoute({
    method: "delete",
    path: "/skills/{name}",
    summary: "Delete a skill and all its versions",
    ...ofOneSkill,
    reply: z.object({ name: z.string(), deleted: z.literal(true) }),
    handle: (call) => change(call, "delete").then(({ name }) => ({ name, deleted: true as const })),
  }),
  defineRoute({
    method: "get",
    path: "/skills/{name}/versions",
    summary: "List a skill's versions with their scores, newest first",
    ...ofOneSkill,
    reply: listOf(provenanceShape.extend({ ...versionShape, status: z.enum(STATUSES) })),
    async handle(call) {
      const versions = await skillHistory(call.tenant.db, await read(call));
      const items = versions.map((kept) => ({
        ...showProvenance(kept),
        ...showVersion(kept),
        status: kept.status,
      }));
      return { items, next: null };
    },
  }),
  defineRoute({
    method: "post",
    path: "/skills/{name}/rollback",
    summary: "Put a version, or the one before, back in use with its score",
    ...ofOneSkill,
    body: z.strictObject({ version: versionNumber.optional() }),
    reply: skillShape,
    handle: (call) => change(call, "rollback", call.body.version).then(showSkill),
  }),
];
