// Any set of objects: its members, its groups, and its paths. Each group is a set again.

import { ask } from "../api.js";
import { h } from "../dom.js";
import { bytes, count, counted, percent } from "../format.js";
import { pageAt } from "../pager.js";
import { ID_COLUMN, choices, figureStrip, filterBox, heading, itemLink, qualified, setLink } from "../parts.js";
import { urlOf, urlWith } from "../route.js";
import { countColumn, minor, pagedTable, shareColumns, sizeColumn } from "../table.js";
import { pathsPanel } from "./object.js";
import { heapBytes } from "./overview.js";

/** @type {[by: string | undefined, label: string, column: string][]} */
const TABS = [
  [undefined, "Objects", ""],
  ["class", "Classes", "Class"],
  ["retained", "Retains", "Class of what they retain"],
  ["referrers", "Referrers", "Class of what refers to them"],
  ["references", "References", "Class of what they refer to"],
  ["dominators", "Dominators", "Class of their immediate dominators"],
  ["owners", "Owners", "Class of their dominators, looking through collections"],
  ["holder", "Holders", "Field or root"],
  ["value", "Values", "Value"],
  ["size", "Size", "Entries or elements"],
  ["fill", "Fill", "Used slots"],
  ["paths", "Paths", ""],
];
const BY_CLASS = ["class", "retained", "referrers", "references", "dominators", "owners"];

/**
 * @param {Api.ObjectSet} found
 * @param {Query} query
 */
function objectsTable({ objects, count: total, retained }, { offset }) {
  /** @type {Column<Brief>[]} */
  const columns = [{ title: "Object", cell: itemLink }, ID_COLUMN, minor(sizeColumn("Shallow", (row) => row.shallow)), ...shareColumns("Retained", (/** @type {Brief} */ row) => row.retained, retained ?? 0)];
  return pagedTable(columns, pageAt(objects, total, offset));
}

/**
 * @param {Api.ObjectSet} found
 * @param {Query} query
 */
function groupsTable({ groups, total_groups: total, retained }, { by = "", offset }) {
  const size = (/** @type {Api.Group} */ row) => row.retained ?? row.shallow;
  /** @type {Column<Api.Group>[]} */
  const columns = [
    { title: TABS.find(([name]) => name === by)?.[2], cell: ({ set, name }) => setLink(set, "code name", h("span", "", BY_CLASS.includes(by) ? qualified(name) : name || '""')) },
    countColumn("Objects", (row) => row.count),
    ...(groups[0]?.dominated ? [minor(countColumn("Dominated", (/** @type {Api.Group} */ row) => row.dominated ?? 0))] : []),
    ...(by === "retained" ? [] : [minor(sizeColumn("Shallow", (/** @type {Api.Group} */ row) => row.shallow))]),
    ...shareColumns(by === "retained" ? "Shallow" : "Retained", size, Math.max(retained ?? 0, ...groups.map(size))),
  ];
  return pagedTable(columns, pageAt(groups, total, offset));
}

/**
 * @param {string} id
 * @param {string} label
 * @param {string} value
 * @param {(text: string) => string} urlFor
 */
function textForm(id, label, value, urlFor) {
  const box = h("input", { id, className: "code wide", value, defaultValue: value, placeholder: label, ariaLabel: label, spellcheck: false, autocomplete: "off" });
  const form = h("form", "controls", box);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    box.defaultValue = box.value;
    location.hash = urlFor(box.value.trim());
  });
  return form;
}

/** @param {Query} query */
export async function objectsView(query) {
  const { set = "", by, field, offset, filter, together } = query;
  const target = filter ? `${set} | containing ${JSON.stringify(filter)}` : set;
  const listed = by === "paths" ? { limit: "0" } : { by, field, offset };
  const [found, whole] = await Promise.all([ask("objects", { target, retained_set: together, ...listed }), heapBytes()]);
  const retained = found.retained ?? 0;
  const workOut = h("a", { className: "action", href: urlWith({ together: "true" }) }, "Work it out");
  return [
    heading("Objects", "A set, which the box below spells out. The command tenure objects takes the same text."),
    textForm("set", "A set of objects", set, (text) => urlOf("objects", { set: text })),
    figureStrip([
      ["Objects", count(found.count), filter && "pass the filter"],
      ["Shallow", bytes(found.shallow)],
      ["Retained one by one", bytes(retained), `${percent(retained, whole)} of the heap`],
      found.retained_set ? ["Retained together", bytes(found.retained_set.bytes), counted(found.retained_set.count, "object")] : ["Retained together", "–", workOut],
    ]),
    choices("by", TABS.map(([name, label]) => [name, label])),
    by === "value" && textForm("field", "A field, such as status or customer.country; then Enter", field ?? "", (text) => urlWith({ field: text || undefined })),
    h("div", "controls", filterBox("Filter by class or value", query)),
    by === "paths" ? found.count > 0 && (await pathsPanel(target, query)) : (by ? groupsTable : objectsTable)(found, query),
  ];
}
