// The histogram, and one class with its instances.

import { Refusal, ask, embedded } from "../api.js";
import { h, joined } from "../dom.js";
import { bytes, count, counted } from "../format.js";
import { pageAt } from "../pager.js";
import { ID_COLUMN, choices, classLink, classNameOf, filterBox, heading, idLink, link, objectLink, qualified } from "../parts.js";
import { urlOf, urlWith } from "../route.js";
import { countColumn, minor, pagedTable, shareColumns, sizeColumn } from "../table.js";
import { pathsPanel } from "./object.js";
import { heapBytes } from "./overview.js";

const SET_ACTIONS = [[undefined, "Filter the instances"], ["retained", "What they retain"], ["referrers", "Referrers by class"], ["dominators", "Dominators by class"], ["value", "Group by a field"]];

/** @param {Query} query */
function classControls(query) {
  const narrowed = ["package", "loader"].filter((name) => query[name] !== undefined);
  return h(
    "div",
    "controls",
    filterBox("Filter by name", query),
    choices("objects", [[undefined, "Reachable"], ["unreachable", "Garbage"]], "segments"),
    choices("group", [[undefined, "Classes"], ["package", "Packages"], ["loader", "Loaders"]], "segments"),
    h("a", { className: "button", href: urlOf("objects", { set: "collections:all", by: "size" }) }, "Collections"),
    narrowed.map((name) => h("a", { className: "button", href: urlWith({ [name]: undefined }), title: "Remove this filter" }, `${name} ${query[name] || "(none)"} ×`)),
  );
}

/**
 * @param {ClassRow} row
 * @param {Query} query
 */
function groupName({ name, loader }, { group, objects }) {
  const within = (/** @type {Query} */ changes) => urlWith({ group: undefined, ...changes });
  if (group === "package") return link(within({ package: name }), "code", name || "(no package)");
  if (group === "loader") return [link(within({ loader }), "code", name ? qualified(name) : "(boot loader)"), name && [" ", idLink(loader)]];
  // A class's page has its reachable instances, which are not what a row of garbage counts.
  return objects ? h("span", "code", qualified(name)) : classLink(name, loader);
}

/** @param {Query} query */
export async function classesView(query) {
  const [{ classes, total_rows: total, total_shallow: shallow }, reachable] = await Promise.all([ask("histo", query), heapBytes()]);
  const { group, objects: isGarbage, order = "shallow" } = query;
  const whole = isGarbage ? shallow : reachable;
  /** @type {(title: string, by: string) => Child} */
  const sortable = (title, by) => link(urlWith({ order: by }), order === by ? "sorted" : "", title);
  /** @type {Column<ClassRow>[]} */
  const columns = [
    { title: sortable("Name", "name"), cell: (row) => groupName(row, query) },
    ...(group ? [countColumn("Classes", (/** @type {ClassRow} */ row) => row.classes ?? 0)] : []),
    minor(countColumn(sortable("Objects", "count"), (row) => row.count)),
    ...shareColumns(sortable("Shallow", "shallow"), (/** @type {ClassRow} */ row) => row.shallow, whole),
    ...(isGarbage ? [] : shareColumns(sortable("Retained", "retained"), (/** @type {ClassRow} */ row) => row.retained ?? 0, whole)),
  ];
  return [heading("Classes", isGarbage ? "The objects that no root leads to." : "Reachable instances. The retained size is what they retain one by one."), !embedded && classControls(query), pagedTable(columns, pageAt(classes, total, query.offset))];
}

/**
 * Diff and recordings name a lambda without the address that its class has in this dump. The server
 * knows such a name as a target, and the target's class has the full name.
 * @param {Query} query
 */
export async function classView(query) {
  const { name = "" } = query;
  try {
    return await exactClassView(query);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
  }
  const fullName = classNameOf(await ask("show", { target: name }));
  return exactClassView({ ...query, name: fullName }, await otherLambdas(fullName));
}

/**
 * The lambdas of one class differ only in their addresses, so a name without one may stand for several.
 * @param {string} fullName
 */
async function otherLambdas(fullName) {
  const filter = /^.*\$\$Lambda/.exec(fullName)?.[0];
  const lambdas = filter ? (await ask("histo", { filter })).total_rows : 0;
  return lambdas > 1 && h("p", "notice calm", "The link may stand for several lambdas, and this is one of them. ", link(urlOf("classes", { filter }), "action", `List all ${count(lambdas)}`));
}

/**
 * @param {Query} query
 * @param {Child} [remark]
 */
async function exactClassView(query, remark) {
  const { name = "", loader: definer, tab, offset } = query;
  const set = definer ? `${name}@${definer}` : name;
  const first = tab ? undefined : offset;
  const [{ instances, count: total, shallow, superclasses, copies, copy_count: loaders }, whole] = await Promise.all([ask("instances", { name, loader: definer, offset: first }), heapBytes()]);
  /** @type {Column<Brief>[]} */
  const columns = [{ title: "Instance", cell: objectLink }, ID_COLUMN, minor(sizeColumn("Shallow", (row) => row.shallow)), ...shareColumns("Retained", (/** @type {Brief} */ row) => row.retained, whole)];
  const defined = copies.map(({ id, loader }) =>
    h("div", "sample", link(urlOf("object", { id }), "action", "Static fields"), h("span", "faint", " of the class from "), loader ? objectLink(loader) : "the boot loader"),
  );
  return [
    heading(h("span", "code", qualified(name)), counted(total, "instance"), bytes(shallow), superclasses.length > 0 && ["extends ", joined(superclasses.map((it) => classLink(it)), ", ")]),
    remark,
    total > 0 && h("p", "actions", SET_ACTIONS.map(([by, label]) => link(urlOf("objects", { set, by }), "action", label))),
    defined,
    loaders > defined.length && h("p", "faint", `and ${count(loaders - defined.length)} more loaders`),
    choices("tab", [[undefined, "Instances"], ["paths", "Paths from roots"]]),
    tab ? await pathsPanel(set, query) : pagedTable(columns, pageAt(instances, total, offset)),
  ];
}
