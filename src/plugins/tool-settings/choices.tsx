// Which of a service's tools the agent gets, and which of them wait for approval.

import { type Visit, z } from "../../sdk/index.ts";
import { cut, jsonOrNull, matchesAny, matchesInAnyCase } from "../../sdk/text.ts";
import { formFor, type Html, mergeForm } from "../../sdk/ui.ts";
import { approval } from "../approvals/index.ts";
import { plainToolName } from "../mcp/index.ts";
import { type Entry, entryIn, type ListedTool, prefixOf, type Saved, targetOf } from "./services.ts";
import { t } from "./words.ts";

const isIncluded = ({ include = ["*"] }: Entry, id: string): boolean => matchesAny(include, [id]);
const itemsIn = (text: string): string[] => text.split(/[\s,，]+/).filter(Boolean);

/** Returns the two lists as the form shows them where the service's tools are not known. */
function listsOf(
  { guarded }: Saved,
  { include = ["*"] }: Entry,
  prefix: string,
): Record<"include" | "guarded", string> {
  return {
    include: include.join("\n"),
    guarded: guarded.flatMap((rule) => (rule.startsWith(prefix) ? rule.slice(prefix.length) : [])).join("\n"),
  };
}

export function Choices({ visit, saved, tools }: { visit: Visit; saved: Saved; tools?: ListedTool[] }): Html {
  const { locale, params } = visit;
  const { agent, kind, path } = targetOf(visit);
  const entry = entryIn(saved, params.name);
  const { Form, Checkbox, TextArea } = formFor(visit, `${path}/${entry.name}/choose`);
  const lists = listsOf(saved, entry, prefixOf(kind, entry.name));
  const rowOf = ({ id, name, about }: ListedTool): Html => {
    const others = approval.of(agent).tools.filter((rule) => rule !== name || !saved.guarded.includes(rule));
    return (
      <div class="fields">
        <div class="field">
          <code>{id}</code>
          <span class="quiet">{cut(about, 160)}</span>
        </div>
        <div class="field">
          <Checkbox name={`use:${id}`} label={t(locale, "use")} checked={isIncluded(entry, id)} />
          {matchesInAnyCase(others, [name]) ? (
            <span class="quiet">{t(locale, "guardedByRule")}</span>
          ) : (
            <Checkbox name={`ask:${id}`} label={t(locale, "ask")} checked={saved.guarded.includes(name)} />
          )}
        </div>
      </div>
    );
  };
  return (
    <Form>
      {tools ? (
        <>
          <input type="hidden" name="listed" value={JSON.stringify(tools.map(({ id }) => id))} />
          {tools.length ? tools.map(rowOf) : <p class="empty">{t(locale, "noTools")}</p>}
        </>
      ) : (
        <>
          <TextArea
            name="include"
            label={t(locale, "include")}
            hint={t(locale, "patterns")}
            value={lists.include}
            rows={3}
            list
          />
          <TextArea
            name="guarded"
            label={t(locale, "guarded")}
            hint={t(locale, "patterns")}
            value={lists.guarded}
            rows={3}
            list
          />
        </>
      )}
      <div class="actions">
        <button type="submit" class="primary">
          {t(locale, "saveChoices")}
        </button>
      </div>
    </Form>
  );
}

interface Chosen {
  include: string[] | undefined;
  guarded: string[];
}

function fromLists(visit: Visit, saved: Saved, entry: Entry, prefix: string): Chosen {
  const lists = listsOf(saved, entry, prefix);
  const { include, guarded = lists.guarded } = mergeForm(visit, lists);
  return {
    include: include === undefined ? entry.include : itemsIn(include),
    guarded: [
      ...saved.guarded.filter((rule) => !rule.startsWith(prefix)),
      ...itemsIn(guarded).map((rule) => (rule.startsWith(prefix) ? rule : prefix + rule)),
    ],
  };
}

/** Once a box has been changed, `include` names each tool, so one that the service adds later is not offered unseen. */
function fromBoxes(visit: Visit, { guarded }: Saved, entry: Entry, prefix: string, ids: string[]): Chosen {
  const ruleFor = (id: string): string => plainToolName(prefix + id);
  const boxes: Record<string, string> = Object.fromEntries(
    ids.flatMap((id) => [
      [`use:${id}`, isIncluded(entry, id) ? "on" : ""],
      [`ask:${id}`, guarded.includes(ruleFor(id)) ? "on" : ""],
    ]),
  );
  const changed = mergeForm(visit, boxes);
  const ticked = (box: string): string[] =>
    ids.filter((id) => changed[`${box}:${id}`] ?? boxes[`${box}:${id}`]);
  const unlisted = (entry.include ?? []).filter((id) => !/[*?]/.test(id) && !ids.includes(id));
  const shown = new Set(ids.map(ruleFor));
  return {
    include: ids.some((id) => `use:${id}` in changed) ? [...unlisted, ...ticked("use")] : entry.include,
    guarded: [...guarded.filter((rule) => !shown.has(rule)), ...ticked("ask").map(ruleFor)],
  };
}

export async function choose(visit: Visit): Promise<{ to: string; notice: string }> {
  const { kind, path, save } = targetOf(visit);
  const { name = "" } = visit.params;
  const ids = z.array(z.string()).safeParse(jsonOrNull(visit.form.listed ?? "")).data;
  const notice = await save((saved) => {
    const [entry, prefix] = [entryIn(saved, name), prefixOf(kind, name)];
    const { include, guarded } = ids
      ? fromBoxes(visit, saved, entry, prefix, ids)
      : fromLists(visit, saved, entry, prefix);
    return { guarded, entries: saved.entries.map((one) => (one === entry ? { ...one, include } : one)) };
  });
  return { to: `${path}/${name}`, notice };
}
