// The inspector: one object's fields, entries, referrers and paths from roots.

import { ask } from "../api.js";
import { h } from "../dom.js";
import { bytes, count, counted, percent, plain } from "../format.js";
import { pageAt, pageOf } from "../pager.js";
import { ID_COLUMN, choices, classLink, classNameOf, classTable, figureStrip, filterBox, heading, idLink, itemLink, link, literal, objectLink, pathList, section } from "../parts.js";
import { current, encoded, urlOf, urlWith } from "../route.js";
import { allocationSites } from "../stacks.js";
import { amount, pagedTable, sizeColumn } from "../table.js";
import { heapBytes } from "./overview.js";

const FIRST_PATHS = 10;
const MORE_PATHS = 100;

/**
 * The id and the retained size of a row's object, if it has one.
 * @template Row
 * @param {(row: Row) => Brief | null | undefined} objectOf
 * @returns {Column<Row>[]}
 */
function heldColumns(objectOf) {
  /** @type {(show: (object: Brief) => Child) => (row: Row) => Child} */
  const ifAny = (show) => (row) => {
    const object = objectOf(row);
    return object && show(object);
  };
  return [
    { style: "address", cell: ifAny(({ id }) => idLink(id)) },
    { title: "Retained", style: "size minor", cell: ifAny(({ retained }) => amount(bytes(retained))) },
  ];
}

/**
 * @param {Shown} shown
 * @param {Query} query
 */
function fieldsPanel({ fields }, query) {
  /** @type {Column<Shown["fields"][0]>[]} */
  const columns = [
    { title: "Field", style: "field", cell: ({ name }) => h("span", "code", name) },
    { title: "Value", style: "member", cell: ({ object, value }) => (object || value === null ? itemLink(object) : literal(value, true)) },
    ...heldColumns((/** @type {Shown["fields"][0]} */ row) => row.object),
  ];
  return pagedTable(columns, pageOf(fields, query));
}

/**
 * The row of the first element at or after a slot. Rows skip nulls, so it is found by bisection.
 * @param {Id} id
 * @param {number} index
 * @param {number} total how many rows there are
 * @param {number} nulls
 */
async function offsetOfSlot(id, index, total, nulls) {
  let [low, high] = [Math.max(0, index - nulls), Math.min(index, total)];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    const { elements = [] } = await ask("show", { target: id, offset: `${middle}`, limit: "1" });
    if (elements[0]?.index < index) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * @param {Shown} shown
 * @param {Query} query
 */
async function membersPanel({ id, size, length = 0, non_null: nonNull, elements_by_class: classes = [] }, query) {
  const { offset, filter } = query;
  const { entries, elements = [], filtered } = await ask("show", { target: id, offset, filter });
  /** @typedef {{ index: number, key?: Api.ShownItem | null, object?: Brief | null, value?: Scalar | null }} Member */
  /** @type {Member[]} */
  const rows = entries?.map(({ value, ...key }, place) => ({ index: filtered?.positions[place] ?? Number(offset ?? 0) + place, ...(!value || "id" in value ? { object: value } : value), ...key })) ?? elements;
  /** @type {Column<Member>[]} */
  const columns = [
    { title: "Index", style: "index", cell: ({ index }) => count(index) },
    ...(rows.some(({ key }) => key !== undefined) ? [{ title: "Key", style: "member", cell: (/** @type {Member} */ row) => itemLink(row.key) }] : []),
    { title: "Value", style: "member", cell: ({ object, value = null }) => (object || value === null ? objectLink(object) : literal(value, true)) },
    ...(rows.some(({ object }) => object) ? heldColumns((/** @type {Member} */ row) => row.object) : []),
  ];
  const whole = classes.reduce((sum, { shallow }) => sum + shallow, 0);
  const total = size ?? nonNull ?? 0;
  const nulls = entries ? 0 : length - total;
  const omitted = nulls > 0 && `${count(nulls)} of ${counted(length, "slot")} ${nulls === 1 ? "is" : "are"} null and left out.`;
  const jump = { label: "Go to index", offsetOf: (/** @type {number} */ index) => offsetOfSlot(id, index, total, nulls) };
  return [
    total > 0 && h("div", "controls", filterBox("Filter by class or value", query)),
    filtered ? pagedTable(columns, pageAt(rows, filtered.total, offset)) : pagedTable(columns, pageAt(rows, total, offset), { omitted, jump }),
    classes.length > 0 && section("Elements by class", classTable(classes.slice(0, 20), whole, `${id} | references`)),
  ];
}

/**
 * @param {Shown} shown
 * @param {Query} query
 */
async function referrersPanel({ id }, { offset }) {
  /** @type {Column<Referrer>[]} */
  const columns = [
    { title: "Referrer", cell: objectLink },
    { title: "Through", style: "field", cell: ({ via }) => h("span", "code via", via) },
    { style: "count", cell: ({ strength, reachable }) => (!reachable || strength !== "strong") && h("span", "tag", reachable ? strength : "garbage") },
    ID_COLUMN,
    sizeColumn("Retained", (row) => row.retained),
  ];
  const { referrers, referrer_count: total } = await ask("show", { target: id, offset });
  return pagedTable(columns, pageAt(referrers, total, offset));
}

/**
 * @param {string} target an id, a class or a set
 * @param {Query} query
 */
export async function pathsPanel(target, { paths: limit = `${FIRST_PATHS}` }) {
  const { paths, objects, examined, more_paths: more, more_instances: rest } = await ask("why", { target, limit });
  const about = examined < objects ? "~" : "";
  const card = (/** @type {Why["paths"][0]} */ path) =>
    h("article", "card", objects > 1 && h("div", "card-head", h("h3", "", about + counted(path.count, "instance")), h("span", "card-figure", about + bytes(path.retained))), pathList(path));
  return [
    examined < objects && h("p", "faint", `The split of ${count(objects)} instances among paths is estimated from ${count(examined)} of them.`),
    paths.length ? paths.map(card) : h("p", "empty", "No path: it is garbage."),
    more > 0 && h("p", "rest", link(urlWith({ paths: `${Number(limit) + MORE_PATHS}` }), "action", `and ${counted(more, "other path")}`), rest && `: ${about}${counted(rest.count, "instance")}, retaining ${about}${bytes(rest.bytes)}`),
  ];
}

/**
 * @param {Shown} shown
 * @param {Query} query
 * @returns {[name: string, label: Child, panel: () => Child | Promise<Child>][]}
 */
function objectTabs(shown, query) {
  const label = (/** @type {string} */ name, /** @type {number} */ number) => [name, h("span", "tag", count(number))];
  const { size, length, fields, allocated } = shown;
  /** @type {ReturnType<typeof objectTabs>} */
  const tabs = [];
  if (size !== undefined) tabs.push(["entries", label("Entries", size), () => membersPanel(shown, query)]);
  if (length !== undefined) tabs.push(["elements", label("Elements", length), () => membersPanel(shown, query)]);
  else tabs.push(["fields", label("Fields", fields.length), () => fieldsPanel(shown, query)]);
  tabs.push(["referrers", label("Referrers", shown.referrer_count), () => referrersPanel(shown, query)]);
  tabs.push(["paths", "Paths from roots", () => pathsPanel(shown.id, query)]);
  if (allocated) tabs.push(["allocated", "Allocated by", () => allocationSites(allocated, shown.retained, true)]);
  return tabs;
}

/** @param {Shown} shown */
function objectActions({ id, kind, class: name, retained_objects: retained, referrer_count: referrers }) {
  const isText = kind === "text" && name !== "java.lang.Character";
  const isPrimitiveArray = /^(boolean|byte|char|short|int|long|float|double)\[\]$/.test(name);
  const save = { className: "action", href: `api/${current().file}/contents${encoded({ target: id })}`, download: `${id}.${isText || name === "char[]" ? "txt" : "bin"}` };
  return h(
    "p",
    "actions",
    retained > 1 && link(urlOf("objects", { set: id, by: "retained" }), "action", "What it retains, by class"),
    referrers > 1 && link(urlOf("objects", { set: id, by: "referrers" }), "action", "Referrers by class"),
    name === "java.lang.String" && link(urlOf("objects", { set: `${id} | copies`, by: "holder" }), "action", "Who holds equal strings"),
    (isText || isPrimitiveArray) && h("a", save, "Save to a file"),
  );
}

/** @param {Query} query */
export async function objectView(query) {
  const [shown, whole] = await Promise.all([ask("show", { target: query.id }), heapBytes()]);
  const { id, value, dominator, retained } = shown;
  const tabs = objectTabs(shown, query);
  const [, , panel] = tabs.find(([name]) => name === query.tab) ?? tabs[0];
  const isClass = shown.kind === "class";
  const roots = shown.root_descriptions.map((root) => `a GC root: ${root}`);
  return [
    heading([isClass && h("span", "code keyword", "class "), classLink(classNameOf(shown), shown.loader)], h("span", "code", id), !shown.reachable && "garbage", ...roots, shown.loader !== "0x0" && ["loader ", idLink(shown.loader)], dominator && ["dominated by ", objectLink(dominator)]),
    figureStrip([
      ["Retained", bytes(retained), `${percent(retained, whole)} of the heap`],
      ["Retained objects", count(shown.retained_objects), shown.retained_objects > 1 && link(urlOf("dominators", { id }), "action", "Open the tree")],
      ["Shallow", bytes(shown.shallow)],
    ]),
    value !== undefined && h("pre", "value", plain(value)),
    objectActions(shown),
    choices("tab", tabs.map(([name, label], place) => [place ? name : undefined, label])),
    await panel(),
  ];
}
