// The class loaders as a tree, and the classes that several of them define.

import { ask } from "../api.js";
import { h, joined } from "../dom.js";
import { count } from "../format.js";
import { pageAt } from "../pager.js";
import { choices, classLink, heading, idLink, link, literal, objectLink } from "../parts.js";
import { urlOf } from "../route.js";
import { countColumn, minor, pagedTable, shareColumns } from "../table.js";
import { heapBytes } from "./overview.js";

const MAX_INDENT = 12;

/** @param {Api.Loader} loader */
function loaderName({ depth, object, name }) {
  const line = h("span", "branch", object ? objectLink(object) : "The boot loader", name && [" ", literal(name, true)]);
  line.style.marginLeft = `${Math.min(depth, MAX_INDENT) * 16}px`;
  return line;
}

/** @param {Query} query */
export async function loadersView({ tab, offset }) {
  const [{ loaders, total_loaders: total, duplicates, total_duplicates: duplicated }, whole] = await Promise.all([ask("loaders", { offset }), heapBytes()]);
  /** @type {Column<Api.Loader>[]} */
  const tree = [
    { title: "Loader", cell: loaderName },
    { title: "Classes", style: "count", cell: ({ object, classes }) => link(urlOf("classes", { loader: object?.id ?? "0x0" }), "", count(classes)) },
    minor(countColumn("Instances", (row) => row.instances.count)),
    ...shareColumns("Retained", (/** @type {Api.Loader} */ row) => row.object?.retained ?? 0, whole),
  ];
  /** @type {Column<Api.DuplicateClass>[]} */
  const copies = [
    { title: "Class", cell: ({ name }) => classLink(name) },
    countColumn("Copies", (row) => row.copies),
    { title: "Loaders", style: "minor", cell: (row) => joined(row.loaders.map((id) => (id === "0x0" ? "boot" : idLink(id))), " ") },
  ];
  return [
    heading("Class loaders", "Each under its parent. Many copies of one class point to loaders that were never let go."),
    choices("tab", [[undefined, ["Tree", h("span", "tag", count(total))]], ["duplicates", ["Duplicate classes", h("span", "tag", count(duplicated))]]]),
    tab ? pagedTable(copies, pageAt(duplicates, duplicated, offset)) : pagedTable(tree, pageAt(loaders, total, offset)),
  ];
}
